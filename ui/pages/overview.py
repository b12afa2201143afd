"""The Overview page: what needs attention, and the traffic by time, application, destination, company and country."""

from dataclasses import replace
from functools import partial
from typing import cast

from PySide6.QtCore import Qt
from PySide6.QtGui import QPalette, QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QLayout, QSizePolicy

from netappmine.engine.interface import ApplicationInterface, QueryInterface
from netappmine.model.applications import ALL_APPS
from netappmine.model.breakdown import DIMENSIONS, BreakdownEntry
from netappmine.model.roster import RosterNode
from netappmine.model.traffic import AppProfile
from netappmine.presentation.formatting import (
    format_duration,
    format_size,
)
from ui.blocking.selections import select_applications, select_destination, select_tracking
from ui.data_source import DataSource
from ui.dialogs.rule_editor import RuleEditor
from ui.pages.breakdown_table import BreakdownTable
from ui.pages.destination_table import DestinationTable
from ui.pages.page import ConnectionFilter, Page
from ui.pages.privacy_table import PrivacyTable
from ui.pages.roster_table import TRAFFIC_COLUMN, RosterTable, get_byte_count, get_row_target
from ui.pages.status_banner import StatusBanner
from ui.rule_targets import RuleTarget
from ui.widgets.cell_painting import RowStyle
from ui.widgets.labels import ElidedLabel
from ui.widgets.layout import (
    Card,
    create_column,
    create_row,
    create_scroll_area,
    create_table_card,
    create_tabs,
    wrap_layout,
)
from ui.widgets.stat_button import StatButton
from ui.widgets.traffic_chart import TrafficChart

STAT_LINKS = {
    "Applications": ("Applications", None),
    "Connections": ("Connections", ConnectionFilter()),
    "Sent": ("Connections", ConnectionFilter(sort_column="sent")),
    "Received": ("Connections", ConnectionFilter(sort_column="received")),
}
"""The page and the subject that a click on each statistic opens, by its caption."""
MIN_CHART_LINES = 8
MIN_TABLE_ROWS = 5
"""A window that is too short for these minimums scrolls."""
MIN_WIDTH_FOR_TABLE_ROWS = 800

type FilterTable = DestinationTable | PrivacyTable | BreakdownTable


class OverviewPage(Page):
    name = "Overview"

    def __init__(self, source: DataSource, rule_editor: RuleEditor) -> None:
        super().__init__(source, rule_editor)
        self.banner = StatusBanner(source)
        self.stat_buttons = {caption: StatButton(caption) for caption in STAT_LINKS}
        self.monitored_time_label = ElidedLabel(scale=1.6, bold=True)
        self.chart = TrafficChart()
        self.app_table = RosterTable([replace(TRAFFIC_COLUMN, optional=False)], self.get_node_badge)
        self.app_table.setAccessibleName("Busiest applications")
        self.app_table.horizontalHeader().setSortIndicator(1, Qt.SortOrder.DescendingOrder)
        self.app_table.horizontalHeader().setSectionsClickable(False)
        self.destination_table = DestinationTable(compact=True)
        self.privacy_table = PrivacyTable()
        self.breakdown_tables = {dimension: BreakdownTable(dimension) for dimension in DIMENSIONS}
        self.tabs = create_tabs(
            "Destinations and privacy",
            {
                "Destinations": create_table_card(self.destination_table),
                "Telemetry and ads": create_table_card(self.privacy_table),
            },
        )
        breakdown_cards = [(create_table_card(table), 1) for table in self.breakdown_tables.values()]
        self._table_rows = [
            wrap_layout(create_row((create_table_card(self.app_table), 3), (self.tabs, 4))),
            wrap_layout(create_row(*breakdown_cards)),
        ]
        self.setLayout(self._create_layout())
        self.setFocusProxy(self.app_table)
        self._connect_signals()

    def refresh_review(self) -> None:
        self.banner.refresh_status()
        self.client.send_query(self._show_tree, ApplicationInterface.read_roster_tree, self.scope)

    def refresh_data(self) -> None:
        self.refresh_review()
        if total := self.find_roster_entry(ALL_APPS):
            self.stat_buttons["Connections"].show_count(total.connections)
            for caption, byte_count in (("Sent", total.bytes_out), ("Received", total.bytes_in)):
                is_missing = caption.lower() == self.summary.missing_direction
                self.stat_buttons[caption].show_value("Not captured" if is_missing else format_size(byte_count))
        self.monitored_time_label.setText(format_duration(self.summary.monitored_duration))
        self.client.send_query(self._show_profile, QueryInterface.read_profile, self.scope, ALL_APPS)
        self.client.send_query(self._show_breakdown, QueryInterface.read_breakdown, self.scope, ())
        self._request_privacy_entries()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Stack the tables if their names would be unreadable side by side."""
        is_stacked = self.width() < MIN_WIDTH_FOR_TABLE_ROWS
        for row in self._table_rows:
            layout = cast(QBoxLayout, row.layout())
            layout.setDirection(QBoxLayout.Direction.TopToBottom if is_stacked else QBoxLayout.Direction.LeftToRight)
            table_count = layout.count() if is_stacked else 1
            row.setMinimumHeight(table_count * self.app_table.compute_height(MIN_TABLE_ROWS + 1))

    def _request_privacy_entries(self) -> None:
        """The query scans the whole period, so it runs only while its tab is selected."""
        if self.tabs.currentWidget().isAncestorOf(self.privacy_table):
            self.client.send_query(self.privacy_table.show_entries, QueryInterface.read_privacy_entries, self.scope, ())

    def _create_layout(self) -> QLayout:
        monitored_time = create_column(self.monitored_time_label, ElidedLabel("Monitored", muted=True), gap=0)
        monitored_time.setContentsMargins(6, 2, 6, 2)
        stats = create_row(*((button, 1) for button in self.stat_buttons.values()), (monitored_time, 1))
        self.chart.setMinimumHeight(MIN_CHART_LINES * self.fontMetrics().height())
        for row in self._table_rows:  # a scroll area would otherwise grant each table its preferred height
            row.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        traffic_card = Card(create_column(stats, (self.chart, 1), gap=8))
        content = create_column(self.banner, (traffic_card, 1), *((row, 1) for row in self._table_rows))
        return create_column(create_scroll_area("Overview", content, QPalette.ColorRole.Window))

    def _connect_signals(self) -> None:
        self.banner.findings_requested.connect(lambda: self.page_requested.emit("Findings", None))
        for caption, button in self.stat_buttons.items():
            button.clicked.connect(partial(self.page_requested.emit, *STAT_LINKS[caption]))
        self.app_table.row_activated.connect(self._open_application)
        tables: list[FilterTable] = [self.destination_table, self.privacy_table, *self.breakdown_tables.values()]
        for table in tables:
            table.row_activated.connect(partial(self._open_connections, table))
        self.tabs.currentChanged.connect(self._request_privacy_entries)
        self.add_row_menu(self.privacy_table, lambda entry: RuleTarget(entry.app, entry.on_behalf_of))
        self.chart.period_selected.connect(self.period_selected)
        self.add_row_menu(self.app_table, get_row_target)
        self.add_row_menu(self.destination_table, self.destination_table.get_rule_target)
        self.add_block_column(self.app_table, lambda row: select_applications(row.value.rule_apps))
        self.add_block_column(self.privacy_table, select_tracking)
        self.add_block_column(
            self.destination_table,
            lambda node: select_destination(ALL_APPS, node.value, (child.value for child in node.children)),
        )

    def _show_tree(self, nodes: list[RosterNode]) -> None:
        app_nodes = [node for node in nodes if node.app != ALL_APPS]
        max_byte_count = max([1, *(node.entry.bytes_in + node.entry.bytes_out for node in app_nodes)])
        self.app_table.get_row_style = lambda row: RowStyle(depth=row.depth, share=get_byte_count(row) / max_byte_count)
        self.app_table.show_tree(app_nodes)
        self.stat_buttons["Applications"].show_count(sum(node.is_stored for node in app_nodes))

    def _show_profile(self, profile: AppProfile) -> None:
        self.chart.show_traffic(profile.traffic, profile.step_duration)
        self.destination_table.show_domains(profile.app, profile.domains)

    def _show_breakdown(self, entries: list[BreakdownEntry]) -> None:
        for table in self.breakdown_tables.values():
            table.show_entries(entries)

    def _open_connections(self, table: FilterTable) -> None:
        self.show_connections(table.get_connection_filter())

    def _open_application(self) -> None:
        if row := self.app_table.get_current_row():
            self.show_application(row.value.app)
