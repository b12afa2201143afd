"""The base class of form dialogs, and small prompts: errors, confirmations, files and periods."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import QDateTime, Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QDateTimeEdit, QDialog, QDialogButtonBox, QFileDialog, QFormLayout, QMessageBox, QWidget

from netappmine.concepts.time_units import MINUTE, SECOND
from netappmine.model.time_periods import Period
from netappmine.presentation.formatting import escape_control_characters, format_sentence
from ui.widgets.controls import Callback
from ui.widgets.labels import WrappingLabel
from ui.widgets.layout import create_column

MILLISECOND = SECOND // 1000


class FormDialog(QDialog):
    """A dialog with labeled fields, an OK button and a Cancel button. It is deleted when it closes."""

    def __init__(self, parent: QWidget, title: str, ok_text: str = "OK") -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.form_layout = QFormLayout()
        self.form_layout.setVerticalSpacing(10)
        self.button_box = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        self.ok_button = self.button_box.button(QDialogButtonBox.StandardButton.Ok)
        self.ok_button.setText(ok_text)
        for button in self.button_box.buttons():
            button.setIcon(QIcon())  # no other button has an icon
        self.button_box.accepted.connect(self.accept)
        self.button_box.rejected.connect(self.reject)
        layout = create_column(self.form_layout, None, self.button_box, gap=14)
        layout.setContentsMargins(18, 18, 18, 14)
        self.setLayout(layout)

    def add_field(self, label: str, field: QWidget) -> None:
        """Add a row. `label` may mark a mnemonic with "&", and is also the accessible name of `field`."""
        field.setAccessibleName(label.replace("&", ""))
        self.form_layout.addRow(label, field)
        if not self.focusWidget():  # if OK is disabled, Cancel would get the focus, and Enter would cancel
            field.setFocus()


def show_error(parent: QWidget, message: str) -> None:
    message_box = QMessageBox(QMessageBox.Icon.Warning, "NetAppMine", "", parent=parent)
    message_box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    message_box.setTextFormat(Qt.TextFormat.PlainText)
    message_box.setText(escape_control_characters(format_sentence(message)))
    message_box.open()


def request_confirmation(
    parent: QWidget, question: str, details: Sequence[str], ok_text: str, on_confirm: Callback
) -> None:
    """Confirm an irreversible action. The OK button is not the default button, so Enter does not confirm."""
    dialog = FormDialog(parent, title=ok_text, ok_text=ok_text)
    for label in (WrappingLabel(question, bold=True), *map(WrappingLabel, details)):
        dialog.form_layout.addRow(label)
    dialog.ok_button.setAutoDefault(False)
    dialog.setMinimumWidth(460)
    dialog.accepted.connect(on_confirm)
    dialog.open()
    dialog.ok_button.setDefault(False)  # showing the button box makes it the default


def prompt_for_files(parent: QWidget, title: str, name_filter: str, on_select: Callable[[list[Path]], object]) -> None:
    dialog = QFileDialog(parent, title, "", f"{name_filter};;All files (*)")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
    dialog.filesSelected.connect(lambda file_names: on_select(list(map(Path, file_names))))
    dialog.open()


def prompt_for_save_path(
    parent: QWidget,
    title: str,
    default_stem: str,
    suffixes_by_format: Mapping[str, str],
    on_select: Callable[[Path], object],
) -> None:
    """Prompt for an output file. The first entry of `suffixes_by_format` is the default format."""
    suffixes_by_filter = {f"{format_name} (*.{suffix})": suffix for format_name, suffix in suffixes_by_format.items()}
    dialog = QFileDialog(parent, title, "", ";;".join(suffixes_by_filter))
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(next(iter(suffixes_by_format.values())))
    dialog.selectFile(f"{default_stem}.{dialog.defaultSuffix()}")
    dialog.filterSelected.connect(lambda name_filter: dialog.setDefaultSuffix(suffixes_by_filter[name_filter]))
    dialog.fileSelected.connect(lambda file_name: on_select(Path(file_name)))
    dialog.open()


def prompt_for_period(parent: QWidget, initial: Period, on_select: Callable[[Period], object]) -> None:
    """Prompt for two times, in either order. `initial` is widened to whole minutes."""
    dialog = FormDialog(parent, "Choose a period")
    edits = []
    for label, epoch_minute in (("From", initial.since // MINUTE), ("Up to", initial.until // MINUTE + 1)):
        edit = QDateTimeEdit(QDateTime.fromSecsSinceEpoch(60 * epoch_minute))
        edit.setCalendarPopup(True)
        edit.setDisplayFormat("yyyy-MM-dd HH:mm")
        dialog.add_field(label, edit)
        edits.append(edit)

    def submit_period() -> None:
        timestamps = (max(0, MILLISECOND * edit.dateTime().toMSecsSinceEpoch()) for edit in edits)
        on_select(Period(*sorted(timestamps)))

    dialog.accepted.connect(submit_period)
    dialog.open()
