"""Paint the content of a table: text with icons and pills, a share bar, a sparkline, or the placeholder."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QRect, QRectF, QSizeF, Qt
from PySide6.QtGui import QIcon, QPainter, QPalette

from netappmine.presentation.formatting import escape_control_characters
from ui.widgets import colors, icons
from ui.widgets.colors import ColorRole
from ui.widgets.flat_controls import CELL_PADDING
from ui.widgets.pills import compute_pills_width, paint_pills
from ui.widgets.table_model import Column

ICON_SIZE = 16
INDENT_WIDTH = 22
"""Pixels taken by one icon with its margin, and by one level of a tree."""
MIN_SHARE_BAR_WIDTH = 30
MAX_SHARE_BAR_WIDTH = 130
MIN_WIDTH_BESIDE_SHARE_BAR = 150
SHARE_BAR_HEIGHT = 6
MAX_PLACEHOLDER_WIDTH = 380
PLACEHOLDER_SYMBOL_SIZE = 44
PILL_MARGIN = 6
"""Pixels between the text of a cell and its pills."""


class RowStyle(NamedTuple):
    bold: bool = False
    muted: bool = False
    highlighted: bool = False
    depth: int = 0
    share: float = 0
    """A fraction from 0 to 1, drawn as a bar at the right of the first cell."""
    elide_mode: Qt.TextElideMode | None = None
    """Overrides the column's elide mode in the first cell."""
    share_role: ColorRole | None = None
    """The color of the bar. None selects the accent color."""


def paint_cell[T](
    painter: QPainter, rect: QRect, column: Column[T], row: T, elide_mode: Qt.TextElideMode | None
) -> None:
    """Paint the icon, text, badge and pills of `row`. An `elide_mode` of None selects that of `column`."""
    if column.get_icon and (icon := column.get_icon(row)):
        paint_icon(painter, rect, icon)
        rect = rect.adjusted(INDENT_WIDTH, 0, 0, 0)
    pills = column.list_pills(row)
    if column.pills_only:
        paint_pills(painter, rect, pills)
        return
    badge = column.get_badge(row) if column.get_badge else None
    badge_width = INDENT_WIDTH if badge else 0
    pills_width = min(compute_pills_width(pills, painter.font()) + PILL_MARGIN, rect.width() // 2) if pills else 0
    metrics = painter.fontMetrics()
    text = metrics.elidedText(
        escape_control_characters(column.format_text(row)),
        column.elide_mode if elide_mode is None else elide_mode,
        rect.width() - badge_width - pills_width,
    )
    painter.drawText(rect, int(column.alignment), text)
    rect = rect.adjusted(metrics.horizontalAdvance(text), 0, 0, 0)
    if badge:
        paint_icon(painter, rect.adjusted(INDENT_WIDTH - ICON_SIZE, 0, 0, 0), badge)
    if pills:
        paint_pills(painter, rect.adjusted(badge_width + (PILL_MARGIN if text else 0), 0, 0, 0), pills)


def paint_icon(painter: QPainter, rect: QRect, icon: QIcon) -> None:
    """Paint `icon` at the left of `rect`, centered vertically."""
    icon.paint(painter, QRect(rect.left(), rect.top() + (rect.height() - ICON_SIZE) // 2, ICON_SIZE, ICON_SIZE))


def paint_share_bar(painter: QPainter, rect: QRect, style: RowStyle, palette: QPalette) -> QRect:
    """Paint a bar for `style.share` at the right of `rect`, if there is room. Return the remaining part of `rect`."""
    width = min(MAX_SHARE_BAR_WIDTH, rect.width() // 4, rect.width() - MIN_WIDTH_BESIDE_SHARE_BAR)
    if width < MIN_SHARE_BAR_WIDTH:
        return rect
    track = QRectF(rect.right() - width, rect.center().y() - 2, width, SHARE_BAR_HEIGHT)
    bar = QRectF(track.topLeft(), QSizeF(max(2, width * style.share), SHARE_BAR_HEIGHT))
    role = style.share_role
    painter.save()
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colors.get_text_color(palette, 0.07))
    painter.drawRoundedRect(track, 2, 2)
    painter.setBrush(colors.get_role_color(palette, role) if role else colors.get_accent_color(palette))
    painter.drawRoundedRect(bar, 2, 2)
    painter.restore()
    return rect.adjusted(0, 0, -width - CELL_PADDING, 0)


def paint_sparkline(painter: QPainter, rect: QRect, values: Sequence[float], palette: QPalette) -> None:
    """Paint one bar for each of the last `values` that fit in `rect`."""
    if not values:
        return
    bar_width = max(2, rect.width() // len(values))
    gap = 1 if bar_width > 2 else 0
    max_value = max(values)
    baseline_y = rect.bottom() - 5
    visible_values = list(values)[-(rect.width() // bar_width) :]
    painter.fillRect(rect.left(), baseline_y, bar_width * len(visible_values), 1, colors.get_text_color(palette, 0.2))
    color = colors.get_accent_color(palette)
    for index, value in enumerate(visible_values):
        if value:
            height = max(2, round((rect.height() - 11) * value / max_value))
            bar = QRectF(rect.left() + index * bar_width, baseline_y + 1 - height, bar_width - gap, height)
            painter.fillRect(bar, color)


def paint_placeholder(painter: QPainter, rect: QRect, text: str, palette: QPalette) -> None:
    """Paint the `text` of an empty table in the middle of `rect`, below a symbol if there is room."""
    if not text:
        return
    flags = int(Qt.AlignmentFlag.AlignCenter) | int(Qt.TextFlag.TextWordWrap)
    margin = max(20, (rect.width() - MAX_PLACEHOLDER_WIDTH) // 2)
    text_rect = rect.adjusted(margin, 0, -margin, 0)
    painter.setPen(colors.get_muted_text_color(palette))
    painter.drawText(text_rect, flags, text)
    symbol_top = painter.boundingRect(text_rect, flags, text).top() - PLACEHOLDER_SYMBOL_SIZE - 8
    if symbol_top > rect.top() + PLACEHOLDER_SYMBOL_SIZE:
        symbol = icons.render_symbol("empty", colors.get_text_color(palette, 0.25), stroke_width=1.2)
        symbol.paint(painter, QRect(rect.left(), symbol_top, rect.width(), PLACEHOLDER_SYMBOL_SIZE))
