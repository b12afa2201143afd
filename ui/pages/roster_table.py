"""The roster as a tree, in which a group expands to show the scripts and helpers that it starts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon

from netappmine.model.applications import ALL_APPS
from netappmine.model.roster import RosterNode
from netappmine.presentation.formatting import format_count, format_size
from netappmine.presentation.roster import format_node_fields
from ui.pages.page import format_app_name
from ui.rule_targets import RuleTarget
from ui.widgets import icons
from ui.widgets.cell_painting import RowStyle
from ui.widgets.colors import ColorRole
from ui.widgets.pills import Pill
from ui.widgets.table_model import ELIDE_MIDDLE, Column
from ui.widgets.tree_table import TreeNode, TreeTable

type RosterRow = TreeNode[RosterNode]


def get_byte_count(row: RosterRow) -> int:
    return row.value.entry.bytes_in + row.value.entry.bytes_out


def get_row_target(row: RosterRow) -> RuleTarget:
    return RuleTarget(row.value.rule_apps[0])


def _get_review_pills(row: RosterRow) -> list[Pill]:
    count = row.value.unreviewed_count
    return [Pill(f"{count:,}", ColorRole.WARNING)] if count else []


REVIEW_COLUMN = Column[RosterRow](
    "Review",
    lambda row: f"{format_count(row.value.unreviewed_count, 'routine')} to review",
    "000",
    tooltip="Unexplained routines that you have neither accepted nor flagged",
    get_pills=_get_review_pills,
    pills_only=True,
)
ROUTINE_COUNT_COLUMN = Column[RosterRow](
    "Routines",
    lambda row: f"{row.value.entry.patterns:,}",
    "000",
    sort_key=lambda row: row.value.entry.patterns,
    numeric=True,
    optional=True,
)
TRAFFIC_COLUMN = Column[RosterRow](
    "Traffic",
    lambda row: format_size(get_byte_count(row)),
    "000 MB",
    sort_key=get_byte_count,
    numeric=True,
    optional=True,
    tooltip="Sent and received",
)


class RosterTable(TreeTable[RosterNode]):
    """The key of a row is the name of its application."""

    def __init__(
        self, count_columns: Sequence[Column[RosterRow]], get_badge: Callable[[RosterNode], QIcon | None]
    ) -> None:
        name_column = Column[RosterRow](
            "Application",
            lambda row: format_app_name(row.value.label),
            sort_key=lambda row: (row.value.app.startswith("("), row.value.label.casefold()),  # placeholders last
            min_characters=14,
            elide_mode=ELIDE_MIDDLE,
            get_icon=lambda row: icons.get_app_icon(row.value.app),
            get_badge=lambda row: get_badge(row.value),
        )
        super().__init__("Applications", (name_column, *count_columns))
        self.get_row_style = lambda row: RowStyle(depth=row.depth)
        self.is_pinned = lambda row: row.key == ALL_APPS
        self.row_model.get_tooltip_lines = _get_tooltip_lines
        self.horizontalHeader().setSortIndicator(0, Qt.SortOrder.AscendingOrder)

    def show_tree(self, nodes: Sequence[RosterNode]) -> None:
        """`nodes` must include the group of each child."""
        children_by_group = defaultdict(list)
        for node in nodes:
            children_by_group[node.group].append(TreeNode(node.app, node, depth=1))
        has_groups = any(node.group for node in nodes)
        self.get_expander_icon = self._get_expander_icon if has_groups else None
        self.show_nodes(TreeNode(node.app, node, children_by_group[node.app]) for node in nodes if not node.group)

    def find_row_index(self, app: str) -> int | None:
        """Return the row that represents `app`: its own, or else that of its merge target or its collapsed group."""
        indexes = (index for index, row in enumerate(self.rows) if app in row.value.apps)
        return max(indexes, default=None)  # a child follows its group

    def _sort_rows(self, rows: Iterable[RosterRow]) -> Iterable[RosterRow]:
        """Sort the groups, and the children within each."""
        rows_by_group = defaultdict(list)
        for row in super()._sort_rows(rows):
            rows_by_group[row.value.group].append(row)
        return [row for root in rows_by_group[None] for row in (root, *rows_by_group[root.value.app])]


def _get_tooltip_lines(row: RosterRow) -> list[str]:
    fields = format_node_fields(row.value)
    return [row.value.entry.path or "", *(f"{label}: {value}" for label, value in fields.items())]
