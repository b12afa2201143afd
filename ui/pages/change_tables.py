"""The tables of the Changes page: each change with its destinations, and each application's activity."""

from typing import NamedTuple

from netappmine.model.block_states import TrafficSelection, TrafficSelector
from netappmine.model.changes import ActorActivity, Change, ChangedDestination, ChangeReport, DestinationStatus
from netappmine.presentation import changes as text
from netappmine.presentation.formatting import format_size, format_timestamp
from ui.blocking.selections import MAX_PEERS, select_application
from ui.pages.page import ConnectionFilter, format_actor_name
from ui.rule_targets import ANY_DESTINATION, RuleTarget, parse_destinations
from ui.widgets import icons
from ui.widgets.cell_painting import RowStyle
from ui.widgets.colors import ColorRole
from ui.widgets.pills import NEW_PILL, Pill, get_purpose_pill, get_purpose_pills
from ui.widgets.table_model import ELIDE_LEFT, ELIDE_MIDDLE, Column, create_pill_column
from ui.widgets.table_view import KeyedTableView
from ui.widgets.tree_table import TreeNode, TreeTable

MAX_LISTED_DESTINATIONS = 200
MAX_TARGET_DESTINATIONS = 10
ALARM_PILL = Pill("Alarm", ColorRole.ALARM)
STATUS_PILLS: dict[DestinationStatus, Pill] = {
    "new": NEW_PILL,
    "began": Pill("New routine", ColorRole.NEW),
    "changed-interval": Pill("Changed interval"),
    "dropped": Pill("Dropped"),
    "busiest": Pill("Busiest"),
}


class ChangeRow(NamedTuple):
    change: Change
    is_unseen: bool = False
    destination: ChangedDestination | None = None
    """Set in a child row."""

    @property
    def destinations(self) -> tuple[ChangedDestination, ...]:
        return (self.destination,) if self.destination else self.change.destinations

    @property
    def covers_application(self) -> bool:
        return self.destination is None and (self.change.kind == "new-application" or not self.destinations)

    def get_connection_filter(self) -> ConnectionFilter:
        app = self.change.app
        if self.covers_application:
            return ConnectionFilter(app)
        items = tuple(item for destination in self.destinations for item in destination.build_items(app))
        title = self.destination.name if self.destination else text.KIND_TITLES[self.change.kind]
        return ConnectionFilter(app, title=title, items=items)

    def select_traffic(self) -> TrafficSelection:
        """Select a new application, or else the destinations that are in use, unless they are too many."""
        app = self.change.on_behalf_of or self.change.app
        if self.destination is None and self.change.kind == "new-application":
            return select_application(app)
        destinations = [destination for destination in self.destinations if destination.status != "dropped"]
        has_unlisted_peers = any(destination.peer_count > len(destination.peers) for destination in destinations)
        if has_unlisted_peers or sum(destination.peer_count for destination in destinations) > MAX_PEERS:
            return ()
        return tuple(
            TrafficSelector(app, to=peer, is_single_peer=True, direction="in" if destination.direction == "in" else "")
            for destination in destinations
            for peer in parse_destinations(destination.peers)
        )

    def get_rule_target(self) -> RuleTarget:
        destinations = self.destinations[:MAX_TARGET_DESTINATIONS]
        names = [destination.peers[0] for destination in destinations]
        names += (destination.domain for destination in destinations if destination.is_named)
        choices = parse_destinations(names)
        is_inbound = bool(destinations) and all(destination.direction == "in" for destination in destinations)
        return RuleTarget(
            self.change.app,
            self.change.on_behalf_of,
            (ANY_DESTINATION, *choices) if self.covers_application else choices,
            direction="in" if is_inbound else "",
        )


type ChangeNode = TreeNode[ChangeRow]


def _format_subject(node: ChangeNode) -> str:
    change, _, destination = node.value
    return (
        text.format_destination_name(destination) if destination else format_actor_name(change.app, change.on_behalf_of)
    )


def _get_kind_pills(node: ChangeNode) -> list[Pill | None]:
    change, _, destination = node.value
    if destination:
        return [STATUS_PILLS[destination.status]]
    is_addition = change.kind.startswith("new-") and change.kind != "new-sites"
    return [Pill(text.KIND_TITLES[change.kind], ColorRole.NEW if is_addition else ColorRole.NEUTRAL)]


def _format_details(node: ChangeNode) -> str:
    change, _, destination = node.value
    return text.format_destination_details(destination) if destination else text.format_change_details(change)


def _get_purpose_pills(node: ChangeNode) -> list[Pill | None]:
    """A change shows the purpose of its most notable destination."""
    return [get_purpose_pill(destination.purpose) for destination in node.value.destinations[:1]]


def _format_time(node: ChangeNode) -> str:
    return format_timestamp((node.value.destination or node.value.change).time, with_seconds=False)


CHANGE_COLUMNS = (
    Column[ChangeNode](
        "Application",
        _format_subject,
        elide_mode=ELIDE_MIDDLE,
        get_icon=lambda node: None if node.depth else icons.get_app_icon(node.value.change.app),
        get_pills=lambda node: [ALARM_PILL if node.value.change.alarm_id and not node.depth else None],
    ),
    create_pill_column("Change", _get_kind_pills, "Changed interval", sort_key=None),
    Column[ChangeNode]("Details", _format_details),
    create_pill_column("Purpose", _get_purpose_pills, "Push notifications", sort_key=None, optional=True),
    Column[ChangeNode]("Time", _format_time, "0000-00-00 00:00", optional=True),
)
ACTIVITY_COLUMNS = (
    Column[ActorActivity](
        "Active in this period",
        lambda entry: format_actor_name(entry.app, entry.on_behalf_of),
        elide_mode=ELIDE_MIDDLE,
        get_icon=lambda entry: icons.get_app_icon(entry.app),
    ),
    Column[ActorActivity](
        "Mostly", lambda entry: ", ".join(entry.domains), get_pills=lambda entry: get_purpose_pills(entry.purposes)
    ),
    Column[ActorActivity]("Sent", lambda entry: format_size(entry.totals.bytes_out), "000 MB", numeric=True),
    Column[ActorActivity]("Received", lambda entry: format_size(entry.totals.bytes_in), "000 MB", numeric=True),
    Column[ActorActivity](
        "Connections", lambda entry: f"{entry.totals.connection_count:,}", "000,000", numeric=True, optional=True
    ),
)


class ChangeTable(TreeTable[ChangeRow]):
    """The changes that the user has not seen are bold."""

    def __init__(self) -> None:
        super().__init__("Changes", CHANGE_COLUMNS)
        self.get_row_style = lambda node: RowStyle(
            bold=node.value.is_unseen, depth=node.depth, elide_mode=ELIDE_LEFT if node.depth else None
        )

    def show_report(self, report: ChangeReport) -> None:
        self.show_nodes(_build_node(change, change.is_unseen(report.viewed_until)) for change in report.changes)


def create_activity_table() -> KeyedTableView[ActorActivity]:
    table = KeyedTableView("Activity", ACTIVITY_COLUMNS, lambda entry: (entry.app, entry.on_behalf_of))
    table.placeholder = "There were no connections."
    return table


def _build_node(change: Change, is_unseen: bool) -> ChangeNode:
    key = (change.kind, change.app, change.on_behalf_of)
    children = [
        TreeNode((key, destination.name, destination.service), ChangeRow(change, destination=destination), depth=1)
        for destination in change.destinations[:MAX_LISTED_DESTINATIONS]
    ]
    return TreeNode(key, ChangeRow(change, is_unseen), children)
