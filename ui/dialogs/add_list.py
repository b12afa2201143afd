"""The dialog that adds a list of trackers or threats."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from capture.process import escape_surrogates
from netappmine.enrichment.known_lists import KNOWN_LISTS
from netappmine.model.lists import ListInfo
from ui.dialogs.prompts import FormDialog, prompt_for_files
from ui.widgets.controls import create_button
from ui.widgets.labels import WrappingLabel
from ui.widgets.layout import create_row

CUSTOM_LIST_TEXT = "A file or address of my own"
HELP_TEXT = "A list marks what is on it, and a threat raises an alarm. It blocks nothing until a rule names it."


class AddListDialog(FormDialog):
    def __init__(self, parent: QWidget, on_accept: Callable[[ListInfo], object]) -> None:
        super().__init__(parent, "Add a list", "Add")
        self.preset_box = QComboBox()
        for preset in KNOWN_LISTS.values():
            self.preset_box.addItem(f"{preset.name} ({preset.kind}s)", preset.name)
        self.preset_box.addItem(CUSTOM_LIST_TEXT)
        self.kind_box = QComboBox()
        self.kind_box.addItems(["tracker", "threat"])
        self.name_edit = QLineEdit()
        self.source_edit = QLineEdit()
        self.source_edit.setAccessibleName("File or address")
        self.source_edit.setMinimumWidth(320)
        browse_button = create_button("Browse…", self._prompt_for_file)
        browse_button.setAutoDefault(False)
        self.add_field("&List", self.preset_box)
        self.form_layout.addRow("From", create_row(self.source_edit, browse_button))
        self.add_field("&Name", self.name_edit)
        self.add_field("&Kind", self.kind_box)
        self.form_layout.addRow(WrappingLabel(HELP_TEXT))
        self.preset_box.currentIndexChanged.connect(self._apply_preset)
        self.accepted.connect(lambda: on_accept(self._build_list_info()))
        self._apply_preset()

    def _build_list_info(self) -> ListInfo:
        return ListInfo(
            name=self.name_edit.text().strip(),
            kind="threat" if self.kind_box.currentText() == "threat" else "tracker",
            source=self.source_edit.text().strip(),
        )

    def _apply_preset(self) -> None:
        preset = KNOWN_LISTS.get(self.preset_box.currentData()) or ListInfo(name="", kind="tracker", source="")
        self.name_edit.setText(preset.name)
        self.kind_box.setCurrentText(preset.kind)
        self.source_edit.setText(preset.source)
        self.source_edit.setCursorPosition(0)

    def _prompt_for_file(self) -> None:
        prompt_for_files(self, "Choose a list", "Lists (*.txt *.gz)", self._set_file)

    def _set_file(self, paths: list[Path]) -> None:
        self.preset_box.setCurrentText(CUSTOM_LIST_TEXT)
        self.source_edit.setText(escape_surrogates(str(paths[0])))
        self.name_edit.setText(escape_surrogates(paths[0].stem))
