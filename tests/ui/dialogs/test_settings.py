from PySide6.QtWidgets import QMessageBox

from netappmine.daemon.ipc.monitor_protocol import ReloadSettings
from netappmine.store.settings import load_settings
from netappmine.system.desktop_integration import is_autostart_enabled
from ui.dialogs.settings import SettingsDialog


def test_accepting_the_dialog_saves_the_settings_and_reloads_the_monitor(open_window, monitor, save_screenshots):
    monitor.set_state("watching")
    dialog = SettingsDialog(open_window(monitor=monitor), monitor)
    dialog.keep_days_box.setValue(30)
    dialog.learning_days_box.setValue(9)
    dialog.autostart_box.setChecked(True)
    dialog.notifications_box.setChecked(False)
    dialog.all_interfaces_box.setChecked(False)
    save_screenshots(dialog, "settings")
    dialog.accept()
    settings = load_settings()
    assert (settings.keep_days, settings.learning, settings.notifications) == (30, "9d", False)
    assert settings.interfaces
    assert is_autostart_enabled()
    assert monitor.requests == [ReloadSettings()]


def test_alarm_command_is_saved_as_an_argument_list_and_an_open_quote_is_rejected(open_window, monitor):
    window = open_window(monitor=monitor)
    dialog = SettingsDialog(window, monitor)
    dialog.alarm_command_field.setText("notify --title 'Net alarm")
    dialog.accept()
    assert "no closing quotation" in dialog.findChild(QMessageBox).text()
    assert load_settings().alarm_command == ()

    dialog.alarm_command_field.setText("""notify --title "Ann's PC" #ops $HOME""")
    dialog.alarm_journal_box.setChecked(True)
    dialog.accept()
    SettingsDialog(window, monitor).accept()
    settings = load_settings()
    assert settings.alarm_command == ("notify", "--title", "Ann's PC", "#ops", "$HOME")
    assert settings.alarm_journal
