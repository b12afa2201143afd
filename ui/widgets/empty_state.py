"""The view that replaces missing content with the reason and the next step."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontDatabase, QGuiApplication
from PySide6.QtWidgets import QLineEdit, QProgressBar, QPushButton, QWidget

from ui.widgets.controls import Callback, IconView, create_button
from ui.widgets.labels import WrappingLabel
from ui.widgets.layout import create_column, create_row, wrap_layout

MAX_WIDTH = 520
BUTTON_COUNT = 2


class EmptyStateView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._callbacks: list[Callback] = []
        self._icon_view = IconView(64)
        self.title_label = WrappingLabel(scale=1.6, bold=True)
        self.text_label = WrappingLabel(scale=1.1)
        self.hint_label = WrappingLabel()
        for label in (self.title_label, self.text_label, self.hint_label):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.command_edit = QLineEdit(readOnly=True)
        self.command_edit.setAccessibleName("Command")
        self.command_edit.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self._command_row = wrap_layout(create_row(self.command_edit, create_button("Copy", self._copy_command)))
        self.progress_bar = QProgressBar(textVisible=False)
        self.progress_bar.setAccessibleName("Progress")
        self.progress_bar.setFixedHeight(8)
        self.buttons = [self._create_action_button(index) for index in range(BUTTON_COUNT)]
        body = wrap_layout(
            create_column(
                (None, 2),
                create_row(None, self._icon_view, None),
                self.title_label,
                self.text_label,
                self.progress_bar,
                create_row(None, *self.buttons, None),
                self.hint_label,
                self._command_row,
                (None, 3),
                gap=14,
            )
        )
        body.setMaximumWidth(MAX_WIDTH)
        self.setLayout(create_row(None, (body, 100), None))

    def show_message(
        self,
        symbol: str,
        title: str,
        text: str = "",
        *,
        actions: Mapping[str, Callback] = {},
        hint: str = "",
        command: str = "",
        progress: float | None = None,
    ) -> None:
        """Display a message, and hide the parts that are empty.

        `actions` maps up to `BUTTON_COUNT` button texts to their callbacks. `command` is a shell command that the
        user can copy. `progress` is a fraction from 0 to 1.
        """
        self._icon_view.show_symbol(symbol)
        for label, label_text in ((self.title_label, title), (self.text_label, text), (self.hint_label, hint)):
            label.setText(label_text)
            label.setVisible(bool(label_text))
        self.command_edit.setText(command)
        self.command_edit.setCursorPosition(0)
        self._command_row.setVisible(bool(command))
        self.progress_bar.setVisible(progress is not None)
        self.progress_bar.setValue(round(100 * (progress or 0)))
        self._callbacks = list(actions.values())
        button_texts = iter(actions)
        for button in self.buttons:
            button_text = next(button_texts, "")
            button.setText(f"  {button_text}  ")
            button.setVisible(bool(button_text))

    def _create_action_button(self, index: int) -> QPushButton:
        button = create_button("", lambda: self._callbacks[index]())
        button.setMinimumHeight(button.sizeHint().height() + 8)
        button.setAutoDefault(True)
        return button

    def _copy_command(self) -> None:
        QGuiApplication.clipboard().setText(self.command_edit.text())
