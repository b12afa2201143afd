"""A process below its ancestors, each indented under the one that started it."""

from collections.abc import Sequence

from PySide6.QtCore import QPoint, QPointF, QRect, Qt
from PySide6.QtGui import QFont, QPainter

from netappmine.presentation.formatting import escape_control_characters
from ui.widgets import colors, icons
from ui.widgets.cell_painting import ICON_SIZE, INDENT_WIDTH, paint_icon
from ui.widgets.chart import Chart

MAX_INDENT = 18
MAX_INDENTED_SHARE = 0.5
"""The indentation of a deep tree shrinks, so that it takes at most this share of the width."""


class ProcessTree(Chart):
    def __init__(self) -> None:
        super().__init__("Process tree", font_scale=1)
        self.names: Sequence[str] = ()

    @property
    def _row_height(self) -> int:
        return self.line_height + 9

    def show_processes(self, names: Sequence[str]) -> None:
        """`names` start with the oldest ancestor, and end with the process itself."""
        self.names = names
        self.setAccessibleDescription(escape_control_characters(", started by ".join(reversed(names))))
        self.setFixedHeight(len(names) * self._row_height)
        self.update()

    def draw_chart(self, painter: QPainter) -> None:
        indent = min(MAX_INDENT, int(MAX_INDENTED_SHARE * self.width() / max(1, len(self.names))))
        font = QFont(self.font())
        for depth, name in enumerate(self.names):
            rect = QRect(depth * indent, depth * self._row_height, self.width() - depth * indent, self._row_height)
            if depth:
                corner = QPointF(rect.left() - indent + ICON_SIZE / 2, rect.center().y())
                painter.setPen(colors.get_muted_graphic_color(self.palette()))
                painter.drawPolyline([QPointF(corner.x(), rect.top() - 2), corner, QPointF(rect.left(), corner.y())])
            paint_icon(painter, rect, icons.get_app_icon(name))
            font.setBold(depth == len(self.names) - 1)
            painter.setFont(font)
            painter.setPen(colors.get_text_color(self.palette()))
            rect.setLeft(rect.left() + INDENT_WIDTH)
            text = painter.fontMetrics().elidedText(
                escape_control_characters(name), Qt.TextElideMode.ElideMiddle, rect.width()
            )
            painter.drawText(rect, int(Qt.AlignmentFlag.AlignVCenter), text)

    def get_tooltip_lines(self, point: QPoint) -> list[str]:
        index = point.y() // self._row_height
        return list(self.names[index : index + 1])
