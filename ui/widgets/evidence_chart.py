"""A small bar chart of the traffic with a finding's destinations, during the finding and at other times."""

from PySide6.QtCore import QLineF, QPoint, QRectF, Qt
from PySide6.QtGui import QPainter, QPen

from netappmine.model.findings import EvidenceTimeline
from netappmine.presentation.findings import format_timeline_title
from netappmine.presentation.formatting import format_count, format_size, format_timestamp
from ui.widgets import colors
from ui.widgets.chart import ALIGN_LEFT, ALIGN_RIGHT
from ui.widgets.colors import ColorRole
from ui.widgets.time_chart import TimeChart

EMPTY_TIMELINE = EvidenceTimeline(since=0, step=1, values=[], finding_values=[], is_in_bytes=False, detection_time=0)


class EvidenceChart(TimeChart):
    def __init__(self) -> None:
        super().__init__("Traffic over time")
        self.timeline = EMPTY_TIMELINE
        self._is_alarm = False
        self.setMinimumHeight(6 * self.line_height)
        self.setMaximumHeight(10 * self.line_height)

    def show_timeline(self, timeline: EvidenceTimeline, is_alarm: bool) -> None:
        """Show `timeline`, or hide the chart if it is not informative."""
        self.timeline = timeline
        self._is_alarm = is_alarm
        self.setVisible(timeline.is_informative)
        self.set_axis(timeline.since, timeline.step, len(timeline.values) if timeline.is_informative else 0)
        total = sum(timeline.values)
        finding_total = sum(timeline.finding_values)
        self.setAccessibleDescription(
            f"{self._format_value(finding_total)} during the finding, and {self._format_value(total - finding_total)}"
            f" at other times since {format_timestamp(timeline.since)}."
        )

    def draw_chart(self, painter: QPainter) -> None:
        timeline = self.timeline
        area = self.get_plot_area()
        other_color = colors.get_muted_graphic_color(self.palette())
        alarm_color = colors.get_role_color(self.palette(), ColorRole.ALARM)
        finding_color = alarm_color if self._is_alarm else colors.get_accent_color(self.palette())
        max_value = max(timeline.values)
        self.draw_title(painter, format_timeline_title(timeline))
        self.draw_legend(painter, [("During the finding", finding_color), ("At other times", other_color)])
        max_label = format_size(max_value) if timeline.is_in_bytes else f"{max_value:,}"
        self.draw_label(painter, area.left() - 6, area.top(), max_label, ALIGN_RIGHT)
        for index, (value, finding_value) in enumerate(zip(timeline.values, timeline.finding_values, strict=True)):
            parts = [(finding_value / max_value, finding_color), ((value - finding_value) / max_value, other_color)]
            self.draw_stacked_bar(painter, index, parts)
        self._draw_detection_marker(painter, area)
        self.draw_axis(painter)

    def get_tooltip_lines(self, point: QPoint) -> list[str]:
        if (index := self.find_step_index(point)) is None:
            return []
        value = self.timeline.values[index]
        finding_value = self.timeline.finding_values[index]
        return [
            format_timestamp(self.axis_start + index * self.step_duration),
            self._format_value(value),
            f"{self._format_value(finding_value)} during the finding" if 0 < finding_value < value else "",
        ]

    def get_plot_area(self) -> QRectF:
        """Reserve half a line at the top for the label of the detection marker."""
        return super().get_plot_area().adjusted(0, self.line_height / 2, 0, 0)

    def _format_value(self, value: int) -> str:
        return format_size(value) if self.timeline.is_in_bytes else format_count(value, "connection")

    def _draw_detection_marker(self, painter: QPainter, area: QRectF) -> None:
        x = min(area.right(), self.map_time_to_x(self.timeline.detection_time))
        y = area.top() - self.line_height / 2
        painter.setPen(QPen(colors.get_muted_text_color(self.palette()), 1, Qt.PenStyle.DashLine))
        painter.drawLine(QLineF(x, y, x, area.bottom()))
        if x > area.center().x():
            self.draw_label(painter, x - 4, y, "Found", ALIGN_RIGHT)
        else:
            self.draw_label(painter, x + 4, y, "Found", ALIGN_LEFT)
