"""The Changes page: what a period adds to, or drops from, the history before it, and a summary of its activity."""

import time
from functools import partial

from PySide6.QtGui import QResizeEvent

from netappmine.concepts.clock import compute_time_steps
from netappmine.engine.interface import ChangeInterface, PatternInterface, QueryInterface
from netappmine.model.changes import ChangeReport
from netappmine.model.patterns import DatasetPatterns
from netappmine.model.time_periods import ALL_TIME, Period
from netappmine.model.traffic import QueryScope
from netappmine.presentation import changes as text
from netappmine.presentation.formatting import format_count, format_size, format_timestamp
from ui.blocking.selections import select_application
from ui.data_source import DataSource
from ui.dialogs.rule_editor import RuleEditor
from ui.pages.change_tables import ChangeRow, ChangeTable, create_activity_table
from ui.pages.page import ConnectionFilter, Page
from ui.rule_targets import RuleTarget
from ui.widgets.controls import create_action, create_button
from ui.widgets.labels import ElidedLabel, WrappingLabel
from ui.widgets.layout import Card, Divider, create_column, create_row, create_table_card
from ui.widgets.stat_button import StatButton
from ui.widgets.traffic_chart import TrafficChart

CHART_HEIGHT = 130
MIN_HEIGHT_WITH_CHART = 690
REFRESH_INTERVAL_SECONDS = 60
"""A comparison can take a second, so it is not repeated for each new summary."""


class ChangesPage(Page):
    """While "All time" is selected, it shows the last day, or the time since its last view if that is longer."""

    name = "Changes"

    def __init__(self, source: DataSource, rule_editor: RuleEditor) -> None:
        super().__init__(source, rule_editor)
        self.report: ChangeReport | None = None
        self._requested_scope: QueryScope | None = None
        self._request_time = 0.0
        self.title_label = ElidedLabel("Comparing…", scale=1.35, bold=True)
        self.period_label = ElidedLabel(muted=True)
        self.chart = TrafficChart()
        self.chart.setFixedHeight(CHART_HEIGHT)
        self.summary_label = WrappingLabel()
        self.stat_buttons = {name: StatButton(name) for name in ("Alarms", "Notes", "Blocked", "Sent", "Received")}
        self.table = ChangeTable()
        self.detail_label = WrappingLabel()
        self.activity_table = create_activity_table()
        self.alarm_button = create_button("Alarm", self._open_alarm)
        self.routine_button = create_button("Routine", self._open_routine)
        self.block_button = create_button("Block…", self._block_current_change)
        buttons = create_row(
            self.block_button,
            None,
            self.alarm_button,
            create_button("Application", self._open_application),
            self.routine_button,
            create_button("Connections", self._open_connections),
            gap=6,
        )
        heading = create_column(self.title_label, self.period_label, gap=0)
        header = create_column(
            create_row((heading, 1), *self.stat_buttons.values(), gap=6), self.summary_label, self.chart, gap=4
        )
        self._change_card = Card(create_column((self.table, 1), Divider(), self.detail_label, buttons, gap=5), margin=8)
        self._change_card.hide()
        self._header_card = Card(header)
        activity_card = create_table_card(self.activity_table)
        self.setLayout(create_column(self._header_card, (self._change_card, 5), (activity_card, 3)))
        self.setFocusProxy(self.table)
        self._connect_actions()

    def set_subject(self, subject: object) -> None:
        """`subject` is the `ChangeReport` of the current scope, which is then not requested again."""
        assert isinstance(subject, ChangeReport)
        self._requested_scope = self.scope
        self._request_time = time.monotonic()
        self._show_report(subject)

    def refresh_data(self) -> None:
        if self.scope != self._requested_scope or time.monotonic() > self._request_time + REFRESH_INTERVAL_SECONDS:
            self._request_report()

    def refresh_review(self) -> None:
        """Compare again if a finding in the report has been accepted, or if there is a new one."""
        if self.report and self.source.review:
            findings = self.source.review.pending_findings
            since = self.report.period.since
            current_ids = {finding.id for finding, _ in findings if max(finding.time, finding.last_seen) >= since}
            if current_ids != {finding.id for finding, _ in self.report.findings}:
                self._request_report()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.chart.setVisible(self.height() >= MIN_HEIGHT_WITH_CHART)
        self._header_card.updateGeometry()  # the layout would keep the height that it cached with the chart

    def _connect_actions(self) -> None:
        self.chart.period_selected.connect(self.period_selected)
        connections_action = create_action(self, "Show its connections", self._open_connections)
        routine_action = create_action(self, "Show its routine", self._open_routine)
        self.addActions(
            [
                connections_action,
                routine_action,
                create_action(self, "Show its application", self._open_application),
                create_action(self, "Show its alarm", self._open_alarm),
            ]
        )
        self.add_row_menu(self.table, lambda node: node.value.get_rule_target(), connections_action, routine_action)
        self.add_row_menu(self.activity_table, lambda entry: RuleTarget(entry.app, entry.on_behalf_of))
        self.add_block_column(self.table, lambda node: node.value.select_traffic())
        self.add_block_column(self.activity_table, lambda entry: select_application(entry.app, entry.on_behalf_of))
        self.table.current_row_changed.connect(self._show_current_change)
        self.table.row_activated.connect(self._open_connections)
        self.activity_table.row_activated.connect(self._open_active_application)
        self.stat_buttons["Alarms"].clicked.connect(partial(self._open_first_finding, True))
        self.stat_buttons["Notes"].clicked.connect(partial(self._open_first_finding, False))
        self.stat_buttons["Blocked"].clicked.connect(self._open_blocked_connections)
        self.stat_buttons["Sent"].clicked.connect(lambda: self._open_period(ConnectionFilter(sort_column="sent")))
        self.stat_buttons["Received"].clicked.connect(
            lambda: self._open_period(ConnectionFilter(sort_column="received"))
        )

    def _request_report(self) -> None:
        """The time of the last view stays that of the first report, so that unseen rows stay bold in this window."""
        self._requested_scope = self.scope
        self._request_time = time.monotonic()
        viewed_until = self.report.viewed_until if self.report else None
        self.client.send_query(self._show_report, ChangeInterface.read_changes, self.scope, viewed_until, ())

    def _show_report(self, report: ChangeReport) -> None:
        self.report = report
        self.title_label.setText(_format_title(report))
        self.period_label.setText(self._format_period(report))
        sentences = [text.format_comparison(report)]
        if report.monitored_duration:
            sentences += (text.format_active_time(report), text.format_connection_summary(report))
        self.summary_label.setText(" ".join(sentences))
        self.stat_buttons["Alarms"].show_count(len(report.alarms))
        self.stat_buttons["Notes"].show_count(len(report.findings) - len(report.alarms))
        values = {
            "Blocked": f"{report.blocked_count:,}",
            "Sent": format_size(report.totals.bytes_out),
            "Received": format_size(report.totals.bytes_in),
        }
        for name, value in values.items():
            self.stat_buttons[name].show_value(value)
        self.table.show_report(report)
        self.table.ensure_selection()
        self.activity_table.show_rows(report.activity)
        self._change_card.setVisible(bool(report.changes))
        self._show_current_change()
        self._mark_viewed(report)
        start, step_duration, _ = compute_time_steps(report.period)
        if report.monitored_duration:
            period = Period(start, report.period.until)
            show_traffic = partial(self.chart.show_traffic, step_duration=step_duration)
            self.client.send_query(show_traffic, QueryInterface.read_traffic, period, step_duration)

    def _format_period(self, report: ChangeReport) -> str:
        """The end is omitted if it is that of the history, so that the text fits a small window."""
        if self.scope.period.until >= (self.summary.span or report.period).until:
            return f"Since {format_timestamp(report.period.since, with_seconds=False)}"
        return text.format_period(report.period)

    def _mark_viewed(self, report: ChangeReport) -> None:
        """Do nothing if `report` leaves a gap after the previous view, or if it ends before the history does."""
        scope = self.scope
        is_default = scope.period == ALL_TIME and not scope.trailing_duration
        if is_default or (scope.trailing_duration and report.period.since <= report.viewed_until):
            self.client.run_action(lambda _: None, ChangeInterface.mark_changes_viewed, report.period.until)

    def _get_current_row(self) -> ChangeRow | None:
        node = self.table.get_current_row()
        return node.value if node else None

    def _show_current_change(self) -> None:
        if row := self._get_current_row():
            self.detail_label.setText(text.format_change(row.change))
            self.alarm_button.setVisible(bool(row.change.alarm_id))
            self.routine_button.setVisible(any(destination.is_routine for destination in row.destinations))
            self.block_button.setVisible(self.source.can_block)

    def _block_current_change(self) -> None:
        if row := self._get_current_row():
            self.rule_editor.open_block_dialog(row.get_rule_target())

    def _open_alarm(self) -> None:
        if (row := self._get_current_row()) and row.change.alarm_id:
            self.page_requested.emit("Findings", row.change.alarm_id)

    def _open_application(self) -> None:
        if row := self._get_current_row():
            self.show_application(row.change.app)

    def _open_active_application(self) -> None:
        if entry := self.activity_table.get_current_row():
            self.show_application(entry.app)

    def _open_connections(self) -> None:
        if row := self._get_current_row():
            self.show_connections(row.get_connection_filter())

    def _open_routine(self) -> None:
        """Select the mined routine that has a peer of the current row, or else only the application."""
        if (row := self._get_current_row()) is None:
            return
        app = row.change.app
        peers = {peer for destination in row.destinations if destination.is_routine for peer in destination.peers}

        def open_matching_routine(dataset: DatasetPatterns) -> None:
            matches = (
                routine.compute_id(app)
                for routine in dataset.patterns
                if any(peers.intersection(part.hosts or [part.ip]) for part in routine.parts)
            )
            self.page_requested.emit("Patterns", (app, next(matches, "")))

        self.client.send_query(open_matching_routine, PatternInterface.mine_patterns, self.scope, app)

    def _open_first_finding(self, is_alarm: bool) -> None:
        findings = self.report.findings if self.report else []
        ids = (finding.id for finding, _ in findings if finding.is_alarm == is_alarm)
        self.page_requested.emit("Findings", next(ids, None))

    def _open_blocked_connections(self) -> None:
        rule_ids = tuple(rule.id for rule in self.source.rules)
        if rule_ids and self.report and self.report.blocked_count:
            self._open_period(ConnectionFilter(title="Blocked", rule_ids=rule_ids))
        else:
            self.page_requested.emit("Rules", None)

    def _open_period(self, connection_filter: ConnectionFilter) -> None:
        if self.report:
            self.period_selected.emit(self.report.period)
            self.show_connections(connection_filter)


def _format_title(report: ChangeReport) -> str:
    if not (report.earlier_duration and report.monitored_duration):
        return "Nothing to compare"
    if not report.changes:
        return "Nothing changed"
    title = format_count(len(report.changes), "change")
    return f"{title}, {report.unseen_count:,} unseen" if report.viewed_until and report.unseen_count else title
