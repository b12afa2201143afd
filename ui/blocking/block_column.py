"""A table's last column, with a switch in each row that shows and toggles whether its traffic is blocked."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, QRect, Qt
from PySide6.QtGui import QMouseEvent, QPainter

from netappmine.model.block_states import BlockStatus, TrafficSelection
from netappmine.presentation.block_states import format_selection, format_status_lines
from ui.blocking.switch_painting import paint_switch
from ui.data_source import DataSource
from ui.dialogs.rule_editor import RuleEditor
from ui.widgets.table_model import Column
from ui.widgets.table_view import NO_ROW, KeyedTableView

_CLICK_EVENTS = (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonRelease, QEvent.Type.MouseButtonDblClick)


class BlockColumn[T](QObject):
    """The column is added only once `source` is known to support rules."""

    def __init__(
        self,
        table: KeyedTableView[T],
        get_selection: Callable[[T], TrafficSelection],
        source: DataSource,
        rule_editor: RuleEditor,
        optional: bool = False,
    ) -> None:
        """`optional` is that of `Column`."""
        super().__init__(table)
        self.get_selection = get_selection
        self._table = table
        self._source = source
        self._rule_editor = rule_editor
        self._column = Column[T](
            "Block",
            self._format_state,
            "nnnn",
            optional=optional,
            tooltip="Click a switch, or press Ctrl+K, to block or unblock its row",
            paint_content=self._paint_cell,
            get_tooltip_lines=self._get_tooltip_lines,
        )
        source.changed.connect(self._add_column)
        source.block_statuses.changed.connect(self._repaint_table)
        self._add_column()

    def get_status(self, row: T) -> BlockStatus | None:
        return self._source.get_block_status(self.get_selection(row))

    def toggle_row(self, row: T) -> None:
        if (status := self.get_status(row)) and status.can_toggle:
            self._rule_editor.set_blocked(self.get_selection(row), not status.is_switched_on)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """A click on a switch does nothing else, such as opening the row. A double click toggles once."""
        if not (isinstance(event, QMouseEvent) and event.type() in _CLICK_EVENTS):
            return False
        index = self._table.indexAt(event.position().toPoint())
        is_in_column = index.isValid() and self._table.columns[index.column()] is self._column
        if not is_in_column or event.button() != Qt.MouseButton.LeftButton:
            return False
        if event.type() == QEvent.Type.MouseButtonPress:
            self.toggle_row(self._table.rows[index.row()])
        return True

    def _add_column(self) -> None:
        if self._source.can_block and self._column not in self._table.columns:
            self._table.append_column(self._column)
            self._table.viewport().installEventFilter(self)

    def _repaint_table(self) -> None:
        self._table.viewport().update()

    def _paint_cell(self, painter: QPainter, rect: QRect, row: T) -> None:
        status = self.get_status(row)
        if status is None or (status.state == "allowed" and not status.can_toggle):
            return
        table = self._table
        is_hovered = table.hovered_index != NO_ROW and table.rows[table.hovered_index] is row
        paint_switch(
            painter,
            rect,
            table.palette(),
            status.state,
            is_enforced=not self._source.enforcement_warning,
            is_prominent=is_hovered or table.get_current_row() is row,
        )

    def _format_state(self, row: T) -> str:
        status = self.get_status(row)
        return status.state.capitalize() if status else ""

    def _get_tooltip_lines(self, row: T) -> list[str]:
        if (status := self.get_status(row)) is None:
            return []
        hint = (
            f"Click to {'unblock' if status.is_switched_on else 'block'} {format_selection(self.get_selection(row))}."
        )
        return [
            *format_status_lines(status, self._source.rules),
            hint if status.can_toggle else "No rule can name this program.",
            self._source.enforcement_warning if status.state != "allowed" else "",
        ]
