"""A stacked bar chart of received and sent bytes over time."""

from PySide6.QtCore import QLineF, QPoint, QRectF
from PySide6.QtGui import QPainter

from netappmine.concepts.time_units import SECOND
from netappmine.model.traffic import TrafficStep
from netappmine.presentation.formatting import escape_control_characters, format_duration, format_size, format_timestamp
from netappmine.presentation.programs import format_busiest_app
from ui.widgets import colors
from ui.widgets.chart import ALIGN_RIGHT
from ui.widgets.colors import ColorRole
from ui.widgets.time_chart import TimeChart


class TrafficChart(TimeChart):
    def __init__(self, as_rates: bool = False) -> None:
        """With `as_rates`, the labels are in bytes per second instead of bytes per step."""
        super().__init__("Traffic over time")
        self.steps: list[TrafficStep] = []
        self._as_rates = as_rates
        self.setAccessibleDescription(self._describe_traffic())

    def show_traffic(self, steps: list[TrafficStep], step_duration: int) -> None:
        self.steps = steps
        self.set_axis(steps[0].start if steps else 0, step_duration, len(steps))
        self.setAccessibleDescription(self._describe_traffic())

    def draw_chart(self, painter: QPainter) -> None:
        area = self.get_plot_area()
        unmonitored_color = colors.get_text_color(self.palette(), 0.07)
        received_color = colors.get_role_color(self.palette(), ColorRole.RECEIVED)
        sent_color = colors.get_role_color(self.palette(), ColorRole.SENT)
        legend = [("Received", received_color), ("Sent", sent_color)]
        if not all(step.watched for step in self.steps):
            legend.append(("Not monitored", unmonitored_color))
        step_text = format_duration(self.step_duration).removeprefix("1 ")
        self.draw_title(painter, "The last minutes" if self._as_rates else f"Traffic per {step_text}")
        self.draw_legend(painter, legend)
        axis_maximum = self._compute_axis_maximum()
        self._draw_grid(painter, area, axis_maximum)
        for index, step in enumerate(self.steps):
            if not step.watched:
                painter.fillRect(self.get_step_rect(index), unmonitored_color)
            parts = [(step.bytes_in / axis_maximum, received_color), (step.bytes_out / axis_maximum, sent_color)]
            self.draw_stacked_bar(painter, index, parts)
        self.draw_axis(painter)

    def get_tooltip_lines(self, point: QPoint) -> list[str]:
        if (index := self.find_step_index(point)) is None:
            return []
        step = self.steps[index]
        if not step.watched:
            return [format_timestamp(step.start), "Not monitored"]
        amounts = f"Received {self._format_amount(step.bytes_in)}, sent {self._format_amount(step.bytes_out)}"
        return [format_timestamp(step.start), amounts, format_busiest_app(step)]

    def _describe_traffic(self) -> str:
        peak = max(self.steps, key=lambda step: step.bytes_in + step.bytes_out, default=None)
        if not (peak and peak.bytes_in + peak.bytes_out):
            return "No traffic."
        received = format_size(sum(step.bytes_in for step in self.steps))
        sent = format_size(sum(step.bytes_out for step in self.steps))
        peak_amount = self._format_amount(peak.bytes_in + peak.bytes_out)
        peak_parts = [f"The peak is {peak_amount} at {format_timestamp(peak.start)}", format_busiest_app(peak)]
        return (
            f"{received} received and {sent} sent since {format_timestamp(self.axis_start)}. "
            f"{escape_control_characters(', '.join(filter(None, peak_parts)))}."
        )

    def _compute_axis_maximum(self) -> int:
        """Return the top of the y axis in bytes per step, chosen so that its label is a round number."""
        divisor = self.step_duration // SECOND if self._as_rates else 1
        return divisor * _round_up(max(step.bytes_in + step.bytes_out for step in self.steps) // divisor)

    def _draw_grid(self, painter: QPainter, area: QRectF, axis_maximum: int) -> None:
        for fraction in (0, 0.5, 1) if area.height() > 3 * self.line_height else (0, 1):
            y = area.bottom() - fraction * area.height()
            painter.setPen(colors.get_text_color(self.palette(), 0.1))
            painter.drawLine(QLineF(area.left(), y, area.right(), y))
            self.draw_label(painter, area.left() - 6, y, self._format_amount(axis_maximum * fraction), ALIGN_RIGHT)

    def _format_amount(self, byte_count: float) -> str:
        return (
            f"{format_size(byte_count * SECOND / self.step_duration)}/s" if self._as_rates else format_size(byte_count)
        )


def _round_up(value: int) -> int:
    """Round `value` up to 1, 2, 3, 4, 6 or 8 times a power of ten, and to at least 10."""
    magnitude: int = 10 ** (len(str(max(value, 10))) - 1)
    return next(factor * magnitude for factor in (1, 2, 3, 4, 6, 8, 10) if factor * magnitude >= value)
