"""Pills: short labels on a rounded, colored background, in table cells or beside a heading."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QFont, QFontMetrics, QGuiApplication, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from netappmine.model.findings import HIGH, LOW
from netappmine.model.purposes import PURPOSES, Purpose, PurposeGroup, get_group_purposes
from netappmine.presentation.formatting import escape_control_characters
from ui.widgets import colors, icons
from ui.widgets.colors import ColorRole

FONT_SCALE = 0.88
PADDING = 7
GAP = 4
SYMBOL_SIZE = 12
SYMBOL_WIDTH = SYMBOL_SIZE + 2
MIN_ELIDED_WIDTH = 44
"""A pill that would have to be elided to fewer pixels is omitted."""
PURPOSE_GROUP_ROLES: dict[PurposeGroup, ColorRole] = {
    "maintenance": ColorRole.NEUTRAL,
    "function": ColorRole.FUNCTION,
    "tracking": ColorRole.TRACKING,
    "abusable": ColorRole.WARNING,
}
"""From the least to the most notable."""


class Pill(NamedTuple):
    text: str
    role: ColorRole = ColorRole.NEUTRAL
    symbol: str = ""
    """A key of `icons.SYMBOL_PATHS`, drawn before the text."""
    filled: bool = False
    """Whether the background has the full color of `role` instead of a tint."""


NEW_PILL = Pill("New", ColorRole.NEW)
BLOCKED_PILL = Pill("Blocked", ColorRole.BLOCKED, "blocked", filled=True)
UNEXPLAINED_PILL = Pill("Unexplained", ColorRole.WARNING, "unknown")
ACCEPTED_PILL = Pill("Accepted", ColorRole.OK, "accepted")
FLAGGED_PILL = Pill("Flagged", ColorRole.ALARM, "flagged")


def get_purpose_pill(purpose: Purpose | None) -> Pill | None:
    if purpose is None:
        return None
    return Pill(PURPOSES[purpose].label, PURPOSE_GROUP_ROLES[PURPOSES[purpose].group])


def get_purpose_pills(purposes: Iterable[Purpose | None]) -> list[Pill | None]:
    """Return one pill for each distinct purpose. The most notable are first, since a narrow cell omits the last."""
    distinct_purposes = set(purposes)
    return [
        get_purpose_pill(purpose)
        for group in reversed(PURPOSE_GROUP_ROLES)
        for purpose in get_group_purposes(group)
        if purpose in distinct_purposes
    ]


def get_severity_pill(severity: int) -> Pill:
    symbol = icons.SEVERITY_SYMBOLS[severity]
    if severity == LOW:
        return Pill("Note", ColorRole.NEUTRAL, symbol)
    return Pill(symbol.capitalize(), ColorRole.ALARM, symbol, filled=severity == HIGH)


def get_country_pill(country_code: str | None) -> Pill | None:
    return Pill(country_code) if country_code else None


def compute_pills_width(pills: Sequence[Pill], font: QFont) -> int:
    """Return the width of `pills` in a row, beside text in `font`."""
    metrics = QFontMetrics(_get_pill_font(font))
    return sum(_compute_pill_width(pill, metrics) for pill in pills) + GAP * max(0, len(pills) - 1)


def paint_pills(painter: QPainter, rect: QRect, pills: Sequence[Pill]) -> None:
    """Paint `pills` from the left of `rect`, centered vertically. Those that do not fit are counted, as in `+2`."""
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    visible_pills = _fit_pills(pills, painter.font(), rect.width())
    excess_width = max(0, compute_pills_width(visible_pills, painter.font()) - rect.width())
    painter.setFont(_get_pill_font(painter.font()))
    metrics = painter.fontMetrics()
    height = metrics.height() + 3
    left = rect.left()
    for pill in visible_pills:
        width = _compute_pill_width(pill, metrics) - excess_width
        if excess_width and width < MIN_ELIDED_WIDTH:
            break
        pill_rect = QRect(left, rect.top() + (rect.height() - height) // 2, width, height)
        _paint_pill(painter, pill_rect, pill, is_elided=excess_width > 0)
        left += width + GAP
        excess_width = 0  # only the first pill is elided
    painter.restore()


class PillRow(QWidget):
    """Shows pills outside a table."""

    def __init__(self) -> None:
        super().__init__()
        self.pills: list[Pill] = []
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)

    def show_pills(self, pills: Iterable[Pill | None]) -> None:
        """None in `pills` is skipped."""
        self.pills = [pill for pill in pills if pill]
        self.setAccessibleName(", ".join(pill.text for pill in self.pills))
        self.updateGeometry()
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(compute_pills_width(self.pills, self.font()), self.fontMetrics().height() + 4)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_pills(painter, self.rect(), self.pills)


def _fit_pills(pills: Sequence[Pill], font: QFont, max_width: int) -> Sequence[Pill]:
    """Replace the last of `pills` by their count until the row fits in `max_width`. The first always stays."""
    row = pills
    for count in range(len(pills) - 1, 0, -1):
        if compute_pills_width(row, font) <= max_width:
            break
        row = [*pills[:count], Pill(f"+{len(pills) - count}")]
    return row


def _paint_pill(painter: QPainter, rect: QRect, pill: Pill, is_elided: bool) -> None:
    text_color, background_color = colors.get_role_color_pair(QGuiApplication.palette(), pill.role, pill.filled)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(background_color)
    painter.drawRoundedRect(QRectF(rect), rect.height() / 2, rect.height() / 2)
    text_rect = rect.adjusted(PADDING, 0, -PADDING, 0)
    if pill.symbol:
        symbol_rect = QRect(text_rect.left() - 2, rect.top(), SYMBOL_SIZE, rect.height())
        icons.render_symbol(pill.symbol, text_color, stroke_width=2.6).paint(painter, symbol_rect)
        text_rect.setLeft(text_rect.left() + SYMBOL_WIDTH)
    text = escape_control_characters(pill.text)
    if is_elided:
        text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, text_rect.width())
    painter.setPen(text_color)
    painter.drawText(text_rect, int(Qt.AlignmentFlag.AlignCenter) | int(Qt.TextFlag.TextDontClip), text)


def _compute_pill_width(pill: Pill, metrics: QFontMetrics) -> int:
    text_width = metrics.horizontalAdvance(escape_control_characters(pill.text))
    return text_width + 2 * PADDING + (SYMBOL_WIDTH if pill.symbol else 0)


def _get_pill_font(font: QFont) -> QFont:
    pill_font = QFont(font)
    pill_font.setPointSizeF(font.pointSizeF() * FONT_SCALE)
    pill_font.setBold(False)
    return pill_font
