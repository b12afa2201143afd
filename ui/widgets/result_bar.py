"""The bar that reports the result of the latest action, with a button that usually undoes it."""

from typing import NamedTuple

from ui.widgets.controls import Callback, IconView, SymbolButton, create_action, create_button
from ui.widgets.labels import ElidedLabel
from ui.widgets.layout import Card, create_row

UNDO_TEXT = "Undo"


class ActionResult(NamedTuple):
    text: str
    on_click: Callback | None = None
    """The callback of the button. With None, the button is hidden."""
    button_text: str = UNDO_TEXT
    warning: str = ""
    """A sentence that follows `text` in the bar. The Undo menu item omits it."""

    @property
    def is_undoable(self) -> bool:
        return self.on_click is not None and self.button_text == UNDO_TEXT


class ResultBar(Card):
    def __init__(self) -> None:
        layout = create_row()
        super().__init__(layout, margin=7)
        self.result = ActionResult("")
        self.text_label = ElidedLabel()
        self.button = create_button(UNDO_TEXT, self.trigger_button)
        self._icon_view = IconView(18)
        layout.addWidget(self._icon_view)
        layout.addWidget(self.text_label, stretch=1)
        layout.addWidget(self.button)
        layout.addWidget(SymbolButton("close", create_action(self, "Dismiss", self.hide)))
        self.hide()

    def show_result(self, result: ActionResult) -> None:
        self.result = result
        self._icon_view.show_symbol("trouble" if result.warning else "accepted")
        self.text_label.setText(f"{result.text} {result.warning}".strip())
        self.button.setText(result.button_text)
        self.button.setVisible(result.on_click is not None)
        self.show()

    def set_space_reserved(self, is_reserved: bool) -> None:
        """Keep the bar's space in the layout while it is hidden, or release it."""
        size_policy = self.sizePolicy()
        size_policy.setRetainSizeWhenHidden(is_reserved)
        self.setSizePolicy(size_policy)

    def trigger_button(self) -> None:
        self.hide()
        if self.result.on_click:
            self.result.on_click()
