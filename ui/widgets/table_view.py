"""The view of all tables. It selects whole rows, and keeps the selection and scroll position during live updates."""

from collections.abc import Callable, Hashable, Iterable, Sequence

from PySide6.QtCore import QEvent, QModelIndex, QRect, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QGuiApplication,
    QIcon,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QFrame, QHeaderView, QTableView

from netappmine.presentation.formatting import escape_csv_cell
from ui.widgets import colors
from ui.widgets.cell_painting import (
    INDENT_WIDTH,
    RowStyle,
    paint_cell,
    paint_icon,
    paint_placeholder,
    paint_share_bar,
    paint_sparkline,
)
from ui.widgets.flat_controls import CELL_PADDING, FlatHeaderView, FlatScrollBar
from ui.widgets.table_model import ROOT_INDEX, Column, KeyedTableModel

NO_ROW = -1
"""The row index that Qt returns for an invalid index or a position outside all rows."""
NO_SORT_COLUMN = -1


class KeyedTableView[T](QTableView):
    """It paints its rows without a delegate, because a call from Qt into Python for each cell and role is slow."""

    current_row_changed = Signal()
    """The user moved to another row. `select_key` and `show_rows` do not emit it."""
    row_activated = Signal()
    """The user double-clicked the current row or pressed Enter."""
    hover_changed = Signal()

    def __init__(self, accessible_name: str, columns: Sequence[Column[T]], get_key: Callable[[T], Hashable]) -> None:
        super().__init__()
        self.columns = columns = list(columns)  # the model and the header share this list
        self.row_model = KeyedTableModel(columns, get_key, self)
        self.get_row_style: Callable[[T], RowStyle] = lambda row: RowStyle()
        self.is_pinned: Callable[[T], bool] = lambda row: False
        """Returns whether a row stays at the top in every sort order."""
        self.get_expander_icon: Callable[[T], QIcon | None] | None = None
        """Returns the icon before the first cell."""
        self.placeholder = ""
        """The text that is displayed while there are no rows."""
        self.hovered_index = NO_ROW
        self._is_updating = False
        self.setHorizontalHeader(FlatHeaderView(columns, self))
        self.setVerticalScrollBar(FlatScrollBar())
        self.setModel(self.row_model)
        self.setAccessibleName(accessible_name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMouseTracking(True)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QTableView.ScrollMode.ScrollPerItem)
        self._column_widths = [self._compute_column_width(column) for column in columns]
        self._configure_headers()
        self.selectionModel().currentRowChanged.connect(self._on_current_row_changed)
        self.doubleClicked.connect(self.row_activated)

    @property
    def rows(self) -> list[T]:
        return self.row_model.rows

    def get_current_row(self) -> T | None:
        index = self.currentIndex()
        return self.rows[index.row()] if index.isValid() else None

    def get_selected_rows(self) -> list[T]:
        return [self.rows[index] for index in sorted(self._get_selected_indexes())]

    def select_key(self, key: Hashable) -> None:
        """Select the row with `key`, if there is one, without emitting `current_row_changed`."""
        keys = self.row_model.keys
        if key in keys and (index := keys.index(key)) not in self._get_selected_indexes():
            self._is_updating = True
            self.setCurrentIndex(self.row_model.index(index, 0))
            self._is_updating = False

    def ensure_selection(self, preferred_index: int = 0) -> None:
        """If no row is current, select the row that is nearest to `preferred_index`."""
        if self.rows and not self.currentIndex().isValid():
            self.select_key(self.row_model.keys[min(max(0, preferred_index), len(self.rows) - 1)])

    def show_rows(self, rows: Iterable[T]) -> None:
        """Replace the rows, in the header's sort order, and keep the row that the user is reading at its position."""
        rows = self._sort_rows(rows)
        old_keys = self.row_model.keys
        top_index = self.verticalScrollBar().value()
        current_index = self.currentIndex().row()
        anchor_index = self._find_anchor_index(top_index, current_index)
        anchor_key = old_keys[anchor_index] if 0 <= anchor_index < len(old_keys) else None
        current_key = old_keys[current_index] if current_index != NO_ROW else None
        self._is_updating = True
        self.setAutoScroll(False)
        self.row_model.set_rows(rows)
        new_keys = self.row_model.keys
        if current_key is not None and current_key not in new_keys:
            self.selectionModel().clear()
        self.setAutoScroll(True)
        self._is_updating = False
        self.hovered_index = min(self.hovered_index, len(self.rows) - 1)
        if anchor_key is not None and anchor_key in new_keys:
            self.updateGeometries()
            self.verticalScrollBar().setValue(top_index + new_keys.index(anchor_key) - anchor_index)
        self.viewport().update()

    def append_column(self, column: Column[T]) -> None:
        """`column` must have a fixed width."""
        index = len(self.columns)
        self.row_model.beginInsertColumns(ROOT_INDEX, index, index)
        self.columns.append(column)
        self._column_widths.append(self._compute_column_width(column))
        self.row_model.endInsertColumns()
        self.horizontalHeader().setSectionResizeMode(index, QHeaderView.ResizeMode.Fixed)
        self.horizontalHeader().resizeSection(index, self._column_widths[index])
        self._hide_optional_columns()

    def compute_height(self, row_count: int) -> int:
        """Return the height that shows the header and `row_count` rows."""
        return self.horizontalHeader().height() + row_count * self.verticalHeader().defaultSectionSize() + 2

    def copy_selection(self) -> None:
        """Copy the selected rows to the clipboard as tab-separated text."""
        lines = (
            "\t".join(escape_csv_cell(column.format_text(row)) for column in self.columns)
            for row in self.get_selected_rows()
        )
        QGuiApplication.clipboard().setText("\n".join(lines))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy_selection()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.row_activated.emit()
        elif event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            event.ignore()  # the page handles these keys
        else:
            super().keyPressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._set_hovered_index(self.rowAt(event.position().toPoint().y()))
        super().mouseMoveEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        self._set_hovered_index(NO_ROW)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._hide_optional_columns()
        super().resizeEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if not self.rows:
                paint_placeholder(painter, self.viewport().rect(), self.placeholder, self.palette())
                return
            first_index = self.rowAt(event.rect().top())
            last_index = self.rowAt(event.rect().bottom())
            if first_index == NO_ROW:
                return
            cells = [
                (column, self.columnViewportPosition(index), self.columnWidth(index))
                for index, column in enumerate(self.columns)
                if not self.isColumnHidden(index)
            ]
            for index in range(first_index, len(self.rows) if last_index == NO_ROW else last_index + 1):
                self._paint_row(painter, index, cells)

    def _configure_headers(self) -> None:
        row_height = self.fontMetrics().height() + 10
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(row_height)
        header = self.horizontalHeader()
        header.setFixedHeight(row_height)
        header.setSortIndicator(NO_SORT_COLUMN, Qt.SortOrder.AscendingOrder)
        header.setSectionsClickable(any(column.sort_key for column in self.columns))
        header.sortIndicatorChanged.connect(self._on_sort_order_changed)
        for index, column in enumerate(self.columns):
            mode = QHeaderView.ResizeMode.Fixed if column.width_sample else QHeaderView.ResizeMode.Stretch
            header.setSectionResizeMode(index, mode)
            header.resizeSection(index, self._column_widths[index])

    def _hide_optional_columns(self) -> None:
        """Hide optional columns, from the last to the first, until the others fit."""
        expander_width = INDENT_WIDTH if self.get_expander_icon else 0
        excess_width = sum(self._column_widths) + expander_width - self.viewport().width()
        for index, column in reversed(list(enumerate(self.columns))):
            self.setColumnHidden(index, column.optional and excess_width > 0)
            if column.optional:
                excess_width -= self._column_widths[index]

    def _compute_column_width(self, column: Column[T]) -> int:
        content = column.width_sample or "n" * column.min_characters
        title = f"{column.title} {'↓' if column.sort_key else ''}"
        text_width = max(map(self.fontMetrics().horizontalAdvance, (content, title)))
        return text_width + 2 * CELL_PADDING + 4 + (INDENT_WIDTH if column.get_icon else 0)

    def _sort_rows(self, rows: Iterable[T]) -> Iterable[T]:
        header = self.horizontalHeader()
        section = header.sortIndicatorSection()
        if section == NO_SORT_COLUMN or not (sort_key := self.columns[section].sort_key):
            return rows
        rows = sorted(rows, key=sort_key, reverse=header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder)
        return sorted(rows, key=self.is_pinned, reverse=True)

    def _find_anchor_index(self, top_index: int, current_index: int) -> int:
        """Return the row that must not move: the current row if it is visible, or else the top row if scrolled."""
        if top_index <= current_index <= top_index + self.verticalScrollBar().pageStep():
            return current_index
        return top_index or NO_ROW

    def _paint_row(self, painter: QPainter, index: int, cells: list[tuple[Column[T], int, int]]) -> None:
        """`cells` holds (column, left, width) for each visible column."""
        row = self.rows[index]
        palette = self.palette()
        style = self.get_row_style(row)
        top = self.rowViewportPosition(index)
        height = self.rowHeight(index)
        is_selected = self.selectionModel().isSelected(self.row_model.index(index, 0))
        if is_selected or style.highlighted or index == self.hovered_index:
            has_focus = self.hasFocus() and index == self.currentIndex().row()
            tint = colors.SELECTED_TINT if is_selected else colors.HOVERED_TINT
            painter.setPen(colors.get_accent_color(palette) if has_focus else QColor(Qt.GlobalColor.transparent))
            painter.setBrush(colors.get_tint_color(palette, tint))
            painter.drawRoundedRect(QRect(1, top + 1, self.viewport().width() - 2, height - 2), 4, 4)
        font = QFont(self.font())
        painter.setPen(colors.get_muted_text_color(palette) if style.muted else colors.get_text_color(palette))
        for cell_index, (column, left, width) in enumerate(cells):
            is_first = cell_index == 0
            rect = QRect(left + CELL_PADDING, top, width - 2 * CELL_PADDING, height)
            font.setBold(style.bold and is_first)
            painter.setFont(font)
            if is_first:
                rect.setLeft(rect.left() + style.depth * INDENT_WIDTH)
                if self.get_expander_icon:
                    if expander_icon := self.get_expander_icon(row):
                        paint_icon(painter, rect, expander_icon)
                    rect.setLeft(rect.left() + INDENT_WIDTH)
                if style.share:
                    rect = paint_share_bar(painter, rect, style, palette)
            if column.paint_content:
                column.paint_content(painter, rect, row)
            elif column.get_sparkline:
                paint_sparkline(painter, rect, column.get_sparkline(row), palette)
            else:
                paint_cell(painter, rect, column, row, style.elide_mode if is_first else None)

    def _get_selected_indexes(self) -> set[int]:
        ranges = self.selectionModel().selection().toList()
        return {index for row_range in ranges for index in range(row_range.top(), row_range.bottom() + 1)}

    def _on_sort_order_changed(self) -> None:
        self.show_rows(self.rows)

    def _on_current_row_changed(self, current: QModelIndex) -> None:
        self.viewport().update()
        if current.isValid() and not self._is_updating:
            self.current_row_changed.emit()

    def _set_hovered_index(self, index: int) -> None:
        if index != self.hovered_index:
            self.hovered_index = index
            self.viewport().update()
            self.hover_changed.emit()
