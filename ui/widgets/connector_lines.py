"""The lines that connect the items of a pattern to their applications in the roster."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from PySide6.QtCore import QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from netappmine.presentation.formatting import escape_control_characters
from ui.widgets import colors
from ui.widgets.table_view import NO_ROW, KeyedTableView

MAX_EDGE_LABELS = 4
EMPHASIZED_LINE_WIDTH = 3.2
PARENT_LINE_WIDTH = 2
CHILD_LINE_WIDTH = 1.4


class ConnectorLine(NamedTuple):
    start: QPointF
    end: QPointF
    depth: int
    is_emphasized: bool

    @property
    def width(self) -> float:
        if self.is_emphasized:
            return EMPHASIZED_LINE_WIDTH
        return CHILD_LINE_WIDTH if self.depth else PARENT_LINE_WIDTH


class ConnectorLines(QWidget):
    """The strip between two tables. Lines to an application that is scrolled out of view end at an edge label."""

    def __init__(
        self,
        item_table: KeyedTableView[Any],
        roster_table: KeyedTableView[Any],
        get_roster_indexes: Callable[[Any], Collection[int]],
    ) -> None:
        """The rows of `item_table` are tree nodes. The keys of `roster_table` are applications.

        `get_roster_indexes` returns the rows of `roster_table` to which a row of `item_table` is connected.
        """
        super().__init__()
        self._item_table = item_table
        self._roster_table = roster_table
        self._get_roster_indexes = get_roster_indexes
        self.setMinimumWidth(36)
        for table in (item_table, roster_table):
            for signal in (
                table.hover_changed,
                table.current_row_changed,
                table.verticalScrollBar().valueChanged,
                table.row_model.layoutChanged,
                table.row_model.rowsRemoved,
                table.row_model.rowsInserted,
            ):
                signal.connect(self._schedule_repaint)

    def get_emphasized_rows(self) -> set[int]:
        """Return the indexes of the hovered application's items, or else of the hovered or the current item."""
        items = self._item_table
        roster = self._roster_table
        if roster.hovered_index != NO_ROW:
            return {
                index for index, node in enumerate(items.rows) if roster.hovered_index in self._get_roster_indexes(node)
            }
        return {items.hovered_index if items.hovered_index != NO_ROW else items.currentIndex().row()} - {NO_ROW}

    def paintEvent(self, event: QPaintEvent) -> None:
        starts_by_app = defaultdict(list)
        for index, node in enumerate(self._item_table.rows):
            if (y := self._get_row_center(self._item_table, index)) is not None:
                for roster_index in self._get_roster_indexes(node):
                    starts_by_app[self._roster_table.row_model.keys[roster_index]].append((index, y, node.depth))
        emphasized_rows = self.get_emphasized_rows()
        apps = [str(key) for key in self._roster_table.row_model.keys if key in starts_by_app]
        ends_by_app, edge_labels = self._compute_line_ends(apps)
        lines = [
            ConnectorLine(QPointF(4, y), end, depth, index in emphasized_rows)
            for app, end in ends_by_app.items()
            for index, y, depth in starts_by_app[app]
        ]
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for line in sorted(lines, key=lambda line: (line.is_emphasized, -line.depth)):  # the last is on top
                is_muted = emphasized_rows and not line.is_emphasized
                get_color = colors.get_muted_graphic_color if is_muted else colors.get_accent_color
                _draw_line(painter, line, get_color(self.palette()))
            painter.setPen(colors.get_muted_text_color(self.palette()))
            for rect, text in edge_labels:
                painter.fillRect(rect, self.palette().base())
                painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)

    def _schedule_repaint(self) -> None:
        """Call `update` without the signal's arguments."""
        self.update()

    def _get_row_center(self, table: KeyedTableView[Any], index: int) -> float | None:
        """Return the y coordinate of row `index` in this widget, or None if the row is scrolled out of view."""
        y = table.rowViewportPosition(index) + table.rowHeight(index) / 2
        if not 0 <= y <= table.viewport().height():
            return None
        return self.mapFromGlobal(table.viewport().mapToGlobal(QPoint())).y() + y

    def _compute_line_ends(self, apps: list[str]) -> tuple[dict[str, QPointF], list[tuple[QRectF, str]]]:
        """Return the end point for each of `apps`, and the edge labels of those that are scrolled out of view."""
        roster = self._roster_table
        metrics = self.fontMetrics()
        label_height = metrics.height() + 4
        roster_bottom = self.mapFromGlobal(roster.mapToGlobal(QPoint())).y() + roster.height()
        max_labels = 1
        if self.width() > 5 * label_height:
            max_labels = max(1, min(MAX_EDGE_LABELS, roster_bottom // label_height // 2 - 1))
        ends_by_app = {}
        apps_above: list[str] = []
        apps_below: list[str] = []
        for app in apps:
            index = roster.row_model.keys.index(app)
            if (y := self._get_row_center(roster, index)) is not None:
                ends_by_app[app] = QPointF(self.width() - 4, y)
            elif roster.rowViewportPosition(index) < 0:
                apps_above.append(app)
            else:
                apps_below.append(app)
        edge_labels = []
        for arrow, hidden_apps, top in (
            ("↑", apps_above, 0),
            ("↓", apps_below, roster_bottom - min(len(apps_below), max_labels) * label_height),
        ):
            for index, app in enumerate(hidden_apps):
                shares_last_label = len(hidden_apps) > max_labels and index >= max_labels - 1
                text = (
                    f"{len(hidden_apps) - max_labels + 1} more" if shares_last_label else escape_control_characters(app)
                )
                text = metrics.elidedText(f"{text} {arrow}", Qt.TextElideMode.ElideMiddle, self.width() * 2 // 3)
                width = metrics.horizontalAdvance(text) + 2
                label_top = top + min(index, max_labels - 1) * label_height
                rect = QRectF(self.width() - width - 9, label_top, width, label_height)
                if index < max_labels:
                    edge_labels.append((rect, text))
                ends_by_app[app] = QPointF(rect.left() - 7, rect.center().y())
        return ends_by_app, edge_labels


def _draw_line(painter: QPainter, line: ConnectorLine, color: QColor) -> None:
    """Draw an S-shaped curve with a dot at both ends."""
    middle_x = (line.start.x() + line.end.x()) / 2
    path = QPainterPath(line.start)
    path.cubicTo(middle_x, line.start.y(), middle_x, line.end.y(), line.end.x(), line.end.y())
    painter.strokePath(path, QPen(color, line.width))
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(color)
    radius = 1.5 + line.width / 2
    for point in (line.start, line.end):
        painter.drawEllipse(point, radius, radius)
