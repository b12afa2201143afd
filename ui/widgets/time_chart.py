"""The base class of charts with a time axis. A drag, or a click on one step, selects a period."""

import time
from collections.abc import Sequence

from PySide6.QtCore import QLineF, QPoint, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent

from netappmine.concepts.clock import get_utc_offset
from netappmine.concepts.time_units import DAY, HOUR, MINUTE, SECOND
from netappmine.model.time_periods import Period
from ui.widgets import colors
from ui.widgets.chart import ALIGN_CENTER, Chart

TICK_INTERVALS = (
    *(10 * SECOND, 30 * SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE),
    *(HOUR, 3 * HOUR, 6 * HOUR, DAY, 2 * DAY, 7 * DAY, 14 * DAY, 28 * DAY),
)
MIN_TICK_SPACING = 75
"""Minimum distance between two ticks of the time axis, in pixels."""
MIN_BAR_HEIGHT = 2
MIN_STEP_COUNT = 30
"""An axis with fewer steps of data is padded with empty steps, so that its bars stay narrow."""


class TimeChart(Chart):
    """The time axis has `step_count` steps of `step_duration`, from `axis_start`."""

    period_selected = Signal(object)

    def __init__(self, accessible_name: str) -> None:
        super().__init__(accessible_name)
        self.axis_start = 0
        self.step_duration = HOUR
        self.step_count = 0
        self._data_step_count = 0
        self._drag_range: tuple[int, int] | None = None
        """The start times of the step where the drag began, and of the step that it has reached."""
        self.setMinimumHeight(5 * self.line_height)
        self.setCursor(Qt.CursorShape.CrossCursor)

    def set_axis(self, start: int, step_duration: int, data_step_count: int) -> None:
        """Set the time axis. If `data_step_count` is 0, nothing is drawn."""
        self.axis_start = start
        self.step_duration = step_duration
        self._data_step_count = data_step_count
        self.step_count = max(MIN_STEP_COUNT, data_step_count) if data_step_count else 0
        self.update()

    def map_time_to_x(self, timestamp: int) -> float:
        area = self.get_plot_area()
        return area.left() + area.width() * (timestamp - self.axis_start) / (self.step_duration * self.step_count)

    def find_step_index(self, point: QPoint) -> int | None:
        """Return the index of the step under `point`, or None outside the steps that have data."""
        position = self._map_point_to_step(point)
        return int(position) if 0 <= position < self._data_step_count else None

    def draw_stacked_bar(self, painter: QPainter, index: int, parts: Sequence[tuple[float, QColor]]) -> None:
        """Draw the bar of step `index`. `parts` holds (fraction of the plot's height, color), from the bottom up."""
        rect = self.get_step_rect(index)
        width = max(1, rect.width() - (1 if rect.width() > 3 else 0))
        max_fraction = max(fraction for fraction, _ in parts)
        y = rect.bottom()
        for fraction, color in parts:
            if fraction:
                height = max(fraction * rect.height(), MIN_BAR_HEIGHT if fraction == max_fraction else 0)
                y -= height
                painter.fillRect(QRectF(rect.left(), y, width, height), color)

    def get_step_rect(self, index: int) -> QRectF:
        """Return the column of the plot area that step `index` covers, on whole pixels."""
        area = self.get_plot_area()
        left, right = (round(area.left() + edge * area.width() / self.step_count) for edge in (index, index + 1))
        return QRectF(left, area.top(), right - left, area.height())

    def draw_axis(self, painter: QPainter) -> None:
        area = self.get_plot_area()
        axis_duration = self.step_duration * self.step_count
        line_color = colors.get_muted_graphic_color(self.palette())
        painter.setPen(line_color)
        painter.drawLine(QLineF(area.bottomLeft(), area.bottomRight()))
        min_interval = int(axis_duration * MIN_TICK_SPACING / max(1, area.width()))
        tick_interval = next((interval for interval in TICK_INTERVALS if interval >= min_interval), min_interval)
        local_start = self.axis_start + get_utc_offset(self.axis_start)
        first_tick = self.axis_start + -local_start % min(tick_interval, DAY)
        label_y = area.bottom() + 3 + self.line_height / 2
        for timestamp in range(first_tick, self.axis_start + axis_duration, tick_interval):
            x = self.map_time_to_x(timestamp)
            painter.setPen(line_color)
            painter.drawLine(QLineF(x, area.bottom(), x, area.bottom() + 3))
            self.draw_label(painter, x, label_y, _format_tick(timestamp, tick_interval), ALIGN_CENTER)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self.step_count:
            step_start = self._get_step_start(event)
            self._drag_range = (step_start, step_start)
            self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag_range:
            self._drag_range = (self._drag_range[0], self._get_step_start(event))
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._drag_range:
            period = self._convert_to_period(self._drag_range)
            self._drag_range = None
            self.update()
            self.period_selected.emit(period)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.step_count:
            super().paintEvent(event)
        if self._drag_range:
            left, right = map(self.map_time_to_x, self._convert_to_period(self._drag_range))
            area = self.get_plot_area()
            color = QColor(colors.get_accent_color(self.palette()))  # a copy, because the original is cached
            with QPainter(self) as painter:
                painter.setPen(color)
                color.setAlphaF(0.2)
                painter.setBrush(color)
                painter.drawRect(QRectF(left, area.top(), right - left, area.height()))

    def _map_point_to_step(self, point: QPoint) -> float:
        area = self.get_plot_area()
        return (point.x() - area.left()) / area.width() * self.step_count

    def _get_step_start(self, event: QMouseEvent) -> int:
        """Return the start time of the step with data that is nearest to the pointer."""
        index = int(self._map_point_to_step(event.position().toPoint()))
        return self.axis_start + self.step_duration * min(max(0, index), self._data_step_count - 1)

    def _convert_to_period(self, drag_range: tuple[int, int]) -> Period:
        return Period(min(drag_range), max(drag_range) + self.step_duration)


def _format_tick(timestamp: int, tick_interval: int) -> str:
    """Format a tick as a date if ticks are days apart or it is at midnight, and otherwise as a time of day."""
    if tick_interval >= DAY:
        timestamp += HOUR  # after a daylight saving change, a tick can fall at 23:00 of the previous day
    local_time = time.localtime(timestamp // SECOND)
    if tick_interval >= DAY or local_time.tm_hour == local_time.tm_min == local_time.tm_sec == 0:
        return f"{time.strftime('%a', local_time)} {local_time.tm_mday} {time.strftime('%b', local_time)}"
    return time.strftime("%H:%M:%S" if tick_interval < MINUTE else "%H:%M", local_time)
