"""A finding's evidence: one row for each item with its weight, and the total against the alarm threshold."""

from collections.abc import Sequence

from PySide6.QtCore import QLineF, QPoint, QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QFormLayout, QWidget

from netappmine.detection.severity import ALARM_SCORE, HIGH_SCORE
from netappmine.presentation.evidence import EvidenceText
from ui.widgets import colors
from ui.widgets.chart import Chart
from ui.widgets.colors import ColorRole
from ui.widgets.labels import WrappingLabel
from ui.widgets.layout import create_column
from ui.widgets.pills import Pill, PillRow

MIN_SCALE_SCORE = HIGH_SCORE + 3
SEGMENT_HEIGHT = 7
SEGMENT_GAP = 3


class ScoreMeter(Chart):
    """One segment for each point, with a mark at the segment that reaches each severity."""

    def __init__(self) -> None:
        super().__init__("Total weight of the evidence")
        self.score = 0
        self.setFixedHeight(SEGMENT_HEIGHT + self.line_height + 6)

    def show_score(self, score: int) -> None:
        self.score = score
        self.setAccessibleDescription(f"{score} in total. An alarm needs {ALARM_SCORE}, and a high one {HIGH_SCORE}.")
        self.update()

    def draw_chart(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        palette = self.palette()
        segment_count = max(MIN_SCALE_SCORE, self.score)
        width = (self.width() + SEGMENT_GAP) / segment_count
        fill_color = colors.get_role_color(palette, ColorRole.ALARM if self.score >= ALARM_SCORE else ColorRole.NEUTRAL)
        painter.setPen(Qt.PenStyle.NoPen)
        for index in range(segment_count):
            painter.setBrush(fill_color if index < self.score else colors.get_border_color(palette))
            painter.drawRoundedRect(QRectF(index * width, 0, width - SEGMENT_GAP, SEGMENT_HEIGHT), 2, 2)
        for threshold, name in ((ALARM_SCORE, "Alarm"), (HIGH_SCORE, "High")):
            x = round((threshold - 1) * width) + 0.5
            painter.setPen(colors.get_muted_graphic_color(palette))
            painter.drawLine(QLineF(x, SEGMENT_HEIGHT + 3, x, self.height()))
            self.draw_label(painter, x + 4, self.height() - self.line_height / 2, f"{name} at {threshold}")

    def get_tooltip_lines(self, point: QPoint) -> list[str]:
        return [self.accessibleDescription()]


class EvidenceList(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.items: tuple[EvidenceText, ...] = ()
        self.score_meter = ScoreMeter()
        self.total_label = WrappingLabel(bold=True)
        self._form_layout = QFormLayout(verticalSpacing=5, horizontalSpacing=8)
        self._form_layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.setLayout(create_column(self._form_layout, create_column(self.total_label, self.score_meter, gap=4)))

    def show_evidence(self, items: Sequence[EvidenceText]) -> None:
        if tuple(items) == self.items:
            return
        self.items = tuple(items)
        while self._form_layout.rowCount():
            self._form_layout.removeRow(0)
        for item in items:
            weight_view = PillRow()
            weight_view.show_pills([_get_weight_pill(item.weight)])
            suffix = "" if item.weight else " A stronger item of its kind counts instead."
            self._form_layout.addRow(weight_view, WrappingLabel(item.text + suffix))
        score = sum(item.weight for item in items)
        self.total_label.setText(f"Total: {score}")
        self.score_meter.show_score(score)


def _get_weight_pill(weight: int) -> Pill:
    if weight < 0:
        return Pill(f"\N{MINUS SIGN}{-weight}", ColorRole.OK)
    return Pill(f"+{weight}", ColorRole.ALARM if weight else ColorRole.NEUTRAL, filled=weight >= ALARM_SCORE)
