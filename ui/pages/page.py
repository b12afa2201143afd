"""The base class of pages, and the filter with which a page opens the Connections page."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QAction, QIcon
from PySide6.QtWidgets import QMenu, QWidget

from netappmine.model.applications import ALL_APPS
from netappmine.model.block_states import TrafficSelection
from netappmine.model.items import Item
from netappmine.model.purposes import Purpose
from netappmine.model.roster import RosterNode
from netappmine.model.traffic import HistorySummary, QueryScope, RosterEntry
from netappmine.presentation.block_states import format_selection
from netappmine.presentation.programs import format_actor
from ui.blocking.block_column import BlockColumn
from ui.blocking.selections import select_purposes
from ui.data_source import DataSource
from ui.dialogs.rule_editor import RuleEditor
from ui.rule_targets import RuleTarget
from ui.widgets import icons
from ui.widgets.controls import create_action
from ui.widgets.labels import escape_menu_text
from ui.widgets.table_view import KeyedTableView
from ui.widgets.verdict_bar import VerdictBar

EMPTY_SUMMARY = HistorySummary(roster=[], span=None, monitored_duration=0, app_keys_by_name={})


class ConnectionFilter(NamedTuple):
    """The subject of the Connections page: which connections it lists, and in which order."""

    app: str = ALL_APPS
    title: str = ""
    """Describes `items`, `rule_ids`, `companies` or `countries` to the user."""
    items: tuple[Item, ...] = ()
    rule_ids: tuple[int, ...] = ()
    """Selects the connections that these rules blocked."""
    sort_column: str = "start"
    purposes: tuple[Purpose | None, ...] = ()
    """One of the values of `connections.PURPOSE_FILTERS`."""
    companies: tuple[str | None, ...] = ()
    countries: tuple[str | None, ...] = ()
    includes_dns_and_loopback: bool = False
    """Whether to check the page's box for them, so that it lists all the connections that a total counts."""
    other_apps: tuple[str, ...] = ()
    """The applications that are listed with `app`: the children of its group, and those merged into it."""


def format_app_name(app: str) -> str:
    return {ALL_APPS: "All", "(unknown)": "Unknown"}.get(app, app)


def format_actor_name(app: str, on_behalf_of: str | None) -> str:
    return format_actor(format_app_name(app), on_behalf_of)


class Page(QWidget):
    """A page sends queries only while it is visible. The window lists its `actions()` in a menu."""

    name: ClassVar[str]
    needs_history: ClassVar[bool] = True
    """Whether the window replaces this page by an empty state while there are no connections."""
    has_verdict_bar: ClassVar[bool] = False
    """The window then reserves the result bar's space, so that Accept does not move after the first verdict."""
    page_requested = Signal(str, object)
    """Carries the name of the page to show, and the argument of its `set_subject` or None."""
    period_selected = Signal(object)

    def __init__(self, source: DataSource, rule_editor: RuleEditor) -> None:
        super().__init__()
        self.source = source
        self.client = source.client
        self.rule_editor = rule_editor
        self._target_getters: dict[KeyedTableView[Any], Callable[[Any], RuleTarget]] = {}
        self.block_columns: dict[KeyedTableView[Any], BlockColumn[Any]] = {}

    @property
    def scope(self) -> QueryScope:
        return self.source.scope

    @property
    def summary(self) -> HistorySummary:
        return self.source.summary or EMPTY_SUMMARY

    def refresh_data(self) -> None:
        """Update the page from the source's summary."""
        raise NotImplementedError

    def refresh_review(self) -> None:
        """Update the page from the source's findings, verdicts and rules."""

    def on_tick(self) -> None:
        """Update live data. The window calls this once a second for the live history."""

    def set_subject(self, subject: object) -> None:
        """Select the object that another page or a notification refers to. Its type depends on the page."""

    def show_connections(self, connection_filter: ConnectionFilter) -> None:
        self.page_requested.emit("Connections", connection_filter)

    def show_application(self, app: str) -> None:
        self.page_requested.emit("Applications", app)

    def get_current_target(self) -> RuleTarget:
        """Return the rule target of the current row in the focused table, or else in another visible table."""
        table = self._find_current_table()
        return self._target_getters[table](table.get_current_row()) if table else RuleTarget()

    def toggle_current_row(self) -> None:
        """Do nothing if the focused table has no switches, so that no other table's row is blocked instead."""
        if (table := self._find_current_table()) in self.block_columns:
            self.block_columns[table].toggle_row(table.get_current_row())

    def add_block_column[T](self, table: KeyedTableView[T], get_selection: Callable[[T], TrafficSelection]) -> None:
        """Give each row of `table` a switch. `ui.blocking.selections` has a function for each type of row."""
        self.block_columns[table] = BlockColumn(table, get_selection, self.source, self.rule_editor)

    def block_current_row(self) -> None:
        self.rule_editor.open_block_dialog(self.get_current_target())

    def add_row_menu[T](
        self, table: KeyedTableView[T], get_target: Callable[[T], RuleTarget], *extra_actions: QAction
    ) -> None:
        """Give `table` a context menu with Block, Lock, About, `extra_actions` and Copy."""
        self._target_getters[table] = get_target
        table.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        table.customContextMenuRequested.connect(partial(self._show_row_menu, table, extra_actions))

    def create_verdict_bar(self) -> VerdictBar:
        verdict_bar = VerdictBar()
        verdict_bar.verdict_given.connect(self.source.add_verdict)
        verdict_bar.undo_requested.connect(self.source.undo_verdict)
        return verdict_bar

    def get_node_badge(self, node: RosterNode) -> QIcon | None:
        """A group shows the highest severity among its applications, so that collapsing it hides no finding."""
        severity_by_app = self.source.severity_by_app
        severities = [severity_by_app[app] for app in node.apps if app in severity_by_app]
        return icons.get_severity_icon(max(severities)) if severities else None

    def get_severity_badge(self, app: str) -> QIcon | None:
        severity = self.source.severity_by_app.get(app)
        return None if severity is None else icons.get_severity_icon(severity)

    def find_roster_entry(self, app: str) -> RosterEntry | None:
        return next((entry for entry in (*self.summary.roster, *self.summary.scripts) if entry.app == app), None)

    def get_default_app(self) -> str:
        """Return the application with the highest `patterns * records`, preferring one whose path is known."""
        entries = [entry for entry in self.summary.roster if entry.app != ALL_APPS]
        if not entries:
            return ALL_APPS
        return max(entries, key=lambda entry: (bool(entry.path), entry.patterns * entry.records)).app

    def _find_current_table(self) -> KeyedTableView[Any] | None:
        tables = (table for table in self._target_getters if table.isVisible() and table.get_current_row() is not None)
        return max(tables, key=lambda table: table.hasFocus(), default=None)

    def _add_toggle_actions(self, menu: QMenu, block_column: BlockColumn[Any], row: object, apps: list[str]) -> None:
        """Add the actions that need no dialog: for the row, and for the telemetry of the first of `apps`."""

        def add_action(selection: TrafficSelection, should_block: bool) -> None:
            text = f"{'Block' if should_block else 'Unblock'} {escape_menu_text(format_selection(selection))}"
            menu.addAction(create_action(menu, text, partial(self.rule_editor.set_blocked, selection, should_block)))

        row_selection = block_column.get_selection(row)
        if (status := block_column.get_status(row)) and status.can_toggle:
            add_action(row_selection, not status.is_switched_on)
            has_conditions = all(selector.to_rule().has_conditions for selector in row_selection)
            if status.state == "partly blocked" and has_conditions and not status.is_switched_on:
                add_action(row_selection, should_block=False)
            if apps and (telemetry_selection := select_purposes(apps[0], ["telemetry"])) != row_selection:
                add_action(telemetry_selection, not self.rule_editor.has_own_rule(telemetry_selection[0]))

    def _show_row_menu(self, table: KeyedTableView[Any], extra_actions: tuple[QAction, ...], point: QPoint) -> None:
        if (row := table.get_current_row()) is None:
            return
        target = self._target_getters[table](row)
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        texts_by_app = {app: escape_menu_text(app) for app in target.apps}
        if self.source.can_block:
            if table in self.block_columns:
                self._add_toggle_actions(menu, self.block_columns[table], row, target.apps)
            menu.addAction(create_action(menu, "&Block…", partial(self.rule_editor.open_block_dialog, target)))
            for app, text in texts_by_app.items():
                menu.addAction(create_action(menu, f"Lock {text}…", partial(self.rule_editor.open_lock_dialog, app)))
            menu.addSeparator()
        for app, text in texts_by_app.items():
            menu.addAction(create_action(menu, f"About {text}", partial(self.show_application, app)))
        menu.addActions([*extra_actions, create_action(menu, "&Copy", table.copy_selection)])
        menu.popup(table.viewport().mapToGlobal(point))
