"""The Runs page: the commands that `netappmine run` has recorded, and what each contacted."""

import os
from pathlib import Path

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget

from netappmine.engine.interface import RunInterface
from netappmine.model.runs import RunReport, RunSummary
from netappmine.presentation.formatting import format_count
from netappmine.presentation.runs import format_command, format_run_duration, format_run_totals
from ui.data_source import DataSource
from ui.dialogs.prompts import prompt_for_save_path
from ui.dialogs.rule_editor import RuleEditor
from ui.pages.finding_table import FindingTable
from ui.pages.page import Page
from ui.pages.run_tables import RunTable, RunTreeRow, RunTreeTable
from ui.rule_targets import RuleTarget, parse_destinations
from ui.widgets.controls import create_action, create_button
from ui.widgets.empty_state import EmptyStateView
from ui.widgets.labels import ElidedLabel
from ui.widgets.layout import Card, create_column, create_fitted_table_card, create_row, wrap_layout
from ui.widgets.result_bar import ActionResult

EMPTY_TITLE = "No runs yet"
EMPTY_TEXT = (
    "A run records everything that one command contacts, such as an install, a build or a coding agent. "
    "Save that as a profile, and later runs can block all other destinations."
)
EXAMPLE_COMMAND = "netappmine run -- npm install"
MAX_VISIBLE_FINDINGS = 3


class RunsPage(Page):
    name = "Runs"
    needs_history = False

    def __init__(self, source: DataSource, rule_editor: RuleEditor) -> None:
        super().__init__(source, rule_editor)
        self._requested_run_id: object = None
        self.empty_state = EmptyStateView()
        self.empty_state.show_message(
            "runs", EMPTY_TITLE, EMPTY_TEXT, hint="For example, type this in a terminal:", command=EXAMPLE_COMMAND
        )
        self.run_table = RunTable()
        self.title_label = ElidedLabel(scale=1.2, bold=True)
        self.outcome_label = ElidedLabel(muted=True)
        self.totals_label = ElidedLabel()
        self.tree_table = RunTreeTable()
        self.finding_table = FindingTable()
        self.finding_table.hide()
        save_action = create_action(self, "Save the &profile…", self._prompt_for_profile_path, "Ctrl+S")
        self.save_button = create_button("Save profile…", save_action.trigger)
        self.save_button.setToolTip("Write the run's destinations to a file for <code>netappmine run --profile</code>")
        heading = create_row((create_column(self.title_label, self.outcome_label, gap=0), 1), self.save_button)
        detail = create_column(heading, (self.tree_table, 1), self.totals_label, self.finding_table, gap=6)
        self._content = wrap_layout(create_column((create_fitted_table_card(self.run_table), 1), (Card(detail), 2)))
        self._stack = QStackedWidget()
        self._stack.addWidget(self._content)
        self._stack.addWidget(self.empty_state)
        self.setLayout(create_column(self._stack))
        self.setFocusProxy(self.run_table)
        self.addAction(save_action)
        self.add_row_menu(self.tree_table, _get_rule_target)
        self.run_table.current_row_changed.connect(self.refresh_review)
        self.finding_table.row_activated.connect(self._open_finding)

    def set_subject(self, subject: object) -> None:
        """`subject` is a run's id."""
        self._requested_run_id = subject
        self._request_runs()

    def refresh_data(self) -> None:
        """Reading all runs decodes each tree, so check first whether there is a new one."""
        if self.source.summary:
            self.client.send_query(self._check_latest_run, RunInterface.read_runs, 1)
        else:
            self._show_runs([])

    def refresh_review(self) -> None:
        if summary := self.run_table.get_current_row():
            self.client.try_query(
                self._show_report, lambda _: self._request_runs(), RunInterface.read_run, summary.run.id
            )

    def showEvent(self, event: QShowEvent) -> None:
        self._request_runs()

    def save_profile(self, path: Path) -> None:
        def report_saved(entry_count: int) -> None:
            self.source.report_result(ActionResult(f"Saved {format_count(entry_count, 'destination')} to {path}"))

        if summary := self.run_table.get_current_row():
            self.client.run_action(report_saved, RunInterface.save_profile, summary.run.id, os.fsencode(path))

    def _request_runs(self) -> None:
        if self.source.summary:
            self.client.send_query(self._show_runs, RunInterface.read_runs, None)

    def _check_latest_run(self, latest: list[RunSummary]) -> None:
        if latest != self.run_table.rows[:1]:
            self._request_runs()

    def _show_runs(self, summaries: list[RunSummary]) -> None:
        self._stack.setCurrentWidget(self._content if summaries else self.empty_state)
        self.run_table.show_rows(summaries)
        self.run_table.select_key(self._requested_run_id)
        self._requested_run_id = None
        self.run_table.ensure_selection()
        self.refresh_review()

    def _show_report(self, report: RunReport) -> None:
        run = report.run
        self.title_label.setText(format_command(run.command))
        self.outcome_label.setText(
            f"Run {run.id}, in {run.working_directory}: {format_run_duration(run)}, exit status {run.exit_status}"
        )
        self.totals_label.setText(format_run_totals(report))
        self.tree_table.show_tree(report.tree)
        self.finding_table.show_findings(report.findings, group_notes=False)
        visible_count = min(len(report.findings), MAX_VISIBLE_FINDINGS)
        self.finding_table.setFixedHeight(self.finding_table.compute_height(visible_count))
        self.finding_table.setVisible(bool(report.findings))

    def _open_finding(self) -> None:
        if node := self.finding_table.get_current_row():
            self.page_requested.emit("Findings", node.value.finding.id)

    def _prompt_for_profile_path(self) -> None:
        if self.run_table.get_current_row():
            prompt_for_save_path(self, "Save the profile", "network", {"Profile": "toml"}, self.save_profile)


def _get_rule_target(row: RunTreeRow) -> RuleTarget:
    return RuleTarget(row.path[-1], destinations=parse_destinations([row.name] if row.destination else []))
