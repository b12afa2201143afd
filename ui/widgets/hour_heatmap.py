"""A heatmap of a pattern's occurrences, with one cell for each hour of each day."""

from datetime import date, timedelta
from typing import NamedTuple

from PySide6.QtCore import QPoint, QRectF, QSize
from PySide6.QtGui import QColor, QPainter, QPalette
from PySide6.QtWidgets import QSizePolicy

from netappmine.model.patterns import HourlyOccurrences
from netappmine.presentation.formatting import format_count
from netappmine.presentation.routines import NIGHT_HOURS, count_by_hour_of_day, format_hours_of_day, format_night_share
from ui.widgets import colors
from ui.widgets.chart import ALIGN_RIGHT, Chart

MAX_DAY_ROWS = 9
MIN_CELL_WIDTH = 2
HOUR_ROW_HEIGHT = 4
LABEL_GAP = 6
DAY_LABEL_SAMPLE = "Wed 00 May"
HOUR_LABEL_SAMPLE = "00:00"
MAX_SHADE_LEVEL = 8


class GridGeometry(NamedTuple):
    left: float
    top: float
    cell_width: float
    cell_height: float


class HourHeatmap(Chart):
    """Up to `MAX_DAY_ROWS` days are drawn as rows of 24 hours. More days are drawn as columns."""

    def __init__(self) -> None:
        super().__init__("When the pattern occurs")
        self.counts: dict[int, int] = {}
        """Occurrence counts, by hour since the epoch in local time."""
        self._monitored_hours: set[int] = set()
        self._all_days = range(0)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    @property
    def _days(self) -> range:
        """The latest days that fit in the width."""
        if self._has_day_rows():
            return self._all_days
        return self._all_days[-max(1, (self.width() - self._get_label_width()) // MIN_CELL_WIDTH) :]

    def sizeHint(self) -> QSize:
        """The height depends only on the data, so that no resize can clip the grid."""
        grid_height = len(self._all_days) * self.line_height if self._has_day_rows() else 24 * HOUR_ROW_HEIGHT
        return QSize(0, grid_height + sum(self._get_vertical_margins()))

    def show_occurrences(self, occurrences: HourlyOccurrences) -> None:
        self.counts, self._monitored_hours = occurrences
        hours = {*self.counts, *self._monitored_hours}
        self._all_days = range(min(hours) // 24, max(hours) // 24 + 1) if hours else range(0)
        self.updateGeometry()
        self.setAccessibleDescription(self._format_description())
        self.update()

    def format_title(self) -> str:
        night_share = format_night_share(HourlyOccurrences(self.counts, self._monitored_hours))
        return f"When it occurs; {night_share}" if night_share else "When it occurs"

    def draw_chart(self, painter: QPainter) -> None:
        if not self.counts:
            return
        palette = self.palette()
        day_color = colors.get_text_color(palette, 0.09)
        night_color = colors.get_text_color(palette, 0.2)
        unmonitored_color = colors.get_text_color(palette, 0.02)
        self.draw_legend(
            painter, [("Occurred", colors.get_accent_color(palette)), ("Day", day_color), ("Night", night_color)]
        )
        shades = _build_shades(palette)
        max_count = max(self.counts.values())
        grid = self._compute_grid()
        for day_index, day in enumerate(self._days):
            for hour in range(24):
                epoch_hour = 24 * day + hour
                if count := self.counts.get(epoch_hour):
                    color = shades[round(MAX_SHADE_LEVEL * count / max_count)]
                elif epoch_hour in self._monitored_hours:
                    color = night_color if hour in NIGHT_HOURS else day_color
                else:
                    color = unmonitored_color
                column, row = (hour, day_index) if self._has_day_rows() else (day_index, hour)
                _fill_cell(painter, grid, column, row, color)
        self._draw_axis_labels(painter, grid)

    def get_tooltip_lines(self, point: QPoint) -> list[str]:
        grid = self._compute_grid()
        column = int((point.x() - grid.left) // grid.cell_width)
        row = int((point.y() - grid.top) // grid.cell_height)
        hour, day_index = (column, row) if self._has_day_rows() else (row, column)
        if not (0 <= hour < 24 and 0 <= day_index < len(self._days)):
            return []
        epoch_hour = 24 * self._days[day_index] + hour
        is_monitored = epoch_hour in self.counts or epoch_hour in self._monitored_hours
        return [
            f"{_format_day(self._days[day_index])}, {hour:02}:00",
            format_count(self.counts.get(epoch_hour, 0), "time") if is_monitored else "Not monitored",
        ]

    def _format_description(self) -> str:
        """Describe the grid for screen readers."""
        if not self.counts:
            return ""
        days = sorted({epoch_hour // 24 for epoch_hour in self.counts})
        day_text = f"On {len(days):,} of {format_count(len(self._all_days), 'day')}, last on {_format_day(days[-1])}"
        return f"{self.format_title()}. {day_text}. {format_hours_of_day(count_by_hour_of_day(self.counts))}."

    def _draw_axis_labels(self, painter: QPainter, grid: GridGeometry) -> None:
        """Label only as many days and hours as fit without overlapping."""
        left, top, width, height = grid
        bottom_y = self.height() - self.line_height / 2
        if self._has_day_rows():
            for hour in range(0, 24, 6 if 6 * width > 1.2 * self._measure_text(HOUR_LABEL_SAMPLE) else 12):
                self.draw_label(painter, left + hour * width, bottom_y, f"{hour:02}:00")
            for index, day in enumerate(self._days):
                self.draw_label(painter, left - LABEL_GAP, top + (index + 0.5) * height, _format_day(day), ALIGN_RIGHT)
        else:
            for hour in range(0, 24, 6):
                self.draw_label(painter, left - LABEL_GAP, top + (hour + 0.5) * height, f"{hour:02}:00", ALIGN_RIGHT)
            label_width = self._measure_text(DAY_LABEL_SAMPLE)
            week_step = int((label_width + LABEL_GAP) // (7 * width)) + 1
            for index in range(0, len(self._days), 7 * week_step):
                if (x := left + index * width) + label_width <= self.width():
                    self.draw_label(painter, x, bottom_y, _format_day(self._days[index]))

    def _has_day_rows(self) -> bool:
        return len(self._all_days) <= MAX_DAY_ROWS

    def _measure_text(self, text: str) -> int:
        return self.fontMetrics().horizontalAdvance(text)

    def _get_label_width(self) -> int:
        return self._measure_text(DAY_LABEL_SAMPLE if self._has_day_rows() else HOUR_LABEL_SAMPLE) + LABEL_GAP + 2

    def _get_vertical_margins(self) -> tuple[int, int]:
        """Return the heights above the grid, for the legend, and below it, for the axis."""
        return self.line_height + LABEL_GAP, self.line_height + 2

    def _compute_grid(self) -> GridGeometry:
        top, bottom = self._get_vertical_margins()
        area = QRectF(self.rect().adjusted(self._get_label_width(), top, 0, -bottom))
        day_count = max(1, len(self._days))
        column_count, row_count = (24, day_count) if self._has_day_rows() else (day_count, 24)
        return GridGeometry(area.left(), area.top(), area.width() / column_count, max(1, area.height() / row_count))


def _build_shades(palette: QPalette) -> list[QColor]:
    """Return the cell colors by level. A higher level has more contrast."""
    strongest = colors.get_accent_color(palette, colors.STRONG_CONTRAST)
    weakest = colors.get_accent_color(palette)
    return [colors.blend_colors(strongest, weakest, level / MAX_SHADE_LEVEL) for level in range(MAX_SHADE_LEVEL + 1)]


def _fill_cell(painter: QPainter, grid: GridGeometry, column: int, row: int, color: QColor) -> None:
    """Fill one cell on whole pixels, with a gap of 1 pixel in each direction in which it exceeds 5 pixels."""
    left = round(grid.left + column * grid.cell_width)
    top = round(grid.top + row * grid.cell_height)
    right = round(grid.left + (column + 1) * grid.cell_width) - (1 if grid.cell_width > 5 else 0)
    bottom = round(grid.top + (row + 1) * grid.cell_height) - (1 if grid.cell_height > 5 else 0)
    painter.fillRect(left, top, right - left, bottom - top, color)


def _format_day(epoch_day: int) -> str:
    day = date(1970, 1, 1) + timedelta(epoch_day)
    return f"{day:%a} {day.day} {day:%b}"
