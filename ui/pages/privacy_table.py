"""A table that ranks applications by their telemetry and advertising connections."""

from netappmine.model.privacy import PrivacyEntry
from netappmine.model.purposes import get_group_purposes
from netappmine.presentation.formatting import format_list, format_size
from netappmine.presentation.purposes import format_tracking_recipients, format_tracking_share
from ui.pages.page import ConnectionFilter, format_actor_name
from ui.widgets import icons
from ui.widgets.table_model import ELIDE_MIDDLE, Column
from ui.widgets.table_view import KeyedTableView

COLUMNS = (
    Column[PrivacyEntry](
        "Application",
        lambda entry: format_actor_name(entry.app, entry.on_behalf_of),
        get_icon=lambda entry: icons.get_app_icon(entry.app),
        elide_mode=ELIDE_MIDDLE,
    ),
    Column[PrivacyEntry](
        "Telemetry", lambda entry: f"{entry.telemetry_connections:,}", "000,000", numeric=True, tooltip="Connections"
    ),
    Column[PrivacyEntry](
        "Ads", lambda entry: f"{entry.ads_connections:,}", "000,000", numeric=True, tooltip="Connections"
    ),
    Column[PrivacyEntry](
        "Share",
        format_tracking_share,
        "100%",
        numeric=True,
        optional=True,
        tooltip="Of the application's outbound connections",
    ),
    Column[PrivacyEntry]("Companies", format_tracking_recipients, "n" * 14, optional=True),
    Column[PrivacyEntry]("Sent", lambda entry: format_size(entry.bytes_out), "000 MB", numeric=True, optional=True),
)


class PrivacyTable(KeyedTableView[PrivacyEntry]):
    def __init__(self) -> None:
        super().__init__("Telemetry and ads", COLUMNS, lambda entry: (entry.app, entry.on_behalf_of))
        self.row_model.get_tooltip_lines = lambda entry: [format_tracking_recipients(entry), format_list(entry.hosts)]

    def show_entries(self, entries: list[PrivacyEntry]) -> None:
        self.placeholder = "No application contacted a known telemetry or advertising host."
        self.show_rows(entries)

    def get_connection_filter(self) -> ConnectionFilter:
        """Return the filter for the telemetry and advertising connections of the current application."""
        connection_filter = ConnectionFilter(purposes=get_group_purposes("tracking"))
        entry = self.get_current_row()
        return connection_filter._replace(app=entry.on_behalf_of or entry.app) if entry else connection_filter
