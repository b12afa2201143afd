"""A table header and a scroll bar in a flat style that matches the table rows."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import QHeaderView, QScrollBar, QStyle, QStyleOptionSlider, QWidget

from ui.widgets import colors
from ui.widgets.table_model import Column

CELL_PADDING = 7


class FlatHeaderView(QHeaderView):
    def __init__(self, columns: Sequence[Column[Any]], table: QWidget) -> None:
        super().__init__(Qt.Orientation.Horizontal, table)
        self._columns = columns

    def paintSection(self, painter: QPainter, rect: QRect, section: int) -> None:
        column = self._columns[section]
        painter.fillRect(rect, self.palette().base())
        painter.setPen(colors.get_border_color(self.palette()))
        painter.drawLine(rect.bottomLeft(), rect.bottomRight())
        painter.setPen(colors.get_muted_text_color(self.palette()))
        text = column.title
        if self.sectionsClickable() and section == self.sortIndicatorSection():
            arrow = "↑" if self.sortIndicatorOrder() == Qt.SortOrder.AscendingOrder else "↓"
            text = f"{arrow} {text}" if column.numeric else f"{text} {arrow}"
        text_rect = rect.adjusted(0 if column.numeric else CELL_PADDING, 0, -CELL_PADDING, 0)
        painter.drawText(text_rect, int(column.alignment), text)


class FlatScrollBar(QScrollBar):
    """A vertical scroll bar that paints only a thin handle."""

    def __init__(self, background: QPalette.ColorRole = QPalette.ColorRole.Base) -> None:
        super().__init__()
        self._background = background

    def paintEvent(self, event: QPaintEvent) -> None:
        option = QStyleOptionSlider()
        self.initStyleOption(option)
        handle = self.style().subControlRect(
            QStyle.ComplexControl.CC_ScrollBar, option, QStyle.SubControl.SC_ScrollBarSlider, self
        )
        get_color = colors.get_muted_text_color if self.underMouse() else colors.get_muted_graphic_color
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(self.rect(), self.palette().color(self._background))
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(get_color(self.palette()))
            painter.drawRoundedRect(QRect(handle.center().x() - 1, handle.top(), 4, handle.height()), 2, 2)
