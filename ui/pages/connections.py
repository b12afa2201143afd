"""The Connections page: a searchable list of stored connections, with an inspector and an export."""

import os
from collections.abc import Hashable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QCheckBox, QComboBox

from netappmine.concepts.time_units import SECOND
from netappmine.engine.interface import ExportInterface, FirewallInterface, QueryInterface
from netappmine.model.applications import ALL_APPS
from netappmine.model.connections import StoredConnection
from netappmine.model.purposes import PURPOSES, Purpose, get_group_purposes
from netappmine.model.rules import RuleExplanation
from netappmine.model.search import ConnectionSearch
from netappmine.presentation.explanations import format_explanation_fields
from netappmine.presentation.formatting import format_count, format_duration, format_list, format_size, format_timestamp
from netappmine.presentation.programs import format_connection_fields, format_owner
from netappmine.presentation.purposes import format_purpose
from ui.blocking.selections import select_connection
from ui.data_source import DataSource
from ui.dialogs.prompts import prompt_for_save_path
from ui.dialogs.rule_editor import RuleEditor
from ui.pages.page import ConnectionFilter, Page, format_actor_name, format_app_name
from ui.rule_targets import get_connection_target
from ui.widgets import icons
from ui.widgets.cell_painting import RowStyle
from ui.widgets.controls import SymbolButton, create_action, create_button, create_search_box
from ui.widgets.fact_list import FactList
from ui.widgets.labels import ElidedLabel
from ui.widgets.layout import Card, create_column, create_row, create_scroll_area, create_table_card, wrap_layout
from ui.widgets.pills import BLOCKED_PILL, get_country_pill, get_purpose_pill
from ui.widgets.result_bar import ActionResult
from ui.widgets.table_model import ELIDE_LEFT, ELIDE_MIDDLE, ELIDE_RIGHT, Column, create_pill_column
from ui.widgets.table_view import KeyedTableView

INITIAL_ROW_LIMIT = 200
ROW_LIMIT_INCREMENT = 400
MAX_ROW_LIMIT = 5000
PREFETCH_ROW_COUNT = 20
"""More rows are fetched when fewer than this many remain below the viewport."""
PURPOSE_FILTERS: dict[str, tuple[Purpose | None, ...]] = {
    "Any purpose": (),
    "Unknown purpose": (None,),
    "Telemetry and ads": get_group_purposes("tracking"),
    "Open to abuse": get_group_purposes("abusable"),
    **{info.label: (purpose,) for purpose, info in PURPOSES.items()},
}
"""By the label in the purpose box."""


def _get_key(connection: StoredConnection) -> Hashable:
    local_endpoint = (connection.local_ip, connection.local_port)
    return connection.start, connection.proto, local_endpoint, connection.remote_ip, connection.remote_port


def _format_destination(connection: StoredConnection) -> str:
    if connection.queried_names:
        return f"asks for {format_list(connection.queried_names, 1)}"
    return f"from {connection.remote_ip}" if connection.direction == "in" else connection.host or connection.remote_ip


def _format_connection_duration(connection: StoredConnection) -> str:
    elapsed = connection.end - connection.start
    return f"{elapsed / SECOND:.1f} s" if elapsed < 180 * SECOND else format_duration(elapsed).replace("minutes", "min")


def _get_badge(connection: StoredConnection) -> QIcon | None:
    return icons.get_symbol_icon("tracker") if connection.lists else None


def _get_tooltip_lines(connection: StoredConnection) -> list[str]:
    return [
        format_purpose(connection.purpose),
        connection.company or "",
        format_owner(connection.owner, connection.country),
    ]


COLUMNS: dict[str, Column[StoredConnection]] = {
    "app": Column(
        "Application",
        lambda connection: format_actor_name(connection.app, connection.on_behalf_of),
        get_icon=lambda connection: icons.get_app_icon(connection.app),
        min_characters=11,
        elide_mode=ELIDE_MIDDLE,
        optional=True,
    ),
    "host": Column(
        "Destination",
        _format_destination,
        min_characters=21,
        elide_mode=ELIDE_LEFT,
        get_badge=_get_badge,
        get_pills=lambda connection: [BLOCKED_PILL if connection.blocked else None],
    ),
    "start": Column(
        "Started", lambda connection: format_timestamp(connection.start), "0000-00-00 00:00:00", optional=True
    ),
    "purpose": create_pill_column(
        "Purpose",
        lambda connection: [get_purpose_pill(connection.purpose)],
        "Communication",
        sort_key=None,
        optional=True,
    ),
    "country": create_pill_column(
        "Country", lambda connection: [get_country_pill(connection.country)], "Country", sort_key=None, optional=True
    ),
    "company": Column(
        "Company", lambda connection: connection.company or connection.owner or "", "n" * 13, optional=True
    ),
    "sent": Column("Sent", lambda connection: format_size(connection.bytes_out), "000 MB", numeric=True, optional=True),
    "received": Column(
        "Received", lambda connection: format_size(connection.bytes_in), "↓ Received", numeric=True, optional=True
    ),
    "service": Column("Service", lambda connection: connection.service, "UDP 00000", optional=True),
    "length": Column("Length", _format_connection_duration, "000 hours", numeric=True, optional=True),
    "address": Column("Address", lambda connection: connection.remote_ip, "000.000.000.000", optional=True),
}
"""By the name of the sort order that the query worker applies for the column."""
SORT_COLUMNS = list(COLUMNS)


class ConnectionsPage(Page):
    name = "Connections"

    def __init__(self, source: DataSource, rule_editor: RuleEditor) -> None:
        super().__init__(source, rule_editor)
        self._filter = ConnectionFilter()
        self._row_limit = INITIAL_ROW_LIMIT
        self._should_scroll_to_top = False
        self._explanation: tuple[int, RuleExplanation] | None = None
        """The id of the connection that was inspected last, with its explanation."""
        self.search_box = create_search_box("Search by application, script, host, owner, address or port")
        self.purpose_box = QComboBox()
        self.purpose_box.setAccessibleName("Purpose")
        self.purpose_box.addItems(list(PURPOSE_FILTERS))
        self.dns_and_loopback_box = QCheckBox("Lookups and loopback")
        self.table = KeyedTableView("Connections", list(COLUMNS.values()), _get_key)
        self.table.setSelectionMode(KeyedTableView.SelectionMode.ExtendedSelection)
        self.table.get_row_style = lambda row: RowStyle(elide_mode=None if row.on_behalf_of else ELIDE_RIGHT)
        self.filter_label = ElidedLabel(bold=True)
        self.footer_label = ElidedLabel(muted=True)
        self.inspector = self._create_inspector()
        export_action = create_action(self, "&Export…", self._prompt_for_export_path, "Ctrl+E")
        self.addActions(
            [
                create_action(self, "&Search", self.search_box.setFocus, "Ctrl+F"),
                create_action(self, "Close the inspector, or show all", self._close_inspector_or_filter, "Esc"),
                create_action(self, "Show or hide lookups and loopback", self.dns_and_loopback_box.toggle),
                export_action,
            ]
        )
        self.add_row_menu(self.table, get_connection_target)
        self.add_block_column(self.table, select_connection)
        self.table.row_model.get_tooltip_lines = _get_tooltip_lines
        clear_button = SymbolButton("close", create_action(self, "Show all connections", self._clear_filter))
        self._filter_panel = wrap_layout(create_row(self.filter_label, clear_button, gap=2))
        self._filter_panel.hide()
        self.setLayout(
            create_column(
                create_row(
                    self._filter_panel,
                    (self.search_box, 1),
                    self.purpose_box,
                    create_button("Export…", export_action.trigger),
                ),
                (create_row((create_table_card(self.table), 5), (self.inspector, 4)), 1),
                create_row(self.dns_and_loopback_box, None, self.footer_label),
            )
        )
        self.setFocusProxy(self.table)
        self.table.horizontalHeader().setSectionsClickable(True)
        self._set_sort_column(self._filter.sort_column)
        self._connect_signals()

    def set_subject(self, subject: object) -> None:
        """`subject` is a `ConnectionFilter`."""
        assert isinstance(subject, ConnectionFilter)
        self._filter = subject
        self._reset_paging()
        titles = ("" if subject.app == ALL_APPS else format_app_name(subject.app), subject.title)
        self.filter_label.setText(": ".join(filter(None, titles)))
        self._filter_panel.setVisible(any(titles))
        self.inspector.hide()
        self.search_box.clear()
        if subject.includes_dns_and_loopback:
            self.dns_and_loopback_box.setChecked(True)
        self.purpose_box.setCurrentIndex(list(PURPOSE_FILTERS.values()).index(subject.purposes))
        self._set_sort_column(subject.sort_column)
        self.table.placeholder = ""
        self.table.show_rows([])

    def refresh_data(self) -> None:
        self.client.send_query(
            self._show_rows, QueryInterface.read_connections, self.scope, self._build_search(), self._row_limit
        )

    def refresh_review(self) -> None:
        self._update_inspector()

    def on_tick(self) -> None:
        self.refresh_data()

    def export_connections(self, path: Path) -> None:
        """Write all connections that match the current search to `path`, without the row limit."""
        self.source.start_export(f"Exporting to {path.name}").run_action(
            self._report_export, ExportInterface.export_connections, self.scope, self._build_search(), os.fsencode(path)
        )

    def _create_inspector(self) -> Card:
        self.facts = FactList()
        self._inspector_title = ElidedLabel(bold=True)
        self._block_button = create_button("Block…", self.block_current_row)
        self.rule_button = create_button("Rule", self._open_deciding_rule)
        app_button = create_button("Application", self._open_application)
        close_button = SymbolButton(
            "close", create_action(self, "Close the inspector", self._close_inspector_or_filter)
        )
        inspector = Card(
            create_column(
                create_row((self._inspector_title, 1), close_button),
                (create_scroll_area("The chosen connection", create_column(self.facts, None)), 1),
                create_row(self._block_button, self.rule_button, app_button, None),
                gap=6,
            )
        )
        inspector.setMaximumWidth(440)
        inspector.hide()
        return inspector

    def _connect_signals(self) -> None:
        self.table.horizontalHeader().sortIndicatorChanged.connect(self._reload_from_top)
        self.search_box.textChanged.connect(self._reload_from_top)
        self.purpose_box.currentIndexChanged.connect(self._reload_from_top)
        self.dns_and_loopback_box.toggled.connect(self._reload_from_top)
        self.table.verticalScrollBar().valueChanged.connect(self._fetch_more_rows)
        self.table.clicked.connect(self._open_inspector)
        self.table.row_activated.connect(self._open_inspector)
        self.table.current_row_changed.connect(self._update_inspector)

    def _set_sort_column(self, name: str) -> None:
        self.table.horizontalHeader().setSortIndicator(SORT_COLUMNS.index(name), Qt.SortOrder.DescendingOrder)

    def _build_search(self) -> ConnectionSearch:
        header = self.table.horizontalHeader()
        return ConnectionSearch(
            apps=(self._filter.app, *self._filter.other_apps),
            text=self.search_box.text(),
            items=self._filter.items,
            sort_key=SORT_COLUMNS[header.sortIndicatorSection()],
            descending=header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder,
            exclude_dns_and_loopback=not self.dns_and_loopback_box.isChecked(),
            blocking_rule_ids=self._filter.rule_ids,
            purposes=PURPOSE_FILTERS[self.purpose_box.currentText()],
            companies=self._filter.companies,
            countries=self._filter.countries,
        )

    def _reset_paging(self) -> None:
        self._row_limit = INITIAL_ROW_LIMIT
        self._should_scroll_to_top = True

    def _reload_from_top(self) -> None:
        self._reset_paging()
        self.refresh_data()

    def _clear_filter(self) -> None:
        self.set_subject(ConnectionFilter())
        self.refresh_data()

    def _close_inspector_or_filter(self) -> None:
        if self.inspector.isVisible():
            self.inspector.hide()
        else:
            self._clear_filter()

    def _fetch_more_rows(self, top_index: int) -> None:
        is_near_end = top_index > self.table.verticalScrollBar().maximum() - PREFETCH_ROW_COUNT
        if is_near_end and len(self.table.rows) == self._row_limit < MAX_ROW_LIMIT:
            self._row_limit = min(MAX_ROW_LIMIT, self._row_limit + ROW_LIMIT_INCREMENT)
            self.refresh_data()

    def _show_rows(self, connections: list[StoredConnection]) -> None:
        self.table.placeholder = "No connection matches. Try fewer words, or a longer period."
        self.table.show_rows(connections)
        if self._should_scroll_to_top:
            self._should_scroll_to_top = False
            self.table.scrollToTop()
        if len(connections) < self._row_limit:
            self.footer_label.setText(format_count(len(connections), "connection"))
        else:
            hint = "scroll for more" if len(connections) < MAX_ROW_LIMIT else "search or export for the rest"
            self.footer_label.setText(f"The first {len(connections):,}; {hint}")
        self._update_inspector()

    def _open_inspector(self) -> None:
        self.inspector.setVisible(bool(self.table.get_current_row()))
        self._update_inspector()

    def _update_inspector(self) -> None:
        if (connection := self.table.get_current_row()) is None:
            self.inspector.hide()
        elif self.inspector.isVisible():
            self._inspector_title.setText(_format_destination(connection))
            self._block_button.setVisible(self.source.can_block)
            self._show_facts(connection)
            if self.source.can_block:
                on_result = partial(self._set_explanation, connection.id)
                self.client.try_query(
                    on_result, lambda _: None, FirewallInterface.explain_connection, connection.id, ""
                )

    def _set_explanation(self, connection_id: int, explanation: RuleExplanation) -> None:
        if (connection := self.table.get_current_row()) and connection.id == connection_id:
            self._explanation = connection_id, explanation
            self._show_facts(connection)

    def _show_facts(self, connection: StoredConnection) -> None:
        rule_facts = {}
        if self._explanation and self._explanation[0] == connection.id:
            rule_facts = format_explanation_fields(self._explanation[1], self.source.rules)
        self.facts.show_facts(rule_facts | format_connection_fields(connection))
        self.rule_button.setVisible(bool(rule_facts) and self._find_deciding_rule_id() is not None)

    def _find_deciding_rule_id(self) -> int | None:
        """Prefer the rule that blocked the connection, if it still exists, to the one that decides it now."""
        if not self._explanation:
            return None
        _, explanation = self._explanation
        recorded_rules = (rule for rule in self.source.rules if rule.id == explanation.recorded_rule_id)
        return next((rule.id for rule in (*recorded_rules, *explanation.matching_rules)), None)

    def _open_deciding_rule(self) -> None:
        self.page_requested.emit("Rules", self._find_deciding_rule_id())

    def _open_application(self) -> None:
        target = self.get_current_target()
        self.show_application(target.apps[0] if target.apps else target.app)

    def _prompt_for_export_path(self) -> None:
        formats = {"CSV": "csv", "JSON Lines": "jsonl"}
        prompt_for_save_path(self, "Export connections", "connections", formats, self.export_connections)

    def _report_export(self, path: bytes) -> None:
        self.source.report_result(ActionResult(f"Exported to {os.fsdecode(path)}"))
