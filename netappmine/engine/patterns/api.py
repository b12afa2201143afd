"""The API for records and the patterns mined from them."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING

from netappmine.concepts.clock import get_local_hour
from netappmine.concepts.time_units import HOUR
from netappmine.detection.routine_review import apply_verdicts, sort_for_review
from netappmine.engine.callbacks import TaskProgressCallback
from netappmine.engine.context import EngineContext
from netappmine.engine.interface import PatternInterface
from netappmine.engine.patterns.pattern_sources import RoutineSource, read_records
from netappmine.model.items import Item
from netappmine.model.patterns import DatasetPatterns, HourlyOccurrences, Pattern
from netappmine.model.traffic import QueryScope
from netappmine.store.verdicts import read_verdicts

if TYPE_CHECKING:
    from netappmine.patterns.record_index import RecordIndex
    from netappmine.patterns.traffic_rules import TrafficRule

MAX_MONITORED_HOURS = 24 * 400
"""Only this many of the latest hours of each monitored period are listed in `HourlyOccurrences`."""


class PatternApi(PatternInterface):
    def __init__(self, context: EngineContext, on_progress: TaskProgressCallback) -> None:
        self._context = context
        self._on_progress = partial(on_progress, "Finding patterns")

    def mine_patterns_by_app(self, scope: QueryScope, apps: Sequence[str] = ()) -> dict[str, DatasetPatterns]:
        """Return the patterns of `apps` with their verdicts; by default, those of every application and of `*`."""
        datasets = self._context.get_scope_cache(scope).pattern_source.get_patterns_by_app(apps, self._on_progress)
        with self._context.database.open_transaction() as db_connection:
            verdicts = read_verdicts(db_connection)
        return {app: sort_for_review(apply_verdicts(dataset, verdicts)) for app, dataset in datasets.items()}

    def mine_patterns(self, scope: QueryScope, app: str) -> DatasetPatterns:
        return self.mine_patterns_by_app(scope, [app]).get(app) or DatasetPatterns(app)

    def count_occurrences(self, scope: QueryScope, app: str, pattern: Pattern | None) -> HourlyOccurrences:
        cache = self._context.get_scope_cache(scope)
        monitored_hours = {
            get_local_hour(timestamp)
            for since, until in cache.profile_reader.monitored_periods
            for timestamp in (*range(max(since, until - MAX_MONITORED_HOURS * HOUR), until, HOUR), until - 1)
        }
        hourly_counts = cache.pattern_source.count_occurrences(app, pattern) if pattern else {}
        return HourlyOccurrences(hourly_counts, monitored_hours)

    def iter_records(self, scope: QueryScope, apps: Sequence[str]) -> Iterator[tuple[int, list[Item]]]:
        """Yield the start time and the items of each record of `apps`."""
        with self._context.database.open_transaction():
            yield from self._read_records(scope).iter_records(apps)

    def mine_traffic_rules(self, scope: QueryScope, apps: Sequence[str], min_confidence: Fraction) -> list[TrafficRule]:
        # Imported here to save other commands 25 ms of start-up time.
        from netappmine.patterns.traffic_rules import mine_traffic_rules

        min_support = Fraction(*scope.support) if scope.support else None
        with self._context.database.open_transaction():
            return list(mine_traffic_rules(self._read_records(scope), apps, min_support, min_confidence))

    def save_pattern_cache(self) -> None:
        """Store the routines of the whole history, so that later commands need not mine them."""
        if isinstance(source := self._context.get_scope_cache(QueryScope()).pattern_source, RoutineSource):
            source.save_cache()

    def _read_records(self, scope: QueryScope) -> RecordIndex:
        return read_records(self._context.database, self._context.get_scope_cache(scope).period, scope.classic)
