"""Apply the `theme` setting to this process: its windows, dialogs, menus and tooltips."""

from contextlib import suppress
from typing import NamedTuple

from PySide6.QtCore import QFileSystemWatcher, QObject, Qt
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication, QToolTip

from netappmine.model.errors import UserError
from netappmine.store.paths import get_settings_path
from netappmine.store.settings import Theme, load_settings
from ui.widgets.colors import blend_colors

Role = QPalette.ColorRole
DISABLED_TEXT_OPACITY = 0.45
PLACEHOLDER_OPACITY = 0.62


class ThemeColors(NamedTuple):
    scheme: Qt.ColorScheme
    window: str
    base: str
    button: str
    text: str
    highlight: str
    link: str


THEME_COLORS: dict[Theme, ThemeColors] = {
    "light": ThemeColors(Qt.ColorScheme.Light, "#f2f3f5", "#ffffff", "#fbfbfc", "#1b1e23", "#2470cf", "#1a5fb4"),
    "dark": ThemeColors(Qt.ColorScheme.Dark, "#17191d", "#22252a", "#31353c", "#e9ebee", "#2f74d0", "#78aeed"),
}


def create_palette(theme: Theme) -> QPalette:
    """Return the palette of `theme`. That of `system` sets no color, so Qt takes all from the desktop."""
    if theme == "system":
        return QPalette()
    theme_colors = THEME_COLORS[theme]
    text = QColor(theme_colors.text)
    base = QColor(theme_colors.base)
    derived_palette = QPalette(QColor(theme_colors.button), QColor(theme_colors.window))
    colors_by_role = {
        **{role: derived_palette.color(role) for role in Role if role not in (Role.NoRole, Role.NColorRoles)},
        **dict.fromkeys((Role.Text, Role.WindowText, Role.ButtonText, Role.ToolTipText), text),
        **dict.fromkeys((Role.Base, Role.ToolTipBase), base),
        **dict.fromkeys((Role.Highlight, Role.Accent), QColor(theme_colors.highlight)),
        **dict.fromkeys((Role.Link, Role.LinkVisited), QColor(theme_colors.link)),
        Role.AlternateBase: QColor(theme_colors.window),
        Role.HighlightedText: QColor("white"),
        Role.PlaceholderText: blend_colors(text, base, PLACEHOLDER_OPACITY),
    }
    palette = QPalette()
    for role, color in colors_by_role.items():
        palette.setColor(role, color)
    for role in (Role.Text, Role.WindowText, Role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, role, blend_colors(text, base, DISABLED_TEXT_OPACITY))
    return palette


def apply_theme(theme: Theme) -> None:
    """The color scheme reaches title bars and native dialogs. Plain X11 ignores it, so the palette is set too."""
    scheme = Qt.ColorScheme.Unknown if theme == "system" else THEME_COLORS[theme].scheme
    QApplication.styleHints().setColorScheme(scheme)
    QApplication.setPalette(create_palette(theme))
    QToolTip.setPalette(QApplication.palette())


class ThemeWatcher(QFileSystemWatcher):
    """Applies the stored theme, and again whenever any process changes it."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._theme: Theme = "system"
        self.fileChanged.connect(self._reload_theme)
        self.directoryChanged.connect(self._reload_theme)
        self._reload_theme()

    def _reload_theme(self) -> None:
        self._watch_settings_path()
        with suppress(UserError):  # the settings dialog and the monitor report an invalid file
            theme = load_settings().theme
            if theme != self._theme:
                self._theme = theme
                apply_theme(theme)

    def _watch_settings_path(self) -> None:
        """Watch the file or, until it exists, its nearest ancestor. Replacing a file ends its watch."""
        settings_path = get_settings_path()
        path = next(path for path in (settings_path, *settings_path.parents) if path.exists())
        if watched_paths := self.files() + self.directories():
            self.removePaths(watched_paths)
        self.addPath(str(path))
