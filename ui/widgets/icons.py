"""The product's symbols and logo, rendered from SVG paths, and the icons of applications."""

import zlib
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QFont, QGuiApplication, QIcon, QPainter, QPixmap

from netappmine.model.applications import ALL_APPS
from ui.widgets import colors
from ui.widgets.colors import ColorRole

if TYPE_CHECKING:
    from netappmine.attribution.desktop_entries import DesktopEntry

_CIRCLE_PATH = "M12 3a9 9 0 1 0 0 18a9 9 0 1 0 0-18"
SYMBOL_PATHS = {
    "now": "M2 12h4l3-8l6 16l3-8h4",
    "rules": "M12 3l8 3v6c0 4.5-3.5 7.5-8 9c-4.5-1.5-8-4.5-8-9V6z",
    "runs": "M3 5h18v14H3zM7 10l3 2.5l-3 2.5M12.5 15H17",
    "blocked": _CIRCLE_PATH + "M5.7 5.7l12.6 12.6",
    "locked": "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
    "tracker": "M2 12c5-8 15-8 20 0c-5 8-15 8-20 0M12 9.5a2.5 2.5 0 1 0 0 5a2.5 2.5 0 1 0 0-5",
    "overview": "M4 20V13M9.3 20V5M14.6 20V10M20 20V15",
    "changes": "M12 3v11M6.5 8.5h11M6.5 20h11",
    "patterns": "M3 5h3c7 0 5 7 12 7h3M3 12h15M3 19h3c7 0 5-7 12-7",
    "applications": "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
    "connections": "M4 8h16l-4-4M20 16H4l4 4",
    "close": "M6 6l12 12M18 6L6 18",
    "collapsed": "M10 8l4 4l-4 4",
    "expanded": "M8 10l4 4l4-4",
    "watching": _CIRCLE_PATH + "M8 12.5l3 3l5-6.5",
    "live": _CIRCLE_PATH + "M12 10.5a1.5 1.5 0 1 0 0 3a1.5 1.5 0 1 0 0-3",
    "starting": _CIRCLE_PATH + "M12 7v5l3 2",
    "paused": _CIRCLE_PATH + "M10 9v6M14 9v6",
    "off": _CIRCLE_PATH + "M8 12h8",
    "trouble": "M12 4L2.5 20h19zM12 10v4.5M12 17.3v.1",
    "unknown": _CIRCLE_PATH + "M9.5 9.5a2.5 2.5 0 1 1 3.5 2.3c-.7.4-1 1-1 1.7M12 16.8v.1",
    "findings": "M4 13l2.5-8h11l2.5 8v6H4zM4 13h5l1 2.5h4l1-2.5h5",
    "open": "M12 8a4 4 0 1 0 0 8a4 4 0 1 0 0-8",
    "accepted": "M5 13l4.5 4.5L19 7",
    "flagged": "M6 21V4h12l-3 4.5l3 4.5H6",
    "low": _CIRCLE_PATH + "M12 11v5M12 7.8v.1",
    "medium": _CIRCLE_PATH + "M12 7.5v5.5M12 16.3v.1",
    "high": "M8.3 3h7.4L21 8.3v7.4L15.7 21H8.3L3 15.7V8.3zM12 7.5v5.5M12 16.3v.1",
    "empty": "M3.5 5h17v14h-17zM3.5 9.5h17M7 13h6M7 16h3",
    "search": "M10.5 4a6.5 6.5 0 1 0 0 13a6.5 6.5 0 1 0 0-13M15.5 15.5L20 20",
}
"""SVG path data on a 24 x 24 grid, by symbol name."""
_LOGO_STYLES = {
    "watching": ("#2f7fc4", SYMBOL_PATHS["patterns"]),
    "paused": ("#6b7480", "M8.5 5v14M15.5 5v14"),
    "off": ("#6b7480", SYMBOL_PATHS["patterns"]),
    "starting": ("#6b7480", SYMBOL_PATHS["patterns"]),
    "trouble": ("#a86f00", "M12 4v10M12 19.5v.1"),
}
"""The logo's background color and path data, by monitor state."""
_SYMBOL_ROLES = {
    **dict.fromkeys(("high", "medium", "flagged"), ColorRole.ALARM),
    **dict.fromkeys(("accepted", "watching", "live"), ColorRole.OK),
    "trouble": ColorRole.WARNING,
    "tracker": ColorRole.TRACKING,
    "blocked": ColorRole.BLOCKED,
}
"""Other symbols use the muted text color and a thinner stroke."""
SEVERITY_SYMBOLS = ("low", "medium", "high")
_BADGE_SVG = '<circle cx="22" cy="2" r="7" fill="#e5383b" stroke="#fff" stroke-width="2"/>'
_HUE_COUNT = 12

desktop_entries: dict[str, DesktopEntry] = {}
"""The installed desktop entries, by application name. `DataSource` fills it in the background."""


def get_symbol_icon(name: str) -> QIcon:
    """Return the symbol `name` of `SYMBOL_PATHS`, colored for the current palette."""
    palette = QGuiApplication.palette()
    if role := _SYMBOL_ROLES.get(name):
        return render_symbol(name, colors.get_role_color(palette, role))
    return render_symbol(name, colors.get_muted_text_color(palette), stroke_width=1.8)


def render_symbol(name: str, color: QColor, stroke_width: float = 2.2) -> QIcon:
    return _render_svg(_build_svg(color.name(), SYMBOL_PATHS[name], stroke_width))


def get_severity_icon(severity: int) -> QIcon:
    return get_symbol_icon(SEVERITY_SYMBOLS[severity])


def build_logo_svg(state: str = "watching") -> str:
    background_color, path_data = _LOGO_STYLES[state]
    return _build_svg("#fff", path_data, 2.8, background_color)


def get_logo_icon(state: str = "watching", has_badge: bool = False) -> QIcon:
    svg = build_logo_svg(state)
    return _render_svg(svg.replace("</svg>", f"{_BADGE_SVG}</svg>") if has_badge else svg)


def get_app_icon(app: str) -> QIcon:
    """Return the theme icon of `app`, or else its initial on a color that is derived from its name."""
    if app == ALL_APPS:
        return get_symbol_icon("applications")
    if app.startswith("("):  # a placeholder, such as "(unknown)"
        return get_symbol_icon("unknown")
    if app in desktop_entries and (icon := _load_theme_icon(desktop_entries[app].icon)):
        return icon
    initial = next((character for character in app if character.isalnum()), "?").upper()
    return _render_initial(initial, zlib.crc32(app.encode()) % _HUE_COUNT)


def _build_svg(color: str, path_data: str, stroke_width: float, background_color: str = "") -> str:
    view_box = "0 0 24 24"
    background = ""
    if background_color:
        view_box = "-6 -6 36 36"
        background = f'<rect x="-5" y="-5" width="34" height="34" rx="8" fill="{background_color}"/>'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="128" height="128" viewBox="{view_box}">'
        f'{background}<path d="{path_data}" fill="none" stroke="{color}" stroke-width="{stroke_width}"'
        ' stroke-linecap="round" stroke-linejoin="round"/></svg>'
    )


@lru_cache(maxsize=100)
def _render_svg(svg: str) -> QIcon:
    pixmap = QPixmap()
    pixmap.loadFromData(svg.encode())
    return QIcon(pixmap)


@cache
def _load_theme_icon(name: str) -> QIcon | None:
    return QIcon.fromTheme(name) if name and QIcon.hasThemeIcon(name) else None


@lru_cache(maxsize=200)
def _render_initial(initial: str, hue_index: int) -> QIcon:
    pixmap = QPixmap(80, 80)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colors.get_avatar_color(hue_index * 360 // _HUE_COUNT))
        painter.drawRoundedRect(2, 2, 76, 76, 18, 18)
        font = QFont()
        font.setPixelSize(48)
        font.setBold(True)
        painter.setFont(font)
        painter.setPen(Qt.GlobalColor.white)
        painter.drawText(QRect(0, 0, 80, 78), Qt.AlignmentFlag.AlignCenter, initial)
    return QIcon(pixmap)
