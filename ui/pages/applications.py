"""The Applications page: the profile, destinations, routines, findings and rules of one application."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QCheckBox, QLayout, QMenu, QPushButton, QTabWidget

from netappmine.attribution.locations import classify_program_location
from netappmine.detection.routine_review import is_unexplained
from netappmine.engine.interface import ApplicationInterface, QueryInterface
from netappmine.model.applications import ALL_APPS
from netappmine.model.block_states import TrafficSelection
from netappmine.model.patterns import DatasetPatterns
from netappmine.model.roster import RosterNode
from netappmine.model.traffic import AppProfile, DomainTraffic, LastHourTraffic
from netappmine.presentation.formatting import format_timestamp
from netappmine.presentation.programs import format_last_hour, format_profile_fields
from netappmine.presentation.purposes import format_routine_purposes
from netappmine.presentation.roster import format_node_fields
from ui.blocking.block_column import BlockColumn
from ui.blocking.selections import select_applications, select_destination, select_routine
from ui.blocking.telemetry_box import TelemetryBox
from ui.data_source import DataSource
from ui.dialogs.rule_editor import RuleEditor
from ui.pages.destination_table import DestinationTable, HostNode
from ui.pages.finding_table import FindingTable
from ui.pages.page import ConnectionFilter, format_app_name
from ui.pages.roster_page import RosterPage
from ui.pages.roster_table import TRAFFIC_COLUMN
from ui.pages.routine_table import RoutineTable
from ui.pages.rule_table import RuleTable
from ui.rule_targets import RuleTarget, get_finding_target, is_blockable_app
from ui.widgets import icons
from ui.widgets.controls import IconView, create_action, create_button, create_search_box, create_separator
from ui.widgets.fact_list import FactList
from ui.widgets.labels import ElidedLabel, escape_menu_text
from ui.widgets.layout import (
    Card,
    create_column,
    create_row,
    create_scroll_area,
    create_table_card,
    create_tabs,
    set_tab_count,
)
from ui.widgets.pills import UNEXPLAINED_PILL, PillRow, get_purpose_pills
from ui.widgets.traffic_chart import TrafficChart

SUMMARY_FACT_LABELS = ("Description", "Origin", "Started by", "Run by", "Runs")
"""The facts that are displayed above the chart. The Program tab displays all facts."""
LAST_HOUR_LABEL = "Last hour"
MIN_ROSTER_WIDTH = 166
MAX_ROSTER_WIDTH = 380
DETAILS_WIDTH = 648
"""The roster grows beyond its minimum only once the details have this width."""
UNKNOWN_PROGRAM_TEXT = "No program is known for these connections"
NO_OWN_CONNECTIONS_TEXT = "Only the programs that it starts make connections"
TAB_TITLES = ("Destinations", "Routines", "Findings", "Rules", "Program")


class ApplicationsPage(RosterPage):
    name = "Applications"

    def __init__(self, source: DataSource, rule_editor: RuleEditor) -> None:
        super().__init__(source, rule_editor, [TRAFFIC_COLUMN])
        self._profile: AppProfile | None = None
        self._dataset_patterns = DatasetPatterns("")
        self.search_box = create_search_box("Find an application")
        self.roster_table.placeholder = "No application has that in its name or path."
        self._roster_card = Card(create_column(self.search_box, self.roster_table, gap=6), margin=8)
        self._roster_card.setMinimumWidth(MIN_ROSTER_WIDTH)
        self._icon_view = IconView(44)
        self.title_label = ElidedLabel(scale=1.4, bold=True)
        self.path_label = ElidedLabel(muted=True)
        self.block_button = self._create_rule_button(
            "Block…", lambda app: rule_editor.open_block_dialog(RuleTarget(app))
        )
        self._lock_button = self._create_rule_button("Lock…", rule_editor.open_lock_dialog)
        self._edit_button = QPushButton("Edit")
        self._edit_button.setMenu(QMenu(self))
        self._edit_button.menu().addActions(self.app_editor.edit_actions)
        self.purpose_pills = PillRow()
        self.review_button = create_button("Review", lambda: self.page_requested.emit("Patterns", self.app))
        self.summary_facts = FactList()
        self.chart = TrafficChart()
        self.destination_table = DestinationTable()
        self.telemetry_box = TelemetryBox(source, rule_editor)
        self.only_listed_box = QCheckBox("Only trackers and threats")
        self.routine_table = RoutineTable()
        self.routine_table.placeholder = "Nothing has repeated often enough to be a routine."
        self.finding_table = FindingTable()
        self.finding_table.placeholder = "It has kept to its habits, or you have accepted what changed."
        self.rule_table = RuleTable(source)
        self.rule_table.placeholder = "No rule names it."
        self.program_facts = FactList()
        self.tabs = self._create_tabs()
        self.setLayout(self._create_layout())
        self.setFocusProxy(self.roster_table)
        self._connect_signals()

    def set_subject(self, subject: object) -> None:
        """`subject` is an application name."""
        self.app = str(subject)
        self.search_box.clear()
        if not self.find_roster_entry(self.app):  # the application may be newer than the summary
            self.source.set_scope(self.scope)

    def refresh_data(self) -> None:
        if self.app == ALL_APPS:
            self.app = ""
        super().refresh_data()

    def request_details(self, node: RosterNode) -> None:
        arguments = (self.scope, node.app, node.apps)
        self.client.send_query(self._show_profile, ApplicationInterface.read_combined_profile, *arguments)
        self.client.send_query(self._show_routines, ApplicationInterface.mine_combined_patterns, *arguments)
        self.client.send_query(self._show_last_hour, QueryInterface.read_last_hour, node.app, node.apps)
        self._show_review()

    def update_roster(self) -> None:
        """List the applications that match the search, with their groups."""
        search_text = self.search_box.text().casefold()
        matches = [node for node in self.nodes if node.app != ALL_APPS and search_text in _build_search_text(node)]
        listed_apps = {app for node in matches for app in (node.app, node.group)}
        self.roster_table.show_tree([node for node in self.nodes if node.app in listed_apps])

    def on_tick(self) -> None:
        self.rule_table.viewport().update()  # a rule's state depends on the time

    def refresh_review(self) -> None:
        super().refresh_review()
        self._show_review()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._roster_card.setMaximumWidth(min(MAX_ROSTER_WIDTH, max(MIN_ROSTER_WIDTH, self.width() - DETAILS_WIDTH)))

    @property
    def _apps(self) -> tuple[str, ...]:
        """The applications that the current row covers."""
        return self.node.apps if self.node else ()

    def _create_rule_button(self, text: str, open_dialog: Callable[[str], object]) -> QPushButton:
        """A rule covers one program and what it starts, so the button offers a choice if the row has several."""

        def choose_app() -> None:
            first_app, *other_apps = apps = self._list_blockable_apps()
            if not other_apps:
                open_dialog(first_app)
                return
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.addActions([create_action(menu, escape_menu_text(app), partial(open_dialog, app)) for app in apps])
            menu.popup(button.mapToGlobal(button.rect().bottomLeft()))

        button = create_button(text, choose_app)
        return button

    def _list_blockable_apps(self) -> list[str]:
        inferred_apps = {entry.app for entry in self.summary.roster if entry.inferred}
        apps = self.node.rule_apps if self.node and self.source.can_block else ()
        return [app for app in apps if is_blockable_app(app) and app not in inferred_apps]

    def _show_review(self) -> None:
        review = self.source.review
        pending = review.filter_findings(self.scope.period, self._apps).pending_findings if review and self.node else []
        self.finding_table.show_findings(pending, group_notes=False)
        self.rule_table.show_rows(rule for rule in self.source.rules if rule.app in self._apps)
        self._set_tab_count("Findings", len(pending))
        self._set_tab_count("Rules", len(self.rule_table.rows))
        self.tabs.setTabVisible(TAB_TITLES.index("Rules"), self.source.can_block)
        self.roster_table.viewport().update()
        self._show_routines(self._dataset_patterns)

    def _create_tabs(self) -> QTabWidget:
        cards = (
            Card(
                create_column(
                    self.destination_table, create_row(self.only_listed_box, None, self.telemetry_box), gap=2
                ),
                margin=8,
            ),
            create_table_card(self.routine_table),
            create_table_card(self.finding_table),
            create_table_card(self.rule_table),
            Card(create_column(create_scroll_area("Program", create_column(self.program_facts, None))), margin=8),
        )
        return create_tabs("About it", dict(zip(TAB_TITLES, cards, strict=True)))

    def _create_layout(self) -> QLayout:
        titles = create_column(self.title_label, self.path_label, gap=0)
        heading = create_row(
            self._icon_view, (titles, 1), self.block_button, self._lock_button, self._edit_button, gap=6
        )
        purposes = create_row(self.purpose_pills, None, self.review_button)
        profile_card = Card(create_column(heading, purposes, self.summary_facts, (self.chart, 1), gap=8))
        return create_row((self._roster_card, 100), (create_column((profile_card, 2), (self.tabs, 3)), 1))

    def _connect_signals(self) -> None:
        app_action = create_action(self, "Show its connections", lambda: self._open_connections(ConnectionFilter()))
        destination_action = create_action(
            self, "Show its connections", lambda: self._open_connections(self.destination_table.get_connection_filter())
        )
        find_action = create_action(self, "Find an application", self.search_box.setFocus, "Ctrl+F")
        self.addActions([find_action, app_action, create_separator(self), *self.app_editor.edit_actions])
        self.search_box.textChanged.connect(self._apply_search)
        self.only_listed_box.toggled.connect(self._request_domains)
        self.chart.period_selected.connect(self.period_selected)
        self.roster_table.row_activated.connect(app_action.trigger)
        self.destination_table.row_activated.connect(destination_action.trigger)
        self.routine_table.row_activated.connect(self._open_routine)
        self.finding_table.row_activated.connect(self._open_finding)
        self.rule_table.row_activated.connect(self._open_rule)
        self.add_roster_menu(app_action)
        self.add_row_menu(self.destination_table, self._get_destination_target, destination_action)
        self.add_row_menu(self.routine_table, self.routine_table.get_rule_target)
        self.block_columns[self.roster_table] = BlockColumn(
            self.roster_table,
            lambda row: select_applications(row.value.rule_apps),
            self.source,
            self.rule_editor,
            optional=True,
        )
        self.add_block_column(self.destination_table, self._select_destination)
        self.add_block_column(self.routine_table, select_routine)
        self.add_row_menu(self.finding_table, lambda node: get_finding_target(node.value.finding))

    def _apply_search(self, search_text: str) -> None:
        self.roster_table.reset_expansion(expanded=bool(search_text))
        self.update_roster()
        self.roster_table.reveal_row(self.app)

    def _open_connections(self, connection_filter: ConnectionFilter) -> None:
        """Apply `connection_filter` to all the applications of the current row."""
        items = tuple(item._replace(app=ALL_APPS) for item in connection_filter.items)
        self.show_connections(connection_filter._replace(app=self.app, other_apps=self._apps, items=items))

    def _get_destination_target(self, row: HostNode) -> RuleTarget:
        target = self.destination_table.get_rule_target(row)
        return target._replace(app=self.node.rule_apps[0]) if self.node else target

    def _select_destination(self, row: HostNode) -> TrafficSelection:
        hosts = [child.value for child in row.children]
        apps = self.node.rule_apps if self.node else ()
        return tuple(selector for app in apps for selector in select_destination(app, row.value, hosts))

    def _show_profile(self, profile: AppProfile) -> None:
        if not (node := self.find_node(profile.app)):
            return
        is_same_app = self._profile is not None and self._profile.app == profile.app
        self._profile = profile
        self._icon_view.show_application(node.app)
        self.title_label.setText(_get_display_name(node))
        missing_path_text = UNKNOWN_PROGRAM_TEXT if node.is_stored else NO_OWN_CONNECTIONS_TEXT
        self.path_label.setText(node.entry.path or missing_path_text)
        self.telemetry_box.show_apps(self.node.rule_apps if self.node else ())
        for button in (self.block_button, self._lock_button):
            button.setVisible(bool(self._list_blockable_apps()))
        self._edit_button.setVisible(self.app_editor.rename_action.isEnabled())
        node_facts = format_node_fields(node)
        all_facts = format_profile_fields(profile)
        summary_facts = {label: all_facts[label] for label in SUMMARY_FACT_LABELS if label in all_facts} | node_facts
        all_facts |= node_facts
        summary_facts[LAST_HOUR_LABEL] = self.summary_facts.values[LAST_HOUR_LABEL] if is_same_app else ""
        self.summary_facts.show_facts(summary_facts)
        if program := profile.program:
            all_facts |= {
                "First seen": format_timestamp(program.first_seen),
                "Last seen": format_timestamp(program.last_seen),
            }
        self.program_facts.show_facts(all_facts)
        self.chart.show_traffic(profile.traffic, profile.step_duration)
        self._set_tab_count("Destinations", profile.domain_count)
        self._request_domains()

    def _show_last_hour(self, last_hour: LastHourTraffic) -> None:
        self.summary_facts.show_facts(self.summary_facts.values | {LAST_HOUR_LABEL: format_last_hour(last_hour)})

    def _request_domains(self) -> None:
        if self.only_listed_box.isChecked():
            self.client.send_query(
                self._show_domains, QueryInterface.read_listed_domains, self.scope, self.app, self._apps
            )
        elif self._profile:
            self.client.cancel_query(self._show_domains)
            self._show_domains(self._profile.domains)

    def _show_domains(self, domains: list[DomainTraffic]) -> None:
        self.destination_table.placeholder = "None is on a list that you have added. Add lists under Rules."
        self.destination_table.show_domains(self._profile.app if self._profile else self.app, domains)

    def _show_routines(self, dataset_patterns: DatasetPatterns) -> None:
        dataset_patterns = self.source.apply_verdicts(dataset_patterns)
        self._dataset_patterns = dataset_patterns
        unexplained_count = sum(map(is_unexplained, dataset_patterns.patterns))
        unexplained_pill = UNEXPLAINED_PILL._replace(text=f"{unexplained_count:,} unexplained")
        purpose_pills = get_purpose_pills(pattern.info.purpose for pattern in dataset_patterns.patterns)
        self.purpose_pills.show_pills([unexplained_pill if unexplained_count else None, *purpose_pills])
        self.purpose_pills.setToolTip(format_routine_purposes(dataset_patterns))
        self.review_button.setVisible(any(pattern.needs_review for pattern in dataset_patterns.patterns))
        self.routine_table.show_routines(dataset_patterns.dataset, dataset_patterns.patterns)
        self._set_tab_count("Routines", len(dataset_patterns.patterns))

    def _set_tab_count(self, title: str, count: int) -> None:
        set_tab_count(self.tabs, TAB_TITLES.index(title), title, count)

    def _open_routine(self) -> None:
        if routine := self.routine_table.get_current_row():
            self.page_requested.emit("Patterns", (self.app, routine.compute_id(self.app)))

    def _open_finding(self) -> None:
        if node := self.finding_table.get_current_row():
            self.page_requested.emit("Findings", node.value.finding.id)

    def _open_rule(self) -> None:
        rule = self.rule_table.get_current_row()
        self.page_requested.emit("Rules", rule.id if rule else None)


def _get_display_name(node: RosterNode) -> str:
    """Return the desktop entry's name, except for a program in a temporary or hidden directory: it may be a fake."""
    desktop_entry = None if node.original_name else icons.desktop_entries.get(node.app)
    if desktop_entry and desktop_entry.name and classify_program_location(node.entry.path) in ("system", "ordinary"):
        return desktop_entry.name
    return format_app_name(node.label)


def _build_search_text(node: RosterNode) -> str:
    texts = (node.app, node.label, _get_display_name(node), node.original_name, node.entry.path, *node.merged_apps)
    return " ".join(filter(None, texts)).casefold()
