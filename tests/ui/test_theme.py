import pytest
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QApplication

from netappmine.store.paths import get_settings_path
from netappmine.store.settings import Settings, load_settings, save_settings
from tests.ui.helpers import wait_for_ui
from ui.dialogs.settings import SettingsDialog
from ui.theme import THEME_COLORS, ThemeWatcher, apply_theme, create_palette
from ui.tray.tray_icon import TrayIcon
from ui.widgets import colors


def get_window_color(widget=QApplication):
    return widget.palette().color(QPalette.ColorRole.Window).name()


@pytest.fixture
def start_watcher(qapp):
    watchers = []
    yield lambda: watchers.append(ThemeWatcher(qapp))
    for watcher in watchers:
        watcher.blockSignals(True)
        watcher.deleteLater()
    apply_theme("system")


def test_theme_follows_the_settings_file_in_the_tray_menu_and_the_window(start_watcher, open_window, monitor):
    system_color = get_window_color()
    start_watcher()
    menu = TrayIcon(monitor, parent=monitor).contextMenu()
    window = open_window(monitor=monitor)
    for theme in ("dark", "light", "system", "dark"):
        expected_color = system_color if theme == "system" else THEME_COLORS[theme].window
        save_settings(Settings(theme=theme))
        wait_for_ui(lambda color=expected_color: get_window_color(menu) == get_window_color(window) == color)
    get_settings_path().write_text('theme = "light"')
    wait_for_ui(lambda: get_window_color(window) == THEME_COLORS["light"].window)


def test_stored_theme_applies_at_start(start_watcher):
    save_settings(Settings(theme="dark"))
    start_watcher()
    assert get_window_color() == THEME_COLORS["dark"].window


def test_dialog_previews_a_theme_until_canceled_and_stores_it_when_accepted(start_watcher, open_window, monitor):
    system_color = get_window_color()
    window = open_window(monitor=monitor)
    dialog = SettingsDialog(window, monitor)
    dialog.theme_box.setCurrentText("Dark")
    assert get_window_color() == THEME_COLORS["dark"].window
    dialog.reject()
    assert get_window_color() == system_color
    dialog = SettingsDialog(window, monitor)
    dialog.theme_box.setCurrentText("Dark")
    dialog.accept()
    assert load_settings().theme == "dark"


@pytest.mark.parametrize("theme", THEME_COLORS)
def test_text_of_each_theme_is_readable(qapp, theme):
    palette = create_palette(theme)
    for text_role, background_role in (
        ("WindowText", "Window"),
        ("ButtonText", "Button"),
        ("PlaceholderText", "Base"),
        ("Link", "Base"),
        ("HighlightedText", "Highlight"),
    ):
        pair = (palette.color(QPalette.ColorRole[role]) for role in (text_role, background_role))
        assert colors.compute_contrast_ratio(*pair) >= colors.TEXT_CONTRAST, text_role
