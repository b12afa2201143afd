"""The API for what a period changed."""

from collections.abc import Sequence
from contextlib import suppress

from netappmine.changes.comparison import compare_period
from netappmine.engine.changes.reader import read_comparison_input
from netappmine.engine.context import ChangeReportKey, EngineContext
from netappmine.engine.findings.api import FindingApi
from netappmine.engine.interface import ChangeInterface
from netappmine.mining.itemsets import pause_garbage_collector
from netappmine.model.applications import ALL_APPS
from netappmine.model.changes import ChangeReport
from netappmine.model.recent_periods import get_recent_period
from netappmine.model.time_periods import Period
from netappmine.model.traffic import QueryScope
from netappmine.store import counters, coverage
from netappmine.store.database import DatabaseBusyError, DiskFullError


class ChangeApi(ChangeInterface):
    def __init__(self, context: EngineContext, findings: FindingApi) -> None:
        self._context = context
        self._findings = findings

    def read_changes(self, scope: QueryScope, viewed_until: int | None, apps: Sequence[str] = ()) -> ChangeReport:
        findings = self._findings.get_review(scope).pending_findings
        with self._context.database.open_transaction() as db_connection, pause_garbage_collector():
            span = coverage.read_history_span(db_connection) or Period(0, 0)
            if viewed_until is None:
                viewed_until = counters.read_counter(db_connection, counters.CHANGES_VIEWED_UNTIL)
            if viewed_until > span.until:  # the clock was set back, or the latest history was erased
                viewed_until = span.until
            period = _resolve_period(scope, span, viewed_until)
            key = ChangeReportKey(counters.read_counter(db_connection, counters.REVISION), period, findings)
            cache = self._context.get_scope_cache(scope)
            if cache.change_report is None or cache.change_report[0] != key:
                cache.change_report = key, compare_period(read_comparison_input(db_connection, period), findings)
        report = cache.change_report[1]._replace(viewed_until=viewed_until)
        return _filter_report(report, set(apps)) if apps and ALL_APPS not in apps else report

    def mark_changes_viewed(self, until: int) -> None:
        database = self._context.database
        if database.is_writable():
            with suppress(DatabaseBusyError, DiskFullError), database.open_transaction(write=True) as db_connection:
                counters.write_counter(db_connection, counters.CHANGES_VIEWED_UNTIL, until)


def _resolve_period(scope: QueryScope, span: Period, viewed_until: int) -> Period:
    """Return the period of `scope` within `span`, or an empty period if they do not overlap."""
    until = min(scope.period.until, span.until)
    if scope.trailing_duration:
        since = span.until - scope.trailing_duration
    else:
        since = scope.period.since or get_recent_period(Period(span.since, until), viewed_until).since
    since = max(since, span.since)
    return Period(since, max(since, until))


def _filter_report(report: ChangeReport, apps: set[str]) -> ChangeReport:
    return report._replace(
        changes=[change for change in report.changes if apps & {change.app, change.on_behalf_of}],
        activity=[entry for entry in report.activity if apps & {entry.app, entry.on_behalf_of}],
        findings=[
            reviewed for reviewed in report.findings if apps & {reviewed.finding.app, reviewed.finding.on_behalf_of}
        ],
    )
