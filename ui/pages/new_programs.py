"""The part of the Rules page that sets the policy for new programs, and lists the unanswered questions."""

from PySide6.QtWidgets import QComboBox, QWidget

from netappmine.concepts.clock import get_current_timestamp
from netappmine.concepts.destinations import get_peer
from netappmine.model.questions import NewProgramQuestion
from netappmine.presentation.questions import format_question
from ui.data_source import DataSource
from ui.dialogs.question import QuestionDialog, get_question_pills
from ui.dialogs.rule_editor import POLICY_LABELS, RuleEditor
from ui.monitor_controller import MonitorController
from ui.widgets import icons
from ui.widgets.controls import create_button
from ui.widgets.labels import ElidedLabel
from ui.widgets.layout import create_column, create_row
from ui.widgets.table_model import Column
from ui.widgets.table_view import KeyedTableView

MAX_VISIBLE_QUESTIONS = 3


class NewProgramsPanel(QWidget):
    def __init__(self, source: DataSource, monitor: MonitorController, rule_editor: RuleEditor) -> None:
        super().__init__()
        self._source = source
        self._monitor = monitor
        self._rule_editor = rule_editor
        self.policy_box = QComboBox()
        self.policy_box.setAccessibleName("Policy for new programs")
        for action, label in POLICY_LABELS.items():
            self.policy_box.addItem(label, action)
        columns: list[Column[NewProgramQuestion]] = [
            Column(
                "Waiting for your answer",
                lambda question: question.app.name,
                "n" * 16,
                get_icon=lambda question: icons.get_app_icon(question.app.name),
            ),
            Column("Destination", lambda question: get_peer(question.contact), get_pills=get_question_pills),
        ]
        self.question_table = KeyedTableView("Questions", columns, lambda question: question.app.key)
        self.question_table.row_model.get_tooltip_lines = lambda question: [format_question(question)]
        self.answer_button = create_button("Answer…", self._open_current_question)
        heading = create_row(
            (ElidedLabel("New programs", scale=1.2, bold=True), 1), self.answer_button, self.policy_box
        )
        self.setLayout(create_column(heading, self.question_table, gap=6))
        self.question_table.row_activated.connect(self._open_current_question)
        self.policy_box.activated.connect(self._set_policy)
        monitor.changed.connect(self.refresh_view)

    def refresh_view(self) -> None:
        now = get_current_timestamp()
        policies = (rule for rule in self._source.rules if rule.is_new_programs_policy and rule.is_active(now))
        action = next((rule.new_programs for rule in policies), "allow")
        self.policy_box.setCurrentIndex(self.policy_box.findData(action))
        questions = self._monitor.status.questions
        self.question_table.show_rows(questions)
        self.question_table.ensure_selection()
        visible_count = min(len(questions), MAX_VISIBLE_QUESTIONS)
        self.question_table.setFixedHeight(self.question_table.compute_height(visible_count))
        self.question_table.setVisible(bool(questions))
        self.answer_button.setVisible(bool(questions))

    def open_question(self, app_key: str) -> None:
        for question in self._monitor.status.questions:
            if question.app.key == app_key:
                QuestionDialog(self.window(), self._source, self._rule_editor, question).open()

    def _open_current_question(self) -> None:
        if question := self.question_table.get_current_row():
            self.open_question(question.app.key)

    def _set_policy(self) -> None:
        self._rule_editor.set_new_programs_policy(self.policy_box.currentData())
        self.refresh_view()  # shows the old policy until the new one is stored
