"""What a user can do on each page of the window, as actions that `benchmarks.window` times."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QLineEdit

from netappmine.concepts.time_units import DAY
from netappmine.model.time_periods import Period
from ui.pages.applications import TAB_TITLES, ApplicationsPage
from ui.pages.changes import ChangesPage
from ui.pages.connections import SORT_COLUMNS, ConnectionsPage
from ui.pages.findings import FindingsPage
from ui.pages.overview import OverviewPage
from ui.pages.page import Page
from ui.pages.patterns import PatternsPage
from ui.pages.roster_page import RosterPage
from ui.pages.rules import RulesPage
from ui.pages.runs import RunsPage
from ui.rule_targets import RuleTarget
from ui.theme import apply_theme
from ui.widgets.table_view import KeyedTableView
from ui.window.main_window import MainWindow
from ui.window.sidebar import ALL_TIME_LABEL, PERIOD_DURATIONS

SELECTED_APP_COUNT = 15

type Action = Callable[[], object]


class Interaction(NamedTuple):
    title: str
    actions: Sequence[Action]
    """Each is timed separately."""
    page_name: str | None = None
    """The page to show first, which is not timed."""


def iter_interactions(window: MainWindow, output_directory: Path) -> Iterator[Interaction]:
    """Run each interaction before requesting the next, which may depend on the window's state."""
    for name in window.page_names[::-1]:
        yield Interaction(f"Open {name}", [partial(window.show_page, name)])
    # These come first, so that the switches of all later tables are evaluated against a rule.
    yield from _iter_rule_interactions(window)
    yield Interaction("Change page", [partial(window.show_page, name) for name in window.page_names])
    yield from _iter_overview_interactions(window)
    yield from _iter_change_interactions(window)
    yield from _iter_pattern_interactions(window)
    yield from _iter_application_interactions(window)
    yield from _iter_connection_interactions(window)
    yield from _iter_finding_interactions(window)
    runs_page = _get_page(window, RunsPage)
    yield Interaction("Open a run", _select_rows(runs_page.run_table, 5), "Runs")
    yield Interaction("Save a run's profile", [partial(runs_page.save_profile, output_directory / "network.toml")])
    yield Interaction("Change the theme", [partial(apply_theme, "dark"), partial(apply_theme, "light")], "Overview")
    yield Interaction("Save a report", [partial(window.menus.save_report, output_directory / "report.html")])
    connections_page = _get_page(window, ConnectionsPage)
    export = partial(connections_page.export_connections, output_directory / "connections.csv")
    yield Interaction(
        "Export one application's connections",
        [_chain_actions(_build_search_action(connections_page, "program3"), export)],
    )


def _iter_rule_interactions(window: MainWindow) -> Iterator[Interaction]:
    editor = window.rule_editor
    apps = _list_busiest_apps(window)[:3]
    dialog_actions = [partial(editor.open_block_dialog, RuleTarget(app)) for app in apps]
    yield Interaction("Preview a block", [_chain_actions(_reject_dialog, action) for action in dialog_actions], "Rules")
    yield Interaction(
        "Draft a lock", [_chain_actions(_reject_dialog, partial(editor.open_lock_dialog, app)) for app in apps]
    )
    yield Interaction("Add the lock", [_accept_dialog])
    page = _get_page(window, RulesPage)
    yield Interaction("Disable and enable a rule", [page.toggle_button.click] * 2, "Rules")


def _iter_overview_interactions(window: MainWindow) -> Iterator[Interaction]:
    page = _get_page(window, OverviewPage)
    yield Interaction("Show telemetry and ads", [partial(page.tabs.setCurrentIndex, i) for i in (1, 0)], "Overview")
    toggle = _toggle_switch(page, page.destination_table, 0)
    yield Interaction("Switch a destination for all applications", [toggle, _accept_dialog, _get_undo_action(window)])
    for name in list(PERIOD_DURATIONS)[1:]:
        yield Interaction(f"Select {name}", [partial(window.sidebar.select_period, name)])
    yield Interaction(f"Select {ALL_TIME_LABEL}", [partial(window.sidebar.select_period, ALL_TIME_LABEL)])
    span = _get_history_span(window)
    yield Interaction("Zoom to a day", [partial(window.sidebar.select_period, Period(span.since, span.since + DAY))])
    yield Interaction("Zoom back", [window.sidebar.restore_previous_period])
    for dimension, table in page.breakdown_tables.items():
        open_row = _chain_actions(partial(table.selectRow, 0), table.row_activated.emit)
        yield Interaction(f"Open the connections of a {dimension}", [open_row], "Overview")


def _iter_change_interactions(window: MainWindow) -> Iterator[Interaction]:
    page = _get_page(window, ChangesPage)
    yield Interaction("Select a change", _select_rows(page.table, 3), "Changes")
    span = _get_history_span(window)
    long_period = Period(span.since + (span.until - span.since) // 9, span.until)
    yield Interaction("Compare most of the history", [partial(window.sidebar.select_period, long_period)])
    yield Interaction("Compare the latest day again", [window.sidebar.restore_previous_period])


def _iter_pattern_interactions(window: MainWindow) -> Iterator[Interaction]:
    page = _get_page(window, PatternsPage)
    apps = _list_busiest_apps(window)
    yield Interaction("Change application, in Patterns", [_select_app(page, app) for app in apps[::-1]], "Patterns")
    yield Interaction("Next routine", [partial(QTest.keyClick, page, Qt.Key.Key_Right)] * 10)
    yield Interaction("Next routine to review", [page.next_action.trigger] * 5)
    yield Interaction("Accept a routine", [page.verdict_bar.accept_action.trigger] * 3)
    yield Interaction("Undo a verdict", [_get_undo_action(window)] * 3)
    yield Interaction("Enter and leave classic mode", [page.classic_action.trigger] * 2)


def _iter_application_interactions(window: MainWindow) -> Iterator[Interaction]:
    page = _get_page(window, ApplicationsPage)
    apps = _list_busiest_apps(window)
    selections = [_select_app(page, app) for app in apps[::-1]]
    yield Interaction("Change application, in Applications", selections, "Applications")
    tab_indexes = range(len(TAB_TITLES))[::-1]
    yield Interaction("Change an application's tab", [partial(page.tabs.setCurrentIndex, i) for i in tab_indexes])
    scroll_down = partial(QTest.keyClick, page.destination_table, Qt.Key.Key_PageDown)
    yield Interaction("Scroll the destinations", [scroll_down] * 5)
    yield Interaction("Switch a destination", [_toggle_switch(page, page.destination_table, 0), _accept_dialog])
    yield Interaction("Block an application's telemetry", [page.telemetry_box.click, _accept_dialog])
    yield Interaction("Undo a rule", [_get_undo_action(window)] * 2)
    yield Interaction("Find an application", [partial(page.search_box.setText, text) for text in ("program1", "")])
    rename = _chain_actions(
        page.app_editor.rename_action.trigger, partial(_type_into_dialog, "Renamed"), _accept_dialog
    )
    yield Interaction("Rename an application, and undo", [rename, _get_undo_action(window)])
    merge = _chain_actions(page.app_editor.merge_action.trigger, _accept_dialog)
    yield Interaction("Merge applications, and undo", [merge, _get_undo_action(window)])


def _iter_connection_interactions(window: MainWindow) -> Iterator[Interaction]:
    page = _get_page(window, ConnectionsPage)
    clear_filter = partial(QTest.keyClick, page, Qt.Key.Key_Escape)
    searches = [_build_search_action(page, text) for text in ("site7", "program9", "nothing", "")]
    yield Interaction("Search connections", [clear_filter, *searches], "Connections")
    yield Interaction("Filter by purpose", [partial(page.purpose_box.setCurrentIndex, i) for i in (1, 2, 0)])
    header = page.table.horizontalHeader()
    for name in sorted(SORT_COLUMNS, key=lambda name: name == "start"):
        sorts = [partial(header.setSortIndicator, SORT_COLUMNS.index(name), order) for order in Qt.SortOrder]
        yield Interaction(f"Sort connections by {name}", sorts)
    yield Interaction("Scroll for more connections", [page.table.scrollToBottom] * 3)
    inspections = [
        _chain_actions(select_row, page.table.row_activated.emit) for select_row in _select_rows(page.table, 5)
    ]
    yield Interaction("Inspect a connection", inspections)


def _iter_finding_interactions(window: MainWindow) -> Iterator[Interaction]:
    page = _get_page(window, FindingsPage)
    yield Interaction("Select a finding", _select_rows(page.table, 3), "Findings")
    yield Interaction("Accept a finding, and undo", [page.verdict_bar.accept_action.trigger, _get_undo_action(window)])
    yield Interaction("Review what was learned", [partial(page.tabs.setCurrentIndex, 1)])


def _get_page[PageType: Page](window: MainWindow, page_type: type[PageType]) -> PageType:
    page = window.findChild(page_type)
    assert page, f"{page_type.name} has not been opened"
    return page


def _get_history_span(window: MainWindow) -> Period:
    assert window.sidebar.history_span, f"the window did not load its source: {window.source.error}"
    return window.sidebar.history_span


def _list_busiest_apps(window: MainWindow) -> list[str]:
    assert window.source.summary, f"the window did not load its source: {window.source.error}"
    return [entry.app for entry in window.source.summary.roster[1 : SELECTED_APP_COUNT + 1]]  # entry 0 is `*`


def _chain_actions(*actions: Action) -> Action:
    return lambda: [action() for action in actions]


def _get_undo_action(window: MainWindow) -> Action:
    return window.source.undo_stack.undo_latest


def _build_search_action(page: ConnectionsPage, text: str) -> Action:
    return partial(page.search_box.setText, text)


def _select_app(page: RosterPage, app: str) -> Action:
    return lambda: page.roster_table.selectRow(page.roster_table.find_row_index(app) or 0)


def _select_rows(table: KeyedTableView[Any], count: int) -> list[Action]:
    """Row 0 is last, because it is selected at first."""
    return [partial(table.selectRow, index) for index in reversed(range(count))]


def _toggle_switch(page: Page, table: KeyedTableView[Any], row_index: int) -> Action:
    return lambda: page.block_columns[table].toggle_row(table.rows[row_index])


def _type_into_dialog(text: str) -> None:
    dialog = QApplication.activeModalWidget()
    assert dialog, "no dialog is open"
    (line_edit,) = dialog.findChildren(QLineEdit)
    line_edit.setText(text)


def _accept_dialog() -> None:
    """Press Enter in the open dialog. A switch opens one only if its rule has side effects."""
    if dialog := QApplication.activeModalWidget():
        QTest.keyClick(dialog, Qt.Key.Key_Return)


def _reject_dialog() -> None:
    if isinstance(dialog := QApplication.activeModalWidget(), QDialog):
        dialog.reject()
