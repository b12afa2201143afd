"""The main window, which displays one data source."""

import pkgutil
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QSize, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QPaintEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QStackedWidget

from netappmine.model.changes import ChangeReport
from netappmine.model.time_periods import Period
from netappmine.model.verdicts import OPEN
from netappmine.presentation.formatting import escape_control_characters
from netappmine.store.file_header import is_database
from ui.background_reader import BackgroundReader
from ui.data_source import DataSource
from ui.dialogs.prompts import show_error
from ui.dialogs.rule_editor import RuleEditor
from ui.monitor_controller import MonitorController
from ui.pages.page import Page
from ui.widgets import icons
from ui.widgets.colors import ColorRole
from ui.widgets.empty_state import EmptyStateView
from ui.widgets.layout import create_column, create_row, wrap_layout
from ui.widgets.result_bar import ResultBar
from ui.widgets.task_bar import TaskBar
from ui.window.empty_states import EmptyStateActions, fill_empty_state
from ui.window.menus import WindowMenus
from ui.window.question_bar import QuestionBar
from ui.window.sidebar import ALL_TIME_LABEL, Sidebar
from ui.window.unseen_changes import UnseenChangeCheck

PAGE_CLASSES = {
    "Now": "ui.pages.now:NowPage",
    "Overview": "ui.pages.overview:OverviewPage",
    "Changes": "ui.pages.changes:ChangesPage",
    "Patterns": "ui.pages.patterns:PatternsPage",
    "Applications": "ui.pages.applications:ApplicationsPage",
    "Connections": "ui.pages.connections:ConnectionsPage",
    "Findings": "ui.pages.findings:FindingsPage",
    "Rules": "ui.pages.rules:RulesPage",
    "Runs": "ui.pages.runs:RunsPage",
}
"""A page is imported when it is first shown. Importing all would add 14% to the import time of the window process."""


class MainWindow(QMainWindow):
    open_requested = Signal(list)
    """Carries the paths to open in another window."""
    quit_requested = Signal()
    closed = Signal()

    def __init__(self, paths: tuple[Path, ...], monitor: MonitorController | None = None) -> None:
        """Display the captures or the database in `paths`, or else the live history of `monitor`."""
        super().__init__()
        self.source = DataSource(paths, monitor, self)
        self.rule_editor = RuleEditor(self.source, self)
        self.page_names = [name for name in PAGE_CLASSES if _is_page_available(name, paths, monitor)]
        self.sidebar = Sidebar(self.page_names, monitor)
        self.empty_state = EmptyStateView()
        self.result_bar = ResultBar()
        self._pages: dict[str, Page] = {}
        self._is_busy = False
        self._has_been_painted = False
        self._stack = QStackedWidget()
        self._stack.addWidget(self.empty_state)
        self._content_layout = create_column((self._stack, 1), self.result_bar, gap=6)
        self.question_bar = QuestionBar(monitor) if monitor else None
        if self.question_bar:
            self._content_layout.insertWidget(0, self.question_bar)
            self.question_bar.answer_requested.connect(self._open_oldest_question)
            self.question_bar.show_questions()
        layout = create_row(self.sidebar, (self._content_layout, 1), gap=12)
        layout.setContentsMargins(10, 10, 12, 12)
        self.setCentralWidget(wrap_layout(layout))
        self.setWindowTitle(
            escape_control_characters(f"{self.source.name} \u2013 NetAppMine" if paths else "NetAppMine")
        )
        self.setAcceptDrops(True)
        self.setMinimumSize(760, 540)
        self.resize(self.screen().availableSize().boundedTo(QSize(1140, 760)))
        self.menus = WindowMenus(self, self.source, self.rule_editor, self.sidebar)
        self._connect_signals()
        self.show_page(self.page_names[0])
        UnseenChangeCheck(self.source).found.connect(self._show_unseen_changes)

    def show_page(self, name: str, subject: object = None) -> None:
        """Switch to the page `name`. A `subject` is passed to its `set_subject`."""
        self.result_bar.hide()
        if name not in self._pages:
            self._pages[name] = self._create_page(name)
        self.page = self._pages[name]
        self.result_bar.set_space_reserved(self.page.has_verdict_bar)
        if subject is not None:
            self.page.set_subject(subject)
        if name == "Changes":
            self.sidebar.show_count(name, 0)
        if name == "Now":
            self.source.auto_refresh = False
        elif not self.source.auto_refresh:
            self.source.resume_auto_refresh()
        self.sidebar.page_list.select_key(name)
        self._update_view()
        if not self.sidebar.page_list.hasFocus():
            self.page.setFocus()

    def paintEvent(self, event: QPaintEvent) -> None:
        """Look up the applications' icons after the first paint, while the query worker is still starting."""
        if not self._has_been_painted:
            self._has_been_painted = True
            QTimer.singleShot(0, self, self._read_desktop_entries)
        super().paintEvent(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if (urls := event.mimeData().urls()) and all(url.isLocalFile() for url in urls):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.open_requested.emit([Path(url.toLocalFile()) for url in event.mimeData().urls()])

    def closeEvent(self, event: QCloseEvent) -> None:
        self.source.close()
        self.closed.emit()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.WindowStateChange:
            self.source.set_suspended(self.isMinimized())

    def _read_desktop_entries(self) -> None:
        from netappmine.system import desktop_integration  # not needed for the first paint

        entry_reader = BackgroundReader(self)
        entry_reader.received.connect(icons.desktop_entries.update)
        entry_reader.start(lambda: [desktop_integration.read_installed_applications()])

    def _create_page(self, name: str) -> Page:
        page_class: type[Page] = pkgutil.resolve_name(PAGE_CLASSES[name])
        page = page_class(self.source, self.rule_editor)
        page.page_requested.connect(self.show_page)
        page.period_selected.connect(self.sidebar.select_period)
        self._stack.addWidget(page)
        return page

    def _connect_signals(self) -> None:
        source = self.source
        source.changed.connect(self._update_view)
        source.review_changed.connect(self._update_review)
        source.ticked.connect(lambda: self.page.on_tick())
        source.action_finished.connect(self.result_bar.show_result)
        source.tasks.started.connect(lambda task: self._content_layout.addWidget(TaskBar(task)))
        source.client.action_failed.connect(lambda message: show_error(self, message))
        source.client.busy_changed.connect(self._set_busy)
        page_list = self.sidebar.page_list
        page_list.current_row_changed.connect(lambda: self.show_page(page_list.get_current_row() or ""))
        self.sidebar.period_changed.connect(self._set_period)
        self.menus.page_requested.connect(self.show_page)
        self.menus.open_requested.connect(self.open_requested)
        self.menus.quit_requested.connect(self.quit_requested)
        if source.monitor:
            source.monitor.changed.connect(self._update_view)

    def _open_oldest_question(self) -> None:
        from ui.dialogs.question import QuestionDialog  # loads the catalog and the owner table

        if self.source.monitor and (questions := self.source.monitor.status.questions):
            QuestionDialog(self, self.source, self.rule_editor, questions[0]).open()

    def _show_unseen_changes(self, report: ChangeReport) -> None:
        """Open the Changes page, or only show the count if the user has already left the first page."""
        if len(self._pages) == 1 and QApplication.activeModalWidget() is None:
            self.show_page("Changes", report)
        elif "Changes" not in self._pages:
            self.sidebar.show_count("Changes", report.unseen_count, ColorRole.NEW)

    def _set_period(self, period: Period, trailing_duration: int) -> None:
        self.source.set_scope(self.source.scope._replace(period=period, trailing_duration=trailing_duration))

    def _set_busy(self, is_busy: bool) -> None:
        self._is_busy = is_busy
        self._update_progress()

    def _update_progress(self) -> None:
        """Show progress in the sidebar. Before there is a summary, the empty state shows it instead."""
        if self._is_busy and self.source.summary:
            self.sidebar.show_progress(self.source.progress.fraction if self.source.progress else 0)
        else:
            self.sidebar.show_progress(None)

    def _update_view(self) -> None:
        """Show and refresh the current page, or the empty state if the page has no data."""
        source = self.source
        self.menus.update_actions(self.page)
        self._update_progress()
        self.sidebar.history_span = source.summary.span if source.summary else None
        is_monitoring = source.monitor is not None and source.monitor.status.state == "watching"
        can_navigate = bool(self.sidebar.history_span) or is_monitoring
        self.sidebar.setVisible(can_navigate)
        works_without_history = can_navigate and not (self.page.needs_history or source.error)
        actions = EmptyStateActions(
            open_file=self.menus.prompt_for_source,
            open_sample=self.menus.open_sample,
            show_all_time=partial(self.sidebar.select_period, ALL_TIME_LABEL),
        )
        if not works_without_history and fill_empty_state(self.empty_state, source, actions):
            self._stack.setCurrentWidget(self.empty_state)
            return
        self._stack.setCurrentWidget(self.page)
        if (works_without_history or not source.progress) and not self.isMinimized():
            self.page.refresh_data()

    def _update_review(self) -> None:
        if self.page.isVisible():
            self.page.refresh_review()
        findings = self.source.review.findings if self.source.review else []
        open_findings = [reviewed.finding for reviewed in findings if reviewed.status == OPEN]
        has_alarm = any(finding.is_alarm for finding in open_findings)
        self.sidebar.show_count("Findings", len(open_findings), ColorRole.ALARM if has_alarm else ColorRole.NEUTRAL)


def _is_page_available(name: str, paths: tuple[Path, ...], monitor: MonitorController | None) -> bool:
    """Now needs the monitor, and a capture has no runs."""
    return monitor is not None or (any(map(is_database, paths)) if name == "Runs" else name != "Now")
