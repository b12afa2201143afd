"""The bar that shows the progress of one background task, with a button that cancels it."""

from PySide6.QtWidgets import QProgressBar

from ui.background_tasks import BackgroundTask
from ui.widgets.controls import create_button
from ui.widgets.labels import ElidedLabel
from ui.widgets.layout import Card, create_row

PROGRESS_STEPS = 100


class TaskBar(Card):
    """It deletes itself when its task ends."""

    def __init__(self, task: BackgroundTask) -> None:
        layout = create_row()
        super().__init__(layout, margin=7)
        self._task = task
        self.text_label = ElidedLabel(f"{task.label}…")
        self.progress_bar = QProgressBar(textVisible=False, maximum=0)
        self.progress_bar.setAccessibleName(task.label)
        self.progress_bar.setFixedHeight(8)
        self.cancel_button = create_button("Cancel", task.cancel)
        layout.addWidget(self.text_label, stretch=2)
        layout.addWidget(self.progress_bar, stretch=1)
        layout.addWidget(self.cancel_button)
        self.cancel_button.setVisible(task.is_cancelable)
        task.changed.connect(self._show_progress)
        task.ended.connect(self.hide)
        task.ended.connect(self.deleteLater)

    def _show_progress(self) -> None:
        self.progress_bar.setMaximum(PROGRESS_STEPS if self._task.fraction else 0)
        self.progress_bar.setValue(round(PROGRESS_STEPS * self._task.fraction))
