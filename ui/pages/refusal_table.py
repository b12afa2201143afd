"""A table of the connections that were recently blocked by a rule or refused by their peer."""

from netappmine.model.live import HostActivity
from netappmine.presentation.refusals import format_refusal_counts, format_refusal_reason
from ui.data_source import DataSource
from ui.pages.page import format_app_name
from ui.widgets import icons
from ui.widgets.colors import ColorRole
from ui.widgets.pills import BLOCKED_PILL, Pill
from ui.widgets.table_model import ELIDE_LEFT, ELIDE_MIDDLE, Column
from ui.widgets.table_view import KeyedTableView


def get_refusal_pills(activity: HostActivity) -> list[Pill | None]:
    return [
        BLOCKED_PILL if activity.blocked else None,
        Pill("Refused", ColorRole.WARNING, "close") if activity.refused else None,
    ]


class RefusalTable(KeyedTableView[HostActivity]):
    def __init__(self, source: DataSource) -> None:
        columns: list[Column[HostActivity]] = [
            Column(
                "Application",
                lambda activity: format_app_name(activity.on_behalf_of or activity.app),
                "n" * 10,
                get_icon=lambda activity: icons.get_app_icon(activity.on_behalf_of or activity.app),
                elide_mode=ELIDE_MIDDLE,
            ),
            Column("Destination", lambda activity: activity.host, "n" * 21, elide_mode=ELIDE_LEFT),
            Column("Reason", lambda activity: format_refusal_reason(activity, source.rules)),
            Column(
                "Attempts",
                lambda activity: f"{activity.blocked + activity.refused:,}",
                "000",
                numeric=True,
                optional=True,
                tooltip="In the last 30 seconds",
            ),
        ]
        super().__init__("Refusals", columns, lambda activity: (activity.app, activity.on_behalf_of, activity.host))
        self.placeholder = "Nothing was blocked or refused in the last 30 seconds."
        self.row_model.get_tooltip_lines = lambda activity: [format_refusal_counts(activity)]
