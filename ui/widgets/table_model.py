"""The item model of all tables. Rows are updated by key instead of being reset, so selections survive."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, QRect, Qt
from PySide6.QtGui import QIcon, QPainter

from netappmine.presentation.formatting import escape_control_characters
from ui.widgets.labels import format_tooltip
from ui.widgets.pills import Pill

type ModelIndex = QModelIndex | QPersistentModelIndex

ROOT_INDEX = QModelIndex()
ELIDE_LEFT = Qt.TextElideMode.ElideLeft
ELIDE_MIDDLE = Qt.TextElideMode.ElideMiddle
ELIDE_RIGHT = Qt.TextElideMode.ElideRight
DISPLAY_ROLE = int(Qt.ItemDataRole.DisplayRole)
TOOLTIP_ROLE = int(Qt.ItemDataRole.ToolTipRole)
ACCESSIBLE_TEXT_ROLE = int(Qt.ItemDataRole.AccessibleTextRole)
ALIGNMENT_ROLE = int(Qt.ItemDataRole.TextAlignmentRole)


@dataclass(frozen=True)
class Column[T]:
    """How one column displays a row of type `T`."""

    title: str
    format_text: Callable[[T], str]
    width_sample: str = ""
    """Text as wide as the column. If it is empty, the column stretches."""
    _: KW_ONLY
    sort_key: Callable[[T], Any] | None = None
    min_characters: int = 17
    """Optional columns are hidden until a stretching column is at least this wide."""
    numeric: bool = False
    optional: bool = False
    """Whether the column is hidden when the table is too narrow. The last optional column is hidden first."""
    tooltip: str = ""
    """The tooltip of the header."""
    elide_mode: Qt.TextElideMode = ELIDE_RIGHT
    """Host names use `ELIDE_LEFT`, so that their domain stays visible."""
    get_icon: Callable[[T], QIcon | None] | None = None
    """Returns the icon before the text."""
    get_badge: Callable[[T], QIcon | None] | None = None
    """Returns the icon after the text."""
    get_pills: Callable[[T], Iterable[Pill | None]] | None = None
    """Returns the pills after the text. None is skipped."""
    pills_only: bool = False
    """Whether the pills replace the text, which is then only copied and shown in the tooltip."""
    get_sparkline: Callable[[T], Sequence[float]] | None = None
    """Returns the values of a bar chart that replaces the text. Screen readers get the text, which describes it."""
    paint_content: Callable[[QPainter, QRect, T], None] | None = None
    """Paints the cell instead of its text."""
    get_tooltip_lines: Callable[[T], Iterable[str]] | None = None
    """Replaces the model's function of that name in this column."""

    def list_pills(self, row: T) -> list[Pill]:
        return [pill for pill in self.get_pills(row) if pill] if self.get_pills else []

    def format_accessible_text(self, row: T) -> str:
        """Return the text of the cell, followed by that of its pills."""
        pill_texts = [] if self.pills_only else [pill.text for pill in self.list_pills(row)]
        return ", ".join(filter(None, [self.format_text(row), *pill_texts]))

    @property
    def alignment(self) -> Qt.AlignmentFlag:
        horizontal = Qt.AlignmentFlag.AlignRight if self.numeric else Qt.AlignmentFlag.AlignLeft
        return horizontal | Qt.AlignmentFlag.AlignVCenter


def create_pill_column[T](
    title: str, get_pills: Callable[[T], Iterable[Pill | None]], width_sample: str, **options: Any
) -> Column[T]:
    """Return a sortable column of pills, wide enough for a pill of `width_sample`. `options` are those of `Column`."""

    def format_text(row: T) -> str:
        return ", ".join(pill.text for pill in get_pills(row) if pill)

    options = {"sort_key": format_text, **options}
    return Column(title, format_text, f"{width_sample}n", get_pills=get_pills, pills_only=True, **options)


class KeyedTableModel[T](QAbstractTableModel):
    def __init__(
        self, columns: Sequence[Column[T]], get_key: Callable[[T], Hashable], parent: QObject | None = None
    ) -> None:
        super().__init__(parent)
        self.columns = columns
        self.rows: list[T] = []
        self.keys: list[Hashable] = []
        self.get_tooltip_lines: Callable[[T], Iterable[str]] = lambda row: ()
        """Returns the lines of a row's tooltip that follow the text of the cell."""
        self._get_key = get_key
        self._row_count = 0

    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return 0 if parent.isValid() else self._row_count

    def columnCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def data(self, index: ModelIndex, role: int = DISPLAY_ROLE) -> Any:
        if role not in (DISPLAY_ROLE, TOOLTIP_ROLE, ACCESSIBLE_TEXT_ROLE) or not index.isValid():
            return None
        row = self.rows[index.row()]
        column = self.columns[index.column()]
        if role == DISPLAY_ROLE:
            return escape_control_characters(column.format_text(row))
        text = column.format_accessible_text(row)
        if role == ACCESSIBLE_TEXT_ROLE:
            return escape_control_characters(text)
        return format_tooltip(text, *(column.get_tooltip_lines or self.get_tooltip_lines)(row))

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = DISPLAY_ROLE) -> Any:
        if role not in (DISPLAY_ROLE, TOOLTIP_ROLE, ALIGNMENT_ROLE) or orientation != Qt.Orientation.Horizontal:
            return None
        column = self.columns[section]
        values = {DISPLAY_ROLE: column.title, TOOLTIP_ROLE: column.tooltip or None, ALIGNMENT_ROLE: column.alignment}
        return values[role]

    def set_rows(self, rows: Iterable[T]) -> None:
        """Replace the rows in three steps: append the new keys, reorder with the removed keys last, and truncate."""
        rows = list(rows)
        keys = _deduplicate_keys(list(map(self._get_key, rows)))
        if keys != self.keys:
            self._append_new_rows(rows, keys)
            kept_keys = set(keys)
            removed_indexes = [index for index, key in enumerate(self.keys) if key not in kept_keys]
            self._reorder_rows(
                [*rows, *(self.rows[index] for index in removed_indexes)],
                [*keys, *(self.keys[index] for index in removed_indexes)],
            )
            if removed_indexes:
                self.beginRemoveRows(ROOT_INDEX, len(rows), self._row_count - 1)
                self._store_rows(rows, keys)
                self.endRemoveRows()
        elif rows != self.rows:
            self.rows = rows
            self.dataChanged.emit(self.index(0, 0), self.index(len(rows) - 1, len(self.columns) - 1))

    def _append_new_rows(self, rows: list[T], keys: list[Hashable]) -> None:
        old_keys = set(self.keys)
        if new_indexes := [index for index, key in enumerate(keys) if key not in old_keys]:
            self.beginInsertRows(ROOT_INDEX, self._row_count, self._row_count + len(new_indexes) - 1)
            self._store_rows(
                [*self.rows, *(rows[index] for index in new_indexes)],
                [*self.keys, *(keys[index] for index in new_indexes)],
            )
            self.endInsertRows()

    def _reorder_rows(self, rows: list[T], keys: list[Hashable]) -> None:
        """`keys` is a permutation of the current keys. Each persistent index follows its key."""
        self.layoutAboutToBeChanged.emit()
        old_indexes = self.persistentIndexList()
        row_by_key = {key: index for index, key in enumerate(keys)}
        new_indexes = [self.index(row_by_key[self.keys[index.row()]], index.column()) for index in old_indexes]
        self._store_rows(rows, keys)
        self.changePersistentIndexList(old_indexes, new_indexes)
        self.layoutChanged.emit()

    def _store_rows(self, rows: list[T], keys: list[Hashable]) -> None:
        self.rows = rows
        self.keys = keys
        self._row_count = len(rows)


def _deduplicate_keys(keys: list[Hashable]) -> list[Hashable]:
    """Replace each repeated key in `keys` by (key, number of earlier occurrences), and return `keys`."""
    if len(set(keys)) < len(keys):
        counts: Counter[Hashable] = Counter()
        for index, key in enumerate(keys):
            if counts[key]:
                keys[index] = (key, counts[key])
            counts[key] += 1
    return keys
