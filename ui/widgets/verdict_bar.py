"""The controls that accept or flag a finding or routine, or display its verdict."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from netappmine.concepts.clock import get_current_timestamp
from netappmine.model.verdicts import (
    ACCEPTED,
    FLAGGED,
    PATTERN_KIND,
    VERDICT_SCOPES,
    Verdict,
    VerdictSubject,
    build_purpose_verdict,
)
from netappmine.presentation.findings import format_verdict
from netappmine.presentation.formatting import format_timestamp
from ui.widgets.controls import IconView, create_action, create_action_button, create_button
from ui.widgets.labels import ElidedLabel, format_tooltip
from ui.widgets.layout import create_row, wrap_layout

MIN_WIDTH_WITH_NOTE = 420
"""In a narrower bar, the note field is hidden."""


class VerdictBar(QWidget):
    verdict_given = Signal(object)
    """Carries the new `Verdict`."""
    undo_requested = Signal(object)
    """Carries the id of the displayed verdict."""

    def __init__(self) -> None:
        super().__init__()
        self._subject: VerdictSubject | None = None
        self._verdict: Verdict | None = None
        self._scope_verdicts: list[Verdict] = []
        """For each item of `scope_box`, the verdict that Accept would give."""
        self.scope_box = QComboBox()
        self.scope_box.setAccessibleName("How far the verdict reaches")
        self.scope_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.note_edit = QLineEdit(placeholderText="Note")
        self.note_edit.setAccessibleName("A note on the verdict")
        self.accept_action = create_action(self, "&Accept as normal", lambda: self._emit_verdict(ACCEPTED), "Ctrl+Y")
        self.flag_action = create_action(self, "&Flag as wrong", lambda: self._emit_verdict(FLAGGED), "Ctrl+G")
        self._icon_view = IconView(20)
        self.verdict_label = ElidedLabel()
        self._input_row = wrap_layout(
            create_row(
                create_action_button("Accept", self.accept_action),
                create_action_button("Flag", self.flag_action),
                self.scope_box,
                (self.note_edit, 1),
                gap=6,
            )
        )
        self._verdict_row = wrap_layout(
            create_row(self._icon_view, (self.verdict_label, 1), create_button("Undo", self._request_undo), gap=6)
        )
        self.setLayout(create_row(self._input_row, self._verdict_row))
        self.show_subject(None, None)

    def show_subject(self, subject: VerdictSubject | None, verdict: Verdict | None) -> None:
        """Display `verdict` if there is one, and otherwise the input controls, which a `subject` enables."""
        if subject != self._subject:
            self.note_edit.clear()
            if subject:
                self._fill_scope_box(subject)
        self._subject = subject
        self._verdict = verdict
        self._input_row.setVisible(not verdict)
        self._input_row.setEnabled(bool(subject))
        self._verdict_row.setVisible(bool(verdict))
        if verdict:
            self._icon_view.show_symbol(verdict.answer)
            parts = (
                f"{verdict.answer.capitalize()} on {format_timestamp(verdict.time, with_seconds=False)}",
                verdict.note,
                format_verdict(verdict),
            )
            self.verdict_label.setText("  ·  ".join(filter(None, parts)))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.note_edit.setVisible(self.width() >= MIN_WIDTH_WITH_NOTE)

    def _fill_scope_box(self, subject: VerdictSubject) -> None:
        verdicts_by_label = _build_scope_verdicts(subject)
        self._scope_verdicts = list(verdicts_by_label.values())
        self.scope_box.clear()
        for index, (label, verdict) in enumerate(verdicts_by_label.items()):
            self.scope_box.addItem(label)
            self.scope_box.setItemData(index, format_tooltip(format_verdict(verdict)), Qt.ItemDataRole.ToolTipRole)

    def _emit_verdict(self, answer: str) -> None:
        """A shortcut that repeats the displayed verdict's answer is ignored."""
        if self._subject and not (self._verdict and self._verdict.answer == answer):
            verdict = self._scope_verdicts[self.scope_box.currentIndex()]
            self.verdict_given.emit(
                verdict._replace(answer=answer, note=self.note_edit.text(), time=get_current_timestamp())
            )

    def _request_undo(self) -> None:
        if self._verdict:
            self.undo_requested.emit(self._verdict.id)


def _build_scope_verdicts(subject: VerdictSubject) -> dict[str, Verdict]:
    """Return a verdict for each scope that `subject` offers, by its label."""
    labels = (
        "for these destinations" if len(subject.destinations) > 1 else "for this destination",
        "for the domain or network",
        "for all its routines" if PATTERN_KIND in subject.kinds else "for this kind",
        "for the application",
    )
    verdicts = {
        label: subject.build_verdict(ACCEPTED, scope) for label, scope in zip(labels, VERDICT_SCOPES, strict=True)
    }
    if purpose := subject.routine_purpose:
        app = subject.on_behalf_of or subject.app
        app_key = subject.behalf_key or subject.app_key
        verdicts[f"for all its {purpose}"] = build_purpose_verdict(ACCEPTED, purpose, app, app_key)
        verdicts[f"for {purpose} everywhere"] = build_purpose_verdict(ACCEPTED, purpose)
    return verdicts
