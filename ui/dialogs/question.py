"""The dialog that asks whether a new program may use the network."""

from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QDialogButtonBox, QWidget

from netappmine.catalog.destinations import classify_contact
from netappmine.concepts.clock import get_current_timestamp
from netappmine.daemon.ipc.monitor_protocol import AnswerQuestion
from netappmine.enrichment.owners import get_address_country
from netappmine.model.block_states import RuleChange
from netappmine.model.questions import NewProgramQuestion, QuestionAnswer
from netappmine.presentation.questions import (
    ANSWER_LABELS,
    format_answer_effect,
    format_answer_result,
    format_hold_state,
    format_question,
    format_question_fields,
    format_question_title,
)
from ui.data_source import DataSource
from ui.dialogs.prompts import FormDialog
from ui.dialogs.rule_editor import RuleEditor
from ui.widgets.colors import ColorRole
from ui.widgets.controls import IconView, create_button
from ui.widgets.fact_list import FactList
from ui.widgets.labels import ElidedLabel, WrappingLabel
from ui.widgets.layout import Card, create_column, create_row
from ui.widgets.pills import Pill, PillRow, get_country_pill, get_purpose_pill
from ui.widgets.result_bar import ActionResult

COUNTDOWN_INTERVAL_MS = 500


class QuestionDialog(FormDialog):
    """No answer is the default, so that Enter decides nothing. It closes if the question is answered elsewhere."""

    def __init__(
        self, parent: QWidget, source: DataSource, rule_editor: RuleEditor, question: NewProgramQuestion
    ) -> None:
        super().__init__(parent, "New program")
        assert source.monitor
        self._source = source
        self._monitor = source.monitor
        self._rule_editor = rule_editor
        self._question = question
        self.setMinimumWidth(560)
        icon_view = IconView(44)
        icon_view.show_application(question.app.name)
        pill_row = PillRow()
        pill_row.show_pills(get_question_pills(question))
        title_label = WrappingLabel(format_question_title(question), scale=1.3, bold=True)
        self.facts = FactList()
        self.facts.show_facts(format_question_fields(question))
        self.hold_label = ElidedLabel(muted=True)
        self.form_layout.addRow(
            create_row(icon_view, (create_column(title_label, create_row(pill_row, None), gap=2), 1))
        )
        self.form_layout.addRow(WrappingLabel(f"{format_question(question)}."))
        self.form_layout.addRow(Card(create_column(self.facts)))
        self.answer_buttons = {
            answer: create_button(label, partial(self._send_answer, answer)) for answer, label in ANSWER_LABELS.items()
        }
        button_width = max(button.sizeHint().width() for button in self.answer_buttons.values())
        for answer, button in self.answer_buttons.items():
            effect = format_answer_effect(question, answer)
            button.setAutoDefault(False)
            button.setFixedWidth(button_width)
            button.setAccessibleDescription(effect)
            self.form_layout.addRow(create_row(button, (WrappingLabel(effect), 1)))
        self.form_layout.addRow(self.hold_label)
        self.button_box.removeButton(self.ok_button)
        later_button = self.button_box.button(QDialogButtonBox.StandardButton.Cancel)
        later_button.setText("Decide later")
        later_button.setFocus()
        countdown_timer = QTimer(self)
        countdown_timer.timeout.connect(self._show_hold_state)
        countdown_timer.start(COUNTDOWN_INTERVAL_MS)
        self._show_hold_state()
        self._monitor.changed.connect(self._close_if_answered)

    def _show_hold_state(self) -> None:
        self.hold_label.setText(format_hold_state(self._question, get_current_timestamp()))

    def _send_answer(self, answer: QuestionAnswer) -> None:
        source = self._source
        rule_editor = self._rule_editor
        app_key = self._question.app.key
        answered_at = get_current_timestamp()
        text = format_answer_result(self._question, answer)

        def remove_answer_rules() -> None:
            """The monitor creates the rule, so it is known here only by its application and its time."""
            rules = (rule for rule in source.rules if rule.app_key == app_key and rule.time >= answered_at)
            rule_editor.apply_change(RuleChange(removed=tuple(rules)), text)

        self._monitor.requested.emit(AnswerQuestion(app_key, answer))
        source.report_result(ActionResult(text, remove_answer_rules))
        self.accept()

    def _close_if_answered(self) -> None:
        if all(question.app.key != self._question.app.key for question in self._monitor.status.questions):
            self.reject()


def get_question_pills(question: NewProgramQuestion) -> list[Pill | None]:
    contact = question.contact
    origin = question.provenance.origin
    return [
        Pill(origin.capitalize(), ColorRole.OK if origin == "packaged" else ColorRole.WARNING) if origin else None,
        get_purpose_pill(classify_contact(contact.host, contact.proto, contact.port, contact.direction).purpose),
        get_country_pill(get_address_country(contact.ip)),
        *(Pill(list_name, ColorRole.TRACKING, "tracker") for list_name in question.list_names),
    ]
