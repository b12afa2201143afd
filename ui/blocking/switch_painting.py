"""Paint a block status as a switch. Each state has its own knob position or symbol, so color is not the only signal."""

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QPainter, QPalette

from netappmine.model.block_states import BlockState
from ui.widgets import colors, icons
from ui.widgets.colors import ColorRole

SWITCH_WIDTH = 32
SWITCH_HEIGHT = 16
KNOB_INSET = 2
_KNOB_POSITIONS: dict[BlockState, float] = {"allowed": 0, "partly blocked": 0.5, "locked": 1, "blocked": 1}
"""From 0 at the left end of the track to 1 at its right end."""


def paint_switch(
    painter: QPainter, rect: QRect, palette: QPalette, state: BlockState, *, is_enforced: bool, is_prominent: bool
) -> None:
    """Paint at the left of `rect`. Unless `is_prominent`, a switch that is off is faint, as most rows have one."""
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    track = QRectF(rect.left(), rect.top() + (rect.height() - SWITCH_HEIGHT) // 2, SWITCH_WIDTH, SWITCH_HEIGHT)
    knob_size = SWITCH_HEIGHT - 2 * KNOB_INSET
    knob_left = track.left() + KNOB_INSET + _KNOB_POSITIONS[state] * (SWITCH_WIDTH - SWITCH_HEIGHT)
    knob = QRectF(knob_left, track.top() + KNOB_INSET, knob_size, knob_size)
    if state == "allowed":
        color = colors.get_muted_graphic_color(palette) if is_prominent else colors.get_text_color(palette, 0.22)
    else:
        color = colors.get_role_color(palette, ColorRole.BLOCKED if is_enforced else ColorRole.WARNING)
    base_color = palette.color(QPalette.ColorRole.Base)
    painter.setPen(color)
    painter.setBrush(color if state == "blocked" else base_color)
    painter.drawRoundedRect(track.adjusted(0.5, 0.5, -0.5, -0.5), SWITCH_HEIGHT / 2, SWITCH_HEIGHT / 2)
    painter.setPen(Qt.PenStyle.NoPen)
    if state == "partly blocked":
        painter.setBrush(color)
        filled_part = QRectF(track.left(), track.top(), knob.right() + KNOB_INSET - track.left(), SWITCH_HEIGHT)
        painter.drawRoundedRect(filled_part, SWITCH_HEIGHT / 2, SWITCH_HEIGHT / 2)
    if state == "locked":
        icons.render_symbol("locked", color, stroke_width=2.8).paint(painter, track.toRect().adjusted(0, 2, 0, -2))
    else:
        painter.setBrush(color if state == "allowed" else base_color)
        painter.drawEllipse(knob)
    if state == "blocked":
        symbol_rect = knob.toRect().translated(SWITCH_HEIGHT - SWITCH_WIDTH + 2, 0)
        icons.render_symbol("blocked", base_color, stroke_width=2.8).paint(painter, symbol_rect)
    painter.restore()
