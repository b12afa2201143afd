"""Every color of the window: shades of the system palette, and a fixed hue for each `ColorRole`.

Graphics reach a WCAG 2 contrast ratio of 3:1 and text 4.5:1 against the window, a card and a selected row.
"""

from enum import Enum, auto
from functools import lru_cache

from PySide6.QtGui import QColor, QPalette

GRAPHIC_CONTRAST = 3
TEXT_CONTRAST = 4.5
LABEL_CONTRAST = 5.5
"""For the small text of a pill, against its own background."""
STRONG_CONTRAST = 7
ROLE_TINT = 0.17
SELECTED_TINT = 0.22
HOVERED_TINT = 0.1
BORDER_OPACITY = 0.14
SHADE_COUNT = 50
"""Number of steps from a color to black or white that are tried to reach a contrast ratio."""
DARK_LUMINANCE = 0.18
"""Below this relative luminance, a background contrasts more with white than with black."""


class ColorRole(Enum):
    """What a color means. A color only repeats what a word, a symbol or a position says."""

    NEUTRAL = auto()
    """No judgment: a note, a country, a maintenance purpose."""
    OK = auto()
    """Healthy or accepted."""
    WARNING = auto()
    """Worth a look, but no alarm: a monitor problem, an unexplained routine, a service that is open to abuse."""
    ALARM = auto()
    """An alarm, a listed threat, or something that the user flagged."""
    BLOCKED = auto()
    """Stopped by a rule."""
    NEW = auto()
    """Seen for the first time."""
    FUNCTION = auto()
    """A purpose that is the application's own job."""
    TRACKING = auto()
    """Telemetry or advertising."""
    RECEIVED = auto()
    SENT = auto()


_ROLE_COLORS = {
    ColorRole.OK: "#2ea043",
    ColorRole.WARNING: "#e0a000",
    ColorRole.ALARM: "#e5383b",
    ColorRole.NEW: "#00a2c7",
    ColorRole.FUNCTION: "#6366e8",
    ColorRole.TRACKING: "#bd4bc9",
    ColorRole.RECEIVED: "#3b8eea",
    ColorRole.SENT: "#14b8a6",
}
"""The hues do not follow the desktop's highlight color, which may itself be red or orange."""
_ROLE_TEXT_OPACITIES = {ColorRole.NEUTRAL: 0.6, ColorRole.BLOCKED: 0.8}
_ROLE_MIN_CONTRASTS = {ColorRole.SENT: 5.3}
"""Sent and received bytes share a chart, so they differ in lightness too, for any kind of color blindness."""


def get_text_color(palette: QPalette, opacity: float = 1) -> QColor:
    """Return the text color over the base color. An `opacity` below 1 is for decoration, and ensures no contrast."""
    return blend_colors(palette.color(QPalette.ColorRole.Text), palette.color(QPalette.ColorRole.Base), opacity)


def get_border_color(palette: QPalette) -> QColor:
    return get_text_color(palette, BORDER_OPACITY)


def get_tint_color(palette: QPalette, opacity: float) -> QColor:
    """Return a background color: the highlight color at `opacity` over the base color."""
    return blend_colors(_get_highlight_color(palette), palette.color(QPalette.ColorRole.Base), opacity)


def get_muted_text_color(palette: QPalette) -> QColor:
    return _ensure_contrast(get_text_color(palette, 0.65), palette, TEXT_CONTRAST)


def get_muted_graphic_color(palette: QPalette) -> QColor:
    return _ensure_contrast(get_text_color(palette, 0.3), palette, GRAPHIC_CONTRAST)


def get_accent_color(palette: QPalette, min_contrast: float = GRAPHIC_CONTRAST) -> QColor:
    return _ensure_contrast(_get_highlight_color(palette), palette, min_contrast)


def get_role_color(palette: QPalette, role: ColorRole, min_contrast: float = GRAPHIC_CONTRAST) -> QColor:
    """Return the color of `role` for graphics. For text, pass `TEXT_CONTRAST` as `min_contrast`."""
    min_contrast = max(min_contrast, _ROLE_MIN_CONTRASTS.get(role, 0))
    return _ensure_contrast(_get_unadjusted_color(palette, role), palette, min_contrast)


def get_role_tint(palette: QPalette, role: ColorRole, opacity: float = ROLE_TINT) -> QColor:
    """Return a background color: the color of `role` at `opacity` over the base color."""
    return blend_colors(_get_unadjusted_color(palette, role), palette.color(QPalette.ColorRole.Base), opacity)


def get_role_color_pair(palette: QPalette, role: ColorRole, filled: bool = False) -> tuple[QColor, QColor]:
    """Return (text color, background color) of a label in `role`. The background is a tint unless `filled`."""
    if filled:
        return palette.color(QPalette.ColorRole.Base), get_role_color(palette, role, TEXT_CONTRAST)
    tint = get_role_tint(palette, role)
    return _find_contrasting_shade(_get_unadjusted_color(palette, role).rgb(), (tint.rgb(),), LABEL_CONTRAST), tint


def get_avatar_color(hue: int) -> QColor:
    """Return the background of an application's white initial. It tells applications apart, and has no role."""
    return _find_contrasting_shade(QColor.fromHsv(hue, 135, 205).rgb(), (QColor("white").rgb(),), TEXT_CONTRAST)


def get_background_colors(palette: QPalette) -> list[QColor]:
    """Return the backgrounds of a card, the window and a selected row."""
    return [
        palette.color(QPalette.ColorRole.Base),
        palette.color(QPalette.ColorRole.Window),
        get_tint_color(palette, SELECTED_TINT),
    ]


def blend_colors(foreground: QColor, background: QColor, opacity: float) -> QColor:
    channel_pairs = zip(_get_channels(foreground), _get_channels(background), strict=True)
    red, green, blue = (opacity * front + (1 - opacity) * back for front, back in channel_pairs)
    return QColor(round(255 * red), round(255 * green), round(255 * blue))


def compute_contrast_ratio(first: QColor, second: QColor) -> float:
    """Return the WCAG 2 contrast ratio, from 1 to 21."""
    darker, lighter = sorted((_compute_luminance(first), _compute_luminance(second)))
    return (lighter + 0.05) / (darker + 0.05)


def _get_highlight_color(palette: QPalette) -> QColor:
    return palette.color(QPalette.ColorGroup.Active, QPalette.ColorRole.Highlight)


def _get_unadjusted_color(palette: QPalette, role: ColorRole) -> QColor:
    if role in _ROLE_TEXT_OPACITIES:
        return get_text_color(palette, _ROLE_TEXT_OPACITIES[role])
    return QColor(_ROLE_COLORS[role])


def _ensure_contrast(color: QColor, palette: QPalette, min_contrast: float) -> QColor:
    background_rgbs = tuple(background.rgb() for background in get_background_colors(palette))
    return _find_contrasting_shade(color.rgb(), background_rgbs, min_contrast)


@lru_cache(maxsize=256)
def _find_contrasting_shade(rgb: int, background_rgbs: tuple[int, ...], min_contrast: float) -> QColor:
    """Lighten or darken `rgb` by the smallest amount that reaches `min_contrast` against every background."""
    backgrounds = [QColor(background_rgb) for background_rgb in background_rgbs]
    extreme = QColor("white" if _compute_luminance(backgrounds[0]) < DARK_LUMINANCE else "black")
    for step in range(SHADE_COUNT):
        shade = blend_colors(extreme, QColor(rgb), step / SHADE_COUNT)
        if all(compute_contrast_ratio(shade, background) >= min_contrast for background in backgrounds):
            return shade
    return extreme


def _get_channels(color: QColor) -> tuple[float, float, float]:
    return color.redF(), color.greenF(), color.blueF()


def _compute_luminance(color: QColor) -> float:
    """Return the relative luminance of an sRGB color, as WCAG 2 defines it."""
    red, green, blue = (
        channel / 12.92 if channel <= 0.04045 else ((channel + 0.055) / 1.055) ** 2.4
        for channel in _get_channels(color)
    )
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)
