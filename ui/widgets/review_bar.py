"""The bar that shows how many routines remain to be reviewed, with the button that goes to the next."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QAction, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from netappmine.presentation.roster import format_review_progress
from ui.widgets import colors
from ui.widgets.colors import ColorRole
from ui.widgets.controls import IconView, create_action_button
from ui.widgets.labels import ElidedLabel
from ui.widgets.layout import create_row

CORNER_RADIUS = 6


class ReviewBar(QWidget):
    def __init__(self, next_action: QAction) -> None:
        super().__init__()
        self.is_complete = False
        """Whether the current application has no routine left to review."""
        self.progress_label = ElidedLabel()
        self.next_button = create_action_button("Next", next_action)
        self._icon_view = IconView(18)
        layout = create_row(self._icon_view, (self.progress_label, 1), self.next_button, gap=8)
        layout.setContentsMargins(8, 3, 3, 3)
        self.setLayout(layout)
        self.setFixedHeight(layout.sizeHint().height())  # the same height without the button

    def show_progress(self, unreviewed_count: int, total_unreviewed_count: int, flagged_count: int) -> None:
        """The arguments are those of `format_review_progress`."""
        self.is_complete = not unreviewed_count
        self.progress_label.setText(format_review_progress(unreviewed_count, total_unreviewed_count, flagged_count))
        self.next_button.setVisible(bool(total_unreviewed_count))
        self._icon_view.show_symbol("accepted" if self.is_complete else "unknown")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(
                colors.get_role_tint(self.palette(), ColorRole.OK if self.is_complete else ColorRole.WARNING)
            )
            painter.drawRoundedRect(QRectF(self.rect()), CORNER_RADIUS, CORNER_RADIUS)
