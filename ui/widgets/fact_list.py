"""A read-only list of labels and values."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from ui.widgets.labels import ElidedLabel, WrappingLabel


class FactList(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.values: dict[str, str] = {}
        """The displayed values, by label."""
        self._value_labels: list[WrappingLabel] = []
        self._grid_layout = QGridLayout(self)  # a QFormLayout clips values that wrap
        self._grid_layout.setContentsMargins(0, 0, 0, 0)
        self._grid_layout.setVerticalSpacing(3)
        self._grid_layout.setHorizontalSpacing(12)
        self._grid_layout.setColumnStretch(1, 1)

    def show_facts(self, facts: Mapping[str, str]) -> None:
        """Display `facts`. The rows are rebuilt only if the labels differ, so a text selection survives a refresh."""
        if list(facts) != list(self.values):
            for label in self.findChildren(WrappingLabel):
                label.setParent(None)
            self._value_labels = [WrappingLabel() for _ in facts]
            for row, (name, value_label) in enumerate(zip(facts, self._value_labels, strict=True)):
                value_label.setAlignment(Qt.AlignmentFlag.AlignTop)
                name_label = ElidedLabel(name, muted=True)
                name_label.setMinimumWidth(name_label.sizeHint().width())
                self._grid_layout.addWidget(name_label, row, 0, Qt.AlignmentFlag.AlignTop)
                self._grid_layout.addWidget(value_label, row, 1)
        self.values = dict(facts)
        for value_label, value in zip(self._value_labels, facts.values(), strict=True):
            value_label.setText(value)
