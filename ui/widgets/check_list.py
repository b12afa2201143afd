"""A list widget with a check box for each of its values."""

from collections.abc import Container, Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from netappmine.presentation.formatting import escape_control_characters


class CheckList(QListWidget):
    def __init__(self, accessible_name: str) -> None:
        super().__init__()
        self.setAccessibleName(accessible_name)
        self._values: list[str] = []

    def add_values(self, values: Iterable[str], checked_values: Container[str]) -> None:
        for value in values:
            self._values.append(value)
            state = Qt.CheckState.Checked if value in checked_values else Qt.CheckState.Unchecked
            QListWidgetItem(escape_control_characters(value), self).setCheckState(state)

    def set_values(self, values: Iterable[str]) -> None:
        """Replace the values. Each is checked, unless it was unchecked before."""
        unchecked_values = set(self._values).difference(self.get_checked_values())
        new_values = list(values)
        self.clear()
        self._values.clear()
        self.add_values(new_values, set(new_values) - unchecked_values)

    def get_checked_values(self) -> tuple[str, ...]:
        return tuple(
            value for index, value in enumerate(self._values) if self.item(index).checkState() == Qt.CheckState.Checked
        )
