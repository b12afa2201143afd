"""The menu bar of the main window, and the handlers of its actions."""

import os
import textwrap
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QUrl, Signal
from PySide6.QtGui import QAction, QDesktopServices
from PySide6.QtWidgets import QMainWindow, QMenu, QMessageBox

from netappmine.engine.interface import ExportInterface
from netappmine.model.errors import UserError
from netappmine.resources import get_sample_capture_path
from ui.data_source import DataSource
from ui.dialogs.prompts import prompt_for_files, prompt_for_save_path, show_error
from ui.dialogs.rule_editor import RuleEditor
from ui.pages.page import Page
from ui.widgets.controls import Callback, create_action
from ui.widgets.labels import escape_menu_text
from ui.widgets.result_bar import ActionResult
from ui.window.sidebar import CUSTOM_PERIOD_LABEL, PERIOD_DURATIONS, Sidebar

MAX_UNDO_LABEL_LENGTH = 70


class WindowMenus(QObject):
    open_requested = Signal(list)
    """Carries the paths to open in another window."""
    page_requested = Signal(str)
    quit_requested = Signal()

    def __init__(self, window: QMainWindow, source: DataSource, rule_editor: RuleEditor, sidebar: Sidebar) -> None:
        """Fill the menu bar of `window`. Call `update_actions` before the window is shown."""
        super().__init__(window)
        self._window = window
        self._source = source
        self._monitor = source.monitor
        self._rule_editor = rule_editor
        menu_bar = window.menuBar()
        self._fill_file_menu(menu_bar.addMenu("&File"))
        self._fill_edit_menu(menu_bar.addMenu("&Edit"))
        self._fill_view_menu(menu_bar.addMenu("&View"), sidebar)
        self._page_menu = menu_bar.addMenu("")
        self._fill_help_menu(menu_bar.addMenu("&Help"))
        source.undo_stack.changed.connect(self._update_undo_action)

    def update_actions(self, page: Page) -> None:
        """List the actions of the current `page`, and enable or relabel the others for the current state."""
        self._page = page
        if self._page_menu.actions() != page.actions():
            for action in self._page_menu.actions():
                self._page_menu.removeAction(action)
            self._page_menu.addActions(page.actions())
            self._page_menu.setTitle(page.name)
        self._page_menu.menuAction().setVisible(bool(page.actions()))
        has_data = bool(self._source.summary)
        self._report_action.setEnabled(has_data)
        self._update_undo_action()
        for action in (self._toggle_action, self._block_action, self._lock_action):
            action.setEnabled(has_data and self._source.can_block)
        if self._monitor:
            self._monitor_action.setText(self._monitor.toggle_label)
            self._record_action.setText(
                "Stop recording" if self._monitor.status.recording_path else "Record to a file…"
            )
            self._record_action.setEnabled(self._monitor.is_running)

    def prompt_for_source(self) -> None:
        name_filter = "Captures and databases (*.pcap* *.cap *.gz *.db)"
        prompt_for_files(self._window, "Open captures or a database", name_filter, self.open_requested.emit)

    def open_sample(self) -> None:
        self.open_requested.emit([get_sample_capture_path()])

    def save_report(self, path: Path) -> None:
        open_report = partial(QDesktopServices.openUrl, QUrl.fromLocalFile(path))
        result = ActionResult(f"Saved the report as {path}", open_report, "Open")
        source = self._source
        source.start_export("Saving the report").run_action(
            lambda _: source.report_result(result), ExportInterface.save_report, source.scope, os.fsencode(path)
        )

    def _add_action(self, menu: QMenu, text: str, on_trigger: Callback, *shortcuts: str) -> QAction:
        action = create_action(self._window, text, on_trigger, *shortcuts)
        menu.addAction(action)
        return action

    def _fill_file_menu(self, menu: QMenu) -> None:
        self._add_action(menu, "&Open captures or a database…", self.prompt_for_source, "Ctrl+O")
        self._add_action(menu, "Explore a sample", self.open_sample)
        self._report_action = self._add_action(menu, "Save a re&port…", self._prompt_for_report_path)
        menu.addSeparator()
        if self._monitor:
            self._monitor_action = self._add_action(menu, "", self._monitor.toggle_monitoring, "Ctrl+P")
            self._record_action = self._add_action(menu, "", self._toggle_recording, "Ctrl+R")
        self._add_action(menu, "&Settings…", self._open_settings, "Ctrl+,")
        menu.addSeparator()
        self._add_action(menu, "&Close", self._window.close, "Ctrl+W")
        self._add_action(menu, "&Quit", self.quit_requested.emit, "Ctrl+Q")

    def _fill_edit_menu(self, menu: QMenu) -> None:
        self._undo_action = self._add_action(menu, "&Undo", self._source.undo_stack.undo_latest, "Ctrl+Z")
        self._toggle_action = self._add_action(
            menu, "Block or unblock the &row", lambda: self._page.toggle_current_row(), "Ctrl+K"
        )
        self._block_action = self._add_action(menu, "&Block…", lambda: self._page.block_current_row(), "Ctrl+B")
        self._lock_action = self._add_action(menu, "&Lock the application…", self._lock_current_app, "Ctrl+L")

    def _fill_view_menu(self, menu: QMenu, sidebar: Sidebar) -> None:
        for digit, page_name in enumerate(sidebar.page_list.rows, 1):
            self._add_action(menu, page_name, partial(self.page_requested.emit, page_name), f"Ctrl+{digit}")
        menu.addSeparator()
        for period_name in (*PERIOD_DURATIONS, CUSTOM_PERIOD_LABEL):
            self._add_action(menu, period_name, partial(sidebar.select_period, period_name))
        self._add_action(menu, "Back to the period before", sidebar.restore_previous_period, "Alt+Left")

    def _fill_help_menu(self, menu: QMenu) -> None:
        self._add_action(menu, "&Manual", self._open_manual, "F1")
        self._add_action(menu, "&About NetAppMine", self._show_about_dialog)

    def _prompt_for_report_path(self) -> None:
        prompt_for_save_path(self._window, "Save a report", "report", {"Web page": "html"}, self.save_report)

    def _update_undo_action(self) -> None:
        result = self._source.undo_stack.latest_result
        label = (
            textwrap.shorten(result.text.removesuffix("."), MAX_UNDO_LABEL_LENGTH, placeholder="…") if result else ""
        )
        self._undo_action.setText(f"&Undo “{escape_menu_text(label)}”" if result else "&Undo")
        self._undo_action.setEnabled(bool(result and self._source.summary))

    def _lock_current_app(self) -> None:
        if apps := self._page.get_current_target().apps:
            self._rule_editor.open_lock_dialog(apps[0])
        else:
            show_error(self._window, "first choose a row that names an application")

    def _open_manual(self) -> None:
        from ui.dialogs.manual import ManualDialog  # not needed for the first paint

        ManualDialog(self._window).show()

    def _open_settings(self) -> None:
        from ui.dialogs.settings import SettingsDialog  # not needed for the first paint

        try:
            SettingsDialog(self._window, self._monitor).open()
        except UserError as error:
            show_error(self._window, str(error))

    def _toggle_recording(self) -> None:
        assert self._monitor
        if self._monitor.status.recording_path:
            self._monitor.set_recording_path(None)
        else:
            prompt_for_save_path(
                self._window, "Record to a file", "recording", {"pcapng": "pcapng"}, self._monitor.set_recording_path
            )

    def _show_about_dialog(self) -> None:
        from importlib.metadata import version  # would add 3% to the import time of the window process

        QMessageBox.about(
            self._window,
            "About NetAppMine",
            f"NetAppMine {version('netappmine')} learns what your programs habitually do on the network.\n\n"
            "It is free software, under the GPL, version 2 or later.",
        )
