"""The Findings page: the alarms and notes, and the review of the routines that were learned as normal."""

from PySide6.QtWidgets import QCheckBox, QStackedWidget

from netappmine.presentation.findings import format_learning_progress
from ui.data_source import DataSource
from ui.dialogs.rule_editor import RuleEditor
from ui.messages import LEARNED_REVIEW_ID
from ui.pages.finding_detail import FindingDetail
from ui.pages.finding_table import FindingTable
from ui.pages.learned_review import LearnedReview
from ui.pages.page import Page
from ui.rule_targets import get_finding_target
from ui.widgets.controls import create_action
from ui.widgets.empty_state import EmptyStateView
from ui.widgets.labels import ElidedLabel
from ui.widgets.layout import Card, create_column, create_fitted_table_card, create_row, create_tabs, wrap_layout
from ui.widgets.verdict_bar import VerdictBar


class FindingsPage(Page):
    name = "Findings"
    has_verdict_bar = True

    def __init__(self, source: DataSource, rule_editor: RuleEditor) -> None:
        super().__init__(source, rule_editor)
        self._requested_id = ""
        """The finding to select as soon as it is listed."""
        self.table = FindingTable()
        self.detail = FindingDetail(self)
        self.learned_review = LearnedReview(self)
        self.learning_label = ElidedLabel(muted=True)
        self.show_accepted_box = QCheckBox("Show accepted")
        self.empty_state = EmptyStateView()
        self._content = wrap_layout(
            create_column((create_fitted_table_card(self.table), 1), (Card(create_column(self.detail)), 2))
        )
        self._stack = QStackedWidget()
        self._stack.addWidget(self.empty_state)
        self._stack.addWidget(self._content)
        self.tabs = create_tabs("Findings", {"Alarms and notes": self._stack, "Learned as normal": self.learned_review})
        footer = create_row((self.learning_label, 1), self.show_accepted_box)
        self.setLayout(create_column((self.tabs, 1), footer, gap=4))
        self.setFocusProxy(self.table)
        connections_action = create_action(self, "Show its connections", self._open_connections)
        self.addActions(
            [
                create_action(self, "&Accept as normal", lambda: self.verdict_bar.accept_action.trigger(), "Ctrl+Y"),
                create_action(self, "&Flag as wrong", lambda: self.verdict_bar.flag_action.trigger(), "Ctrl+G"),
                connections_action,
                create_action(self, "Show or hide accepted findings", self.show_accepted_box.toggle),
                create_action(self, "Review what was &learned", lambda: self.set_subject(LEARNED_REVIEW_ID)),
            ]
        )
        self.add_row_menu(self.table, lambda node: get_finding_target(node.value.finding), connections_action)
        self.show_accepted_box.toggled.connect(self.refresh_review)
        self.tabs.currentChanged.connect(self.refresh_review)
        self.table.current_row_changed.connect(self._show_current_finding)
        self.table.row_activated.connect(connections_action.trigger)

    @property
    def verdict_bar(self) -> VerdictBar:
        """The verdict bar of the current tab."""
        is_learned_tab = self.tabs.currentWidget() is self.learned_review
        return self.learned_review.verdict_bar if is_learned_tab else self.detail.verdict_bar

    def set_subject(self, subject: object) -> None:
        """`subject` is a finding id or `LEARNED_REVIEW_ID`."""
        self._requested_id = str(subject)
        self.tabs.setCurrentWidget(self.learned_review if subject == LEARNED_REVIEW_ID else self._stack)

    def refresh_data(self) -> None:
        self.refresh_review()

    def refresh_review(self) -> None:
        review = self.source.review
        self.learning_label.setText(format_learning_progress(review.learning) if review else "")
        self.show_accepted_box.setVisible(bool(review and len(review.findings) > len(review.pending_findings)))
        if self.tabs.currentWidget() is self.learned_review:
            self.learned_review.refresh_routines()
            return
        findings = []
        if review:
            findings = review.findings if self.show_accepted_box.isChecked() else review.pending_findings
        previous_index = self.table.currentIndex().row()
        self.table.show_findings(findings)
        if any(reviewed.finding.id == self._requested_id for reviewed in findings):
            self.table.reveal_row(self._requested_id)
            self._requested_id = ""
        self.table.ensure_selection(previous_index)  # after a verdict removes a row, this selects the next one
        self._stack.setCurrentWidget(self._content if findings else self.empty_state)
        self._show_current_finding()
        self._fill_empty_state()

    def _fill_empty_state(self) -> None:
        review = self.source.review
        if not review:
            text = "Each connection is being compared with what went before it."
            self.empty_state.show_message("starting", "Evaluating…", text)
        elif review.learning.completed_share < 1:
            text = "Nothing suspect has been seen. Use your computer as usual; its routines can be read already."
            self.empty_state.show_message("starting", "Still learning", text, progress=review.learning.completed_share)
        else:
            text = "Every application has kept to its habits, or you have accepted what changed."
            self.empty_state.show_message("watching", "Nothing to review", text)

    def _show_current_finding(self) -> None:
        if node := self.table.get_current_row():
            self.detail.show_finding(node.value)
        else:
            self.detail.verdict_bar.show_subject(None, None)

    def _open_connections(self) -> None:
        if self.table.get_current_row():
            self.detail.open_connections()
