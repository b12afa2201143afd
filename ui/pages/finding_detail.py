"""The panel for one finding: its summary, evidence and process tree, and the actions that respond to it."""

import time
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QWidget

from netappmine.detection.verdict_matching import build_finding_subject
from netappmine.engine.interface import FindingInterface
from netappmine.model.findings import EvidenceTimeline, Finding, LockViolation, RelatedRoutine
from netappmine.model.live import RunningProcess
from netappmine.model.rules import Rule
from netappmine.model.time_periods import Period
from netappmine.model.verdicts import ReviewedFinding
from netappmine.presentation.advice import format_context_fields
from netappmine.presentation.finding_text import format_finding
from netappmine.presentation.formatting import format_count, format_list
from netappmine.presentation.programs import format_process
from netappmine.presentation.rules import format_rule
from ui.blocking.selections import select_target
from ui.dialogs.prompts import request_confirmation
from ui.pages.finding_table import get_status_pill
from ui.pages.page import ConnectionFilter, Page
from ui.rule_targets import get_finding_target
from ui.widgets.controls import IconView, create_button
from ui.widgets.evidence_chart import EMPTY_TIMELINE, EvidenceChart
from ui.widgets.evidence_list import EvidenceList
from ui.widgets.fact_list import FactList
from ui.widgets.labels import WrappingLabel, create_section_label
from ui.widgets.layout import Divider, create_column, create_row, create_scroll_area, wrap_layout
from ui.widgets.pills import BLOCKED_PILL, Pill, PillRow, get_severity_pill
from ui.widgets.process_tree import ProcessTree
from ui.widgets.result_bar import ActionResult

SECTION_GAP = 12
MAX_LISTED_PROCESSES = 8
DETAIL_MAX_AGE_SECONDS = 10
"""The evidence, processes and routines of the same finding are queried again only after this time."""


class FindingDetail(QWidget):
    def __init__(self, page: Page) -> None:
        super().__init__()
        self._page = page
        self._source = page.source
        self._client = page.client
        self._rule_editor = page.rule_editor
        self._finding: Finding | None = None
        self._reviewed: ReviewedFinding | None = None
        self._blocking_rules: list[Rule] = []
        self._running_processes: list[RunningProcess] = []
        self._routines_by_finding: dict[str, list[RelatedRoutine]] = {}
        self._detail_request_time = 0.0
        self._app_icon = IconView(36)
        self.pill_row = PillRow()
        self.summary_label = WrappingLabel(scale=1.15, bold=True)
        self.baseline_label = WrappingLabel()
        self.response_label = WrappingLabel()
        self._response_title = create_section_label("What to do")
        self.evidence_list = EvidenceList()
        self.process_tree = ProcessTree()
        self.facts = FactList()
        self.chart = EvidenceChart()
        self.verdict_bar = page.create_verdict_bar()
        self.allow_button = create_button("Allow", self._allow_blocked_destination)
        self.block_button = create_button("Block…", self._open_block_dialog)
        self.unblock_button = create_button("Unblock", self._unblock_traffic)
        self.end_button = create_button("End…", self._confirm_termination)
        buttons = create_row(
            self.allow_button,
            self.block_button,
            self.unblock_button,
            self.end_button,
            None,
            create_button("Application", lambda: page.show_application(self.finding.on_behalf_of or self.finding.app)),
            create_button("Connections", self.open_connections),
            gap=6,
        )
        scroll_area = create_scroll_area("The chosen finding", self._create_content_layout())
        self.setLayout(create_column((scroll_area, 1), Divider(), buttons, self.verdict_bar, gap=6))
        self._source.block_statuses.changed.connect(self._update_block_status)
        self.chart.period_selected.connect(self._open_period)

    @property
    def finding(self) -> Finding:
        assert self._finding
        return self._finding

    def show_finding(self, reviewed: ReviewedFinding) -> None:
        finding = reviewed.finding
        is_new_selection = not self._finding or self._finding.id != finding.id
        self._finding = finding
        self._reviewed = reviewed
        self._blocking_rules = rules = self._find_blocking_rules()
        text = format_finding(finding)
        self.summary_label.setText(text.summary)
        self._show_routines(self._routines_by_finding)
        self._app_icon.show_application(finding.on_behalf_of or finding.app)
        self.pill_row.show_pills(
            [
                get_severity_pill(finding.severity),
                Pill(text.kind_title),
                get_status_pill(reviewed),
                BLOCKED_PILL if rules else None,
            ]
        )
        self.response_label.setText(f"{format_rule(rules[0])}." if rules else text.advice)
        self._response_title.setText("Blocked by a rule" if rules else "What to do")
        self._response_panel.setVisible(bool(self.response_label.text()))
        self.evidence_list.show_evidence(text.evidence)
        self._evidence_panel.setVisible(bool(text.evidence))
        self.process_tree.show_processes(_list_process_names(finding))
        facts = {} if text.error else format_context_fields(finding)
        self.facts.show_facts({label: value for label, value in facts.items() if value and label != "Processes"})
        self.verdict_bar.show_subject(build_finding_subject(finding), reviewed.verdict)
        self.allow_button.setVisible(bool(self._find_lock_violation()))
        has_traffic_to_block = not rules and finding.kind not in ("stopped", "refused")
        self.block_button.setVisible(self._source.can_block and has_traffic_to_block)
        self.unblock_button.setVisible(bool(rules))
        if is_new_selection:
            self._set_running_processes([])
            self._show_timeline(EMPTY_TIMELINE)
        if is_new_selection or time.monotonic() - self._detail_request_time > DETAIL_MAX_AGE_SECONDS:
            self._request_details()

    def open_connections(self) -> None:
        finding = self.finding
        items = finding.evidence_items
        title = format_list(finding.destinations, 1) if items else ""
        self._page.show_connections(ConnectionFilter(finding.on_behalf_of or finding.app, title=title, items=items))

    def _create_content_layout(self) -> QLayout:
        titles = create_column(create_row(self.pill_row, None), self.summary_label, self.baseline_label, gap=5)
        self._evidence_panel = wrap_layout(
            create_column(create_section_label("Evidence"), self.evidence_list, None, gap=6)
        )
        self._response_panel = wrap_layout(create_column(self._response_title, self.response_label, gap=4))
        processes = create_column(create_section_label("Processes"), self.process_tree, self.facts, gap=6)
        columns = create_row(
            (self._evidence_panel, 1),
            (create_column(processes, self._response_panel, None, gap=SECTION_GAP), 1),
            gap=28,
        )
        header = create_row(self._app_icon, (titles, 1), gap=12)
        header.setAlignment(self._app_icon, Qt.AlignmentFlag.AlignTop)
        layout = create_column(
            header,
            Divider(),
            columns,
            (self.chart, 100),
            None,
            gap=SECTION_GAP,
        )
        layout.setContentsMargins(2, 4, 2, 0)
        return layout

    def _show_timeline(self, timeline: EvidenceTimeline) -> None:
        self.chart.show_timeline(timeline, self.finding.is_alarm)

    def _request_details(self) -> None:
        self._detail_request_time = time.monotonic()
        self._client.send_query(self._show_timeline, FindingInterface.read_evidence, self.finding)
        if self._source.monitor:
            self._client.send_query(self._set_running_processes, FindingInterface.find_running_processes, self.finding)
        # The actor's other findings are sent too, so that what they report is not described as usual.
        all_findings = self._source.review.findings if self._source.review else []
        findings = [finding for finding, _ in all_findings if finding.actor_key == self.finding.actor_key]
        self._client.send_query(
            self._show_routines, FindingInterface.find_related_routines, self._source.scope, findings
        )

    def _show_routines(self, routines_by_finding: dict[str, list[RelatedRoutine]]) -> None:
        self._routines_by_finding = routines_by_finding
        text = format_finding(self.finding, routines_by_finding.get(self.finding.id, ()))
        self.baseline_label.setText(" ".join(filter(None, [text.usual, text.destinations, text.extent])))

    def _open_period(self, period: Period) -> None:
        self.open_connections()
        self._page.period_selected.emit(period)

    def _find_blocking_rules(self) -> list[Rule]:
        """Return the rules that block all of the finding's traffic. A lock has the Allow button instead."""
        status = self._source.get_block_status(select_target(get_finding_target(self.finding)))
        if not (status and status.state == "blocked"):
            return []
        return [rule for rule in self._source.rules if rule.id in status.rule_ids and not rule.is_lock]

    def _update_block_status(self) -> None:
        if self._reviewed and self.isVisible() and self._find_blocking_rules() != self._blocking_rules:
            self.show_finding(self._reviewed)

    def _find_lock_violation(self) -> LockViolation | None:
        """Return the finding's lock violation, if its lock exists and still does not allow the destination."""
        for indicator in self.finding.indicators:
            if isinstance(indicator, LockViolation) and (lock := self._rule_editor.find_lock(indicator.locked_app)):
                return None if indicator.lock_entry in (lock.allowed or ()) else indicator
        return None

    def _open_block_dialog(self) -> None:
        self._rule_editor.open_block_dialog(get_finding_target(self.finding))

    def _unblock_traffic(self) -> None:
        self._rule_editor.set_blocked(select_target(get_finding_target(self.finding)), should_block=False)

    def _allow_blocked_destination(self) -> None:
        if violation := self._find_lock_violation():
            self._rule_editor.allow_destination(violation.locked_app, violation.lock_entry)

    def _set_running_processes(self, processes: list[RunningProcess]) -> None:
        self._running_processes = processes
        self.end_button.setVisible(bool(processes))

    def _confirm_termination(self) -> None:
        processes = self._running_processes
        details = [format_process(process) for process in processes[:MAX_LISTED_PROCESSES]]
        if len(processes) > MAX_LISTED_PROCESSES:
            details.append(f"And {len(processes) - MAX_LISTED_PROCESSES:,} more.")
        terminate = partial(
            self._client.run_action, self._report_termination, FindingInterface.terminate_processes, processes
        )
        question = "End it? Unsaved work is lost, and this cannot be undone."
        request_confirmation(self, question, details, "End", terminate)

    def _report_termination(self, process_count: int) -> None:
        self._set_running_processes([])
        self._source.report_result(ActionResult(f"Ended {format_count(process_count, 'process')}."))


def _list_process_names(finding: Finding) -> list[str]:
    """Return the finding's application after its known ancestors, the oldest first."""
    ancestors = finding.context.ancestors or filter(None, [finding.on_behalf_of])
    return [finding.app, *ancestors][::-1]
