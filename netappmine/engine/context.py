"""The state that the API classes share: the open database, and the results cached from it."""

from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from netappmine.engine.patterns.pattern_sources import ClassicPatternSource, RoutineSource
from netappmine.engine.queries.profiles import ProfileReader
from netappmine.engine.queries.timelines import LastWeekTotals
from netappmine.model.app_aliases import AppAlias
from netappmine.model.changes import ChangeReport
from netappmine.model.roster import RosterNode
from netappmine.model.time_periods import ALL_TIME, Period
from netappmine.model.traffic import AppProfile, QueryScope
from netappmine.model.verdicts import FindingReview, ReviewedFinding
from netappmine.store import counters, coverage
from netappmine.store.database import Database


class ChangeReportKey(NamedTuple):
    """Everything that a `ChangeReport` depends on, apart from the catalog."""

    revision: int
    period: Period
    findings: list[ReviewedFinding]


class ScopeCache:
    """The results computed for one scope, at the revision that the history had when this object was created."""

    def __init__(self, database: Database, scope: QueryScope) -> None:
        self._database = database
        self.scope = scope
        with database.open_transaction() as db_connection:
            self.span = coverage.read_history_span(db_connection)
            self.revision = counters.read_counter(db_connection, counters.REVISION)
        self.period = scope.period
        if scope.trailing_duration and self.span:
            self.period = Period(max(0, self.span.until - scope.trailing_duration))
            if self.period.since <= self.span.since:
                self.period = ALL_TIME
        self.profiles_by_app: dict[str, AppProfile] = {}
        self.apps_to_prefetch: list[str] = []
        self.roster_tree: list[RosterNode] | None = None
        self.roster_aliases: dict[str, AppAlias] = {}
        """The names and merges that `roster_tree` was built with. A merge does not change the revision."""
        self.change_report: tuple[ChangeReportKey, ChangeReport] | None = None

    @cached_property
    def pattern_source(self) -> RoutineSource | ClassicPatternSource:
        source_type = ClassicPatternSource if self.scope.classic else RoutineSource
        min_support = Fraction(*self.scope.support) if self.scope.support else None
        return source_type(self._database, self.period, min_support)

    @cached_property
    def profile_reader(self) -> ProfileReader:
        return ProfileReader(self._database, self.period, self.scope.classic)

    @cached_property
    def last_week(self) -> LastWeekTotals:
        return LastWeekTotals(self.span.until if self.span else 0)

    def reuse_results(self, other: ScopeCache) -> None:
        """Use the results of `other` that apply to this scope. It must have the same period and revision."""
        self.reuse_totals(other)
        if (other.scope.support, other.scope.classic) == (self.scope.support, self.scope.classic):
            self.pattern_source = other.pattern_source
            self.profiles_by_app = other.profiles_by_app

    def reuse_totals(self, other: ScopeCache) -> None:
        """Use the totals that `other` has computed. It must have the same period and the same connections."""
        if "profile_reader" in vars(other):  # the cached property has been evaluated
            self.profile_reader = ProfileReader(self._database, self.period, self.scope.classic, other.profile_reader)
        self.last_week = other.last_week


class CachedReview(NamedTuple):
    data_version: int
    """SQLite's `data_version` when `review` was computed. It changes when another connection commits."""
    review: FindingReview


class EngineContext:
    """Holds the database, the review of the whole history, and the caches of the latest and the default scope."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.scope_cache: ScopeCache | None = None
        self._default_scope_cache: ScopeCache | None = None
        """Kept while another scope is in use, because it takes the longest to fill and the user returns to it."""
        self.cached_review: CachedReview | None = None

    def get_scope_cache(self, scope: QueryScope) -> ScopeCache:
        """Return the cache of `scope`. If that is the latest scope, it may be of an earlier revision."""
        if self.scope_cache and self.scope_cache.scope == scope:
            return self.scope_cache
        return self.refresh_scope_cache(scope)

    def refresh_scope_cache(self, scope: QueryScope) -> ScopeCache:
        """Return a cache of `scope` at the history's current revision, keeping the results that are still valid."""
        cache = ScopeCache(self.database, scope)
        valid_caches = [
            old_cache
            for old_cache in (self.scope_cache, self._default_scope_cache)
            if old_cache and (old_cache.revision, old_cache.period) == (cache.revision, cache.period)
        ]
        if same_scope_cache := next((old_cache for old_cache in valid_caches if old_cache.scope == scope), None):
            same_scope_cache.span = cache.span
            cache = same_scope_cache
        elif valid_caches:
            cache.reuse_results(valid_caches[-1])
        self.scope_cache = cache
        if scope == QueryScope():
            self._default_scope_cache = cache
        return cache

    def rename_app(self, old_name: str, new_name: str) -> None:
        """Update the caches after a rename, which increments the revision once. Any further change clears them."""
        old_cache = self.scope_cache
        self.clear_caches()
        if old_cache is None:
            return
        cache = self.refresh_scope_cache(old_cache.scope)
        if (cache.revision, cache.period) == (old_cache.revision + 1, old_cache.period):
            cache.reuse_totals(old_cache)
            if isinstance(cache.pattern_source, RoutineSource) and isinstance(old_cache.pattern_source, RoutineSource):
                cache.pattern_source.reuse_routines(old_cache.pattern_source, old_name, new_name)

    def clear_caches(self) -> None:
        self.scope_cache = None
        self._default_scope_cache = None
        self.cached_review = None

    def reopen_replaced_database(self) -> None:
        """Reopen the database if another file has taken its path, as after a salvage."""
        if (path := self.database.path) and self.database.is_replaced() and path.exists():
            self.database.close()
            self.database = Database(path)
            self.clear_caches()
