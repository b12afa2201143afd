"""The settings dialog."""

import copy
import getpass
import shlex
import sys

from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QSpinBox, QWidget

from netappmine.concepts.time_units import DAY
from netappmine.store.settings import THEMES, list_interface_names, load_settings, save_settings
from netappmine.system import desktop_integration, permissions, service_state
from netappmine.system.journal import is_journal_available
from ui.dialogs.prompts import FormDialog, show_error
from ui.messages import InstallService
from ui.monitor_controller import MonitorController
from ui.theme import apply_theme
from ui.widgets.check_list import CheckList
from ui.widgets.labels import ElidedLabel
from ui.widgets.layout import create_column

MAX_SPIN_BOX_VALUE = 9_999_999


class SettingsDialog(FormDialog):
    def __init__(self, parent: QWidget, monitor: MonitorController | None) -> None:
        """Raise `UserError` if the settings file cannot be read."""
        settings = load_settings()  # first, so that a failure leaves no child widget in `parent`
        super().__init__(parent, "NetAppMine settings")
        self._settings = settings
        self._monitor = monitor
        self._initial_learning_days = max(1, round(settings.learning_duration / DAY))
        self._was_always_running = service_state.is_installed() and service_state.is_lingering_enabled(
            getpass.getuser()
        )

        interfaces = sorted({*list_interface_names(), *settings.interfaces})
        self.all_interfaces_box = QCheckBox("All interfaces, present and future")
        self.interface_list = CheckList("Interfaces")
        self.interface_list.add_values(interfaces, checked_values=settings.interfaces or interfaces)
        self.interface_list.setMaximumHeight(6 * self.fontMetrics().height())
        self.all_interfaces_box.toggled.connect(self.interface_list.setDisabled)
        self.all_interfaces_box.setChecked(not settings.interfaces)
        self.keep_days_box = QSpinBox(
            minimum=1, maximum=MAX_SPIN_BOX_VALUE, value=settings.keep_days, suffix=" days of use"
        )
        self.max_size_box = QSpinBox(minimum=1, maximum=MAX_SPIN_BOX_VALUE, value=settings.max_megabytes, suffix=" MB")
        self.max_size_box.setAccessibleName("The most that the history may take")
        self.learning_days_box = QSpinBox(minimum=1, maximum=365, value=self._initial_learning_days, suffix=" days")
        self.update_lists_box = _create_check_box("Download newer ones daily", settings.update_lists)
        self.autostart_box = _create_check_box("Start at login", desktop_integration.is_autostart_enabled())
        self.notifications_box = _create_check_box("Show notifications", settings.notifications)
        self.always_run_box = _create_check_box("Before login and after logout too", self._was_always_running)
        self.alarm_command_field = QLineEdit(shlex.join(settings.alarm_command), placeholderText="No command")
        self.alarm_command_field.setAccessibleName("Command to run for each alarm")
        self.alarm_journal_box = _create_check_box("Write it to the systemd journal", settings.alarm_journal)
        self.theme_box = QComboBox()
        self.theme_box.addItems([theme.capitalize() for theme in THEMES])
        self.theme_box.setCurrentIndex(THEMES.index(settings.theme))
        self.theme_box.currentIndexChanged.connect(lambda index: apply_theme(THEMES[index]))
        self.rejected.connect(lambda: self.theme_box.setCurrentIndex(THEMES.index(settings.theme)))

        interface_column = create_column(self.all_interfaces_box, self.interface_list, self.always_run_box, gap=4)
        self.form_layout.addRow("Watch", interface_column)
        self.always_run_box.setVisible(bool(monitor) and permissions.can_install_service())
        self.add_field("Learn what is normal for", self.learning_days_box)
        self.add_field("Keep history for", self.keep_days_box)
        size_note = ElidedLabel("Beyond this, the busiest programs lose their oldest.", muted=True)
        self.form_layout.addRow("And at most", create_column(self.max_size_box, size_note, gap=4))
        self.form_layout.addRow("Lists", self.update_lists_box)
        self.form_layout.addRow("Desktop", create_column(self.autostart_box, self.notifications_box, gap=4))
        command_note = ElidedLabel("Runs without a shell. Its input is the alarm as JSON.", muted=True)
        alarm_column = create_column(self.alarm_command_field, command_note, self.alarm_journal_box, gap=4)
        self.form_layout.addRow("For each alarm", alarm_column)
        self.alarm_journal_box.setVisible(settings.alarm_journal or is_journal_available())
        self.add_field("Theme", self.theme_box)

    def accept(self) -> None:
        """Save and apply the settings. After an error, the dialog stays open."""
        checked_interfaces = self.interface_list.get_checked_values()
        if not (checked_interfaces or self.all_interfaces_box.isChecked()):
            show_error(self, "choose at least one interface to watch")
            return
        try:
            alarm_command = _split_command(self.alarm_command_field.text())
        except ValueError as error:
            show_error(self, f"the alarm command is invalid: {str(error).lower()}")
            return
        settings = copy.replace(
            self._settings,
            alarm_command=alarm_command,
            alarm_journal=self.alarm_journal_box.isChecked(),
            interfaces=() if self.all_interfaces_box.isChecked() else checked_interfaces,
            keep_days=self.keep_days_box.value(),
            max_megabytes=self.max_size_box.value(),
            notifications=self.notifications_box.isChecked(),
            update_lists=self.update_lists_box.isChecked(),
            theme=THEMES[self.theme_box.currentIndex()],
        )
        # An unchanged learning period is not rewritten, because the file may give it in a unit smaller than days.
        if self.learning_days_box.value() != self._initial_learning_days:
            settings = copy.replace(settings, learning=f"{self.learning_days_box.value()}d")
        try:
            save_settings(settings)
            desktop_integration.set_autostart(self.autostart_box.isChecked())
        except OSError as error:
            show_error(self, f"cannot save the settings: {error}")
            return
        if self._monitor:
            self._monitor.reload_settings()
            if self.always_run_box.isChecked() != self._was_always_running:
                self._monitor.requested.emit(InstallService(always=self.always_run_box.isChecked()))
        super().accept()


def _split_command(text: str) -> tuple[str, ...]:
    """Split `text` by a shell's rules for quotes. Raise `ValueError` if a quote is not closed."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if sys.platform == "win32":  # a backslash separates the components of a path
        lexer.escape = ""
    return tuple(lexer)


def _create_check_box(text: str, is_checked: bool) -> QCheckBox:
    check_box = QCheckBox(text)
    check_box.setChecked(is_checked)
    return check_box
