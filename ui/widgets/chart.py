"""The base class of charts: title, legend, labels and tooltips."""

from PySide6.QtCore import QEvent, QPoint, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from ui.widgets import colors
from ui.widgets.labels import format_tooltip

ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft
ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight
ALIGN_CENTER = Qt.AlignmentFlag.AlignHCenter


class Chart(QWidget):
    """A subclass implements `draw_chart` and `get_tooltip_lines`, and keeps its accessible description current."""

    def __init__(self, accessible_name: str, font_scale: float = 0.9) -> None:
        super().__init__()
        self.setAccessibleName(accessible_name)
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * font_scale)
        self.setFont(font)

    @property
    def line_height(self) -> int:
        return self.fontMetrics().height()

    def draw_chart(self, painter: QPainter) -> None:
        raise NotImplementedError

    def get_tooltip_lines(self, point: QPoint) -> list[str]:
        """Describe the data under `point`. An empty list hides the tooltip."""
        raise NotImplementedError

    def get_plot_area(self) -> QRectF:
        """Return the widget's rectangle without the title and the axis labels."""
        left = self.fontMetrics().horizontalAdvance("000 MB/s") + 10
        return QRectF(self.rect().adjusted(left, round(1.7 * self.line_height), -1, -self.line_height - 4))

    def draw_label(
        self, painter: QPainter, x: float, y: float, text: str, alignment: Qt.AlignmentFlag = ALIGN_LEFT
    ) -> None:
        """Draw `text` centered vertically on `y` and aligned to `x`, shifted if necessary to stay in the widget."""
        width = self.fontMetrics().horizontalAdvance(text) + 2
        left = x - {ALIGN_LEFT: 0, ALIGN_CENTER: width / 2, ALIGN_RIGHT: width}[alignment]
        left = min(max(0, left), self.width() - width)
        painter.setPen(colors.get_muted_text_color(self.palette()))
        painter.drawText(QRectF(left, y - 20, width, 40), Qt.AlignmentFlag.AlignCenter, text)

    def draw_legend(self, painter: QPainter, entries: list[tuple[str, QColor]]) -> None:
        """Draw a color swatch and a label for each of `entries`, at the top right."""
        x = float(self.width())
        y = self.line_height / 2
        for text, color in reversed(entries):
            self.draw_label(painter, x, y, text, ALIGN_RIGHT)
            x -= self.fontMetrics().horizontalAdvance(text) + 15
            painter.save()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(color)
            painter.drawEllipse(QRectF(x, y - 4.5, 9, 9))
            painter.restore()
            x -= 12

    def draw_title(self, painter: QPainter, text: str) -> None:
        self.draw_label(painter, 0, self.line_height / 2, text)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self.draw_chart(painter)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            lines = self.get_tooltip_lines(event.pos())
            QToolTip.showText(event.globalPos(), format_tooltip(*lines) if lines else "", self)
            return True
        return super().event(event)
