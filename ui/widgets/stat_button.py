"""A button that displays one statistic above its caption."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QWidget

from ui.widgets import colors
from ui.widgets.labels import ElidedLabel
from ui.widgets.layout import create_column


class StatButton(QAbstractButton):
    def __init__(self, caption: str) -> None:
        super().__init__()
        self._caption = caption
        self.value_label = ElidedLabel(scale=1.6, bold=True)
        self._caption_label = ElidedLabel(caption, muted=True)
        layout = create_column(self.value_label, self._caption_label, gap=0)
        layout.setContentsMargins(6, 2, 6, 2)
        self.setLayout(layout)
        self.setAccessibleName(caption)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)

    def show_value(self, value: str) -> None:
        self.value_label.setText(value)
        self.setAccessibleName(f"{self._caption}: {value}")

    def show_count(self, count: int) -> None:
        """The caption must be a regular plural. It is displayed in the singular if `count` is 1."""
        self.show_value(f"{count:,}")
        self._caption_label.setText(self._caption.removesuffix("s") if count == 1 else self._caption)

    def sizeHint(self) -> QSize:
        return QWidget.sizeHint(self)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.underMouse() or self.hasFocus():
            with QPainter(self) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(
                    colors.get_accent_color(self.palette()) if self.hasFocus() else Qt.GlobalColor.transparent
                )
                painter.setBrush(colors.get_tint_color(self.palette(), colors.HOVERED_TINT))
                painter.drawRoundedRect(self.rect().adjusted(1, 1, -1, -1), 4, 4)
