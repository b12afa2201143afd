"""A tree table of destinations: each domain expands to its hosts."""

from PySide6.QtGui import QIcon

from netappmine.model.items import Item
from netappmine.model.traffic import DomainTraffic, HostTraffic
from netappmine.presentation.formatting import format_date, format_list, format_size
from netappmine.presentation.programs import format_first_seen, format_list_membership, format_novelty, format_owner
from netappmine.presentation.purposes import format_destination_info, format_domain_purposes
from ui.pages.page import ConnectionFilter
from ui.rule_targets import RuleTarget, parse_destinations
from ui.widgets import icons
from ui.widgets.cell_painting import RowStyle
from ui.widgets.pills import NEW_PILL, Pill, get_purpose_pill
from ui.widgets.table_model import ELIDE_LEFT, Column
from ui.widgets.tree_table import TreeNode, TreeTable

MIN_WIDTH_FOR_PILL_AND_BAR = 320
MAX_EXPANDED_DOMAINS = 3
"""With more domains than this, all start collapsed."""

type HostNode = TreeNode[HostTraffic]


def _get_badge(node: HostNode) -> QIcon | None:
    hosts = [node.value, *(child.value for child in node.children)]
    if any(host.is_threat for host in hosts):
        return icons.get_symbol_icon("high")
    return icons.get_symbol_icon("tracker") if any(host.lists for host in hosts) else None


def _get_novelty_pills(node: HostNode) -> list[Pill]:
    novelty = format_novelty(node.value, [child.value for child in node.children])
    return [NEW_PILL._replace(text=novelty.capitalize())] if novelty else []


def _format_list_kind(node: HostNode) -> str:
    """Return "Threat" or "Tracker" for a listed destination, and "Trackers" for a domain with listed hosts."""
    if node.value.is_threat:
        return "Threat"
    if node.value.lists:
        return "Tracker"
    return "Trackers" if _get_badge(node) else ""


def _format_owner(node: HostNode) -> str:
    return format_owner(node.value.owner, node.value.country)


def _format_purposes(node: HostNode) -> str:
    if node.depth:
        return node.value.purpose or ""
    return format_domain_purposes(DomainTraffic(node.value, tuple(child.value for child in node.children)))


def _get_purpose_pills(node: HostNode) -> list[Pill | None]:
    """Return the purposes of a domain in the order of its hosts, so that the busiest stays visible."""
    return list(dict.fromkeys(get_purpose_pill(host.value.purpose) for host in node.children or [node]))


def _get_tooltip_lines(node: HostNode) -> list[str]:
    host = node.value
    return [
        format_destination_info(host.company, host.description),
        _format_owner(node),
        format_list(host.services, 8),
        format_list_membership(host),
        f"First seen {format_first_seen(host)}" if host.first_seen else "",
    ]


NAME_COLUMN = Column[HostNode](
    "Busiest destinations",
    lambda node: node.value.name,
    elide_mode=ELIDE_LEFT,
    get_badge=_get_badge,
    get_pills=_get_novelty_pills,
)
PURPOSE_COLUMN = Column[HostNode](
    "Purpose", _format_purposes, "Communicationn", optional=True, get_pills=_get_purpose_pills, pills_only=True
)
OWNER_COLUMN = Column[HostNode](
    "Company or owner", lambda node: node.value.company or _format_owner(node), "n" * 16, optional=True
)
SENT_COLUMN = Column[HostNode]("Sent", lambda node: format_size(node.value.bytes_out), "000 MB", numeric=True)
RECEIVED_COLUMN = Column[HostNode]("Received", lambda node: format_size(node.value.bytes_in), "000 MB", numeric=True)
FIRST_SEEN_COLUMN = Column[HostNode](
    "First seen",
    lambda node: format_date(node.value.first_seen) if node.value.first_seen else "",
    "0000-00-00",
    optional=True,
)
COMPACT_COLUMNS = (NAME_COLUMN, PURPOSE_COLUMN, OWNER_COLUMN, FIRST_SEEN_COLUMN, SENT_COLUMN, RECEIVED_COLUMN)
ALL_COLUMNS = (
    NAME_COLUMN,
    PURPOSE_COLUMN,
    FIRST_SEEN_COLUMN,
    Column[HostNode]("Listed as", _format_list_kind, "Trackers", optional=True),
    OWNER_COLUMN,
    SENT_COLUMN,
    RECEIVED_COLUMN,
    Column[HostNode]("Connections", lambda node: f"{node.value.connections:,}", "000,000", numeric=True, optional=True),
)


class DestinationTable(TreeTable[HostTraffic]):
    def __init__(self, compact: bool = False) -> None:
        super().__init__("Destinations", COMPACT_COLUMNS if compact else ALL_COLUMNS)
        self._app = ""
        self._max_byte_count = 1
        self.get_row_style = self._get_row_style
        self.row_model.get_tooltip_lines = _get_tooltip_lines

    def show_domains(self, app: str, domains: list[DomainTraffic]) -> None:
        if app != self._app:
            self._app = app
            self.reset_expansion(expanded=len(domains) <= MAX_EXPANDED_DOMAINS)
        self._max_byte_count = max([1, *(total.bytes_in + total.bytes_out for total, _ in domains)])
        self.show_nodes(
            TreeNode(total.name, total, [TreeNode((total.name, host.name), host, depth=1) for host in hosts])
            for total, hosts in domains
        )

    def get_connection_filter(self) -> ConnectionFilter:
        """Return the filter for the current destination, or for the whole application if no row is current."""
        if node := self.get_current_row():
            item = Item(self._app, node.value.kind, node.value.name)
            return ConnectionFilter(self._app, title=node.value.name, items=(item,))
        return ConnectionFilter(self._app)

    def get_rule_target(self, node: HostNode) -> RuleTarget:
        """Offer the name of `node` and its first hosts. A group of unnamed addresses has no name for a rule."""
        hosts = [child.value for child in node.children]
        group_names = [] if hosts and hosts[0].kind == "address" else [node.value.name]
        destinations = parse_destinations([*group_names, *(host.name for host in hosts[:10])])
        return RuleTarget(self._app, destinations=destinations)

    def _get_row_style(self, node: HostNode) -> RowStyle:
        if node.depth:
            return RowStyle(muted=True, depth=node.depth)
        if _get_novelty_pills(node) and self.columnWidth(0) < MIN_WIDTH_FOR_PILL_AND_BAR:
            return RowStyle()
        return RowStyle(share=(node.value.bytes_in + node.value.bytes_out) / self._max_byte_count)
