"""The bar above every page that leads to the unanswered questions about new programs."""

from PySide6.QtCore import Signal

from netappmine.presentation.formatting import format_list
from ui.monitor_controller import MonitorController
from ui.widgets.controls import IconView, create_button
from ui.widgets.labels import ElidedLabel
from ui.widgets.layout import Card, create_row


class QuestionBar(Card):
    answer_requested = Signal()

    def __init__(self, monitor: MonitorController) -> None:
        self.text_label = ElidedLabel(bold=True)
        self.answer_button = create_button("Answer…", lambda: self.answer_requested.emit())
        icon_view = IconView(18)
        icon_view.show_symbol("trouble")
        super().__init__(create_row(icon_view, (self.text_label, 1), self.answer_button), margin=7)
        self._monitor = monitor
        self.hide()
        monitor.changed.connect(self.show_questions)

    def show_questions(self) -> None:
        names = [question.app.name for question in self._monitor.status.questions]
        if len(names) == 1:
            self.text_label.setText(f"The new program {names[0]} is waiting for your answer")
        else:
            self.text_label.setText(f"{len(names):,} new programs are waiting for your answer: {format_list(names)}")
        self.setVisible(bool(names))
