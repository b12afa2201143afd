"""A table of two levels, whose top-level rows expand to show their children."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon, QKeyEvent, QMouseEvent

from ui.widgets import icons
from ui.widgets.cell_painting import INDENT_WIDTH
from ui.widgets.flat_controls import CELL_PADDING
from ui.widgets.table_model import Column
from ui.widgets.table_view import NO_ROW, KeyedTableView

EXPANDER_WIDTH = CELL_PADDING + INDENT_WIDTH


class TreeNode[T](NamedTuple):
    key: Hashable
    value: T
    children: Sequence[TreeNode[T]] = ()
    depth: int = 0


class TreeTable[T](KeyedTableView[TreeNode[T]]):
    """The space key, or a click on the expander icon, expands or collapses a row."""

    def __init__(self, accessible_name: str, columns: Sequence[Column[TreeNode[T]]]) -> None:
        super().__init__(accessible_name, columns, lambda node: node.key)
        self.get_expander_icon = self._get_expander_icon
        self._roots: list[TreeNode[T]] = []
        self._is_expanded_by_default = False
        self._toggled_keys: set[Hashable] = set()

    def show_nodes(self, roots: Iterable[TreeNode[T]]) -> None:
        self._roots = list(roots)
        self.show_rows(
            node for root in self._roots for node in (root, *(root.children if self._is_expanded(root) else ()))
        )

    def reset_expansion(self, expanded: bool) -> None:
        """Discard the user's toggles, so that the next `show_nodes` expands all rows or none, and scroll to the top."""
        self._is_expanded_by_default = expanded
        self._toggled_keys = set()
        self.scrollToTop()

    def reveal_row(self, key: Hashable) -> None:
        """Select the row with `key`, expanding its parent if necessary."""
        for root in self._roots:
            if not self._is_expanded(root) and any(child.key == key for child in root.children):
                self._toggle_row(self.row_model.keys.index(root.key))
        self.select_key(key)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space:
            self._toggle_row(self.currentIndex().row())
        else:
            super().keyPressEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        if event.position().x() < EXPANDER_WIDTH:
            self._toggle_row(self.rowAt(event.position().toPoint().y()))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.position().x() < EXPANDER_WIDTH:
            self.mousePressEvent(event)
        else:
            super().mouseDoubleClickEvent(event)

    def _is_expanded(self, node: TreeNode[T]) -> bool:
        return self._is_expanded_by_default != (node.key in self._toggled_keys)

    def _toggle_row(self, index: int) -> None:
        if index != NO_ROW:
            self._toggled_keys ^= {self.rows[index].key}
            self.show_nodes(self._roots)

    def _get_expander_icon(self, node: TreeNode[T]) -> QIcon | None:
        if not node.children:
            return None
        return icons.get_symbol_icon("expanded" if self._is_expanded(node) else "collapsed")
