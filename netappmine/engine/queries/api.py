"""The API for applications, their traffic and their connections."""

from collections.abc import Iterator, Sequence

from netappmine.catalog.loading import reload_if_changed
from netappmine.catalog.user_files import find_user_file_errors, format_skipped_file
from netappmine.engine.context import EngineContext
from netappmine.engine.interface import QueryInterface
from netappmine.engine.patterns.api import PatternApi
from netappmine.engine.queries import timelines
from netappmine.engine.queries.actors import get_app_name
from netappmine.engine.queries.descendants import read_ancestor_names
from netappmine.engine.queries.one_way_traffic import find_missing_direction
from netappmine.model.applications import ALL_APPS
from netappmine.model.breakdown import BreakdownEntry
from netappmine.model.connections import StoredConnection
from netappmine.model.privacy import PrivacyEntry
from netappmine.model.search import ConnectionSearch
from netappmine.model.time_periods import Period
from netappmine.model.traffic import (
    AppProfile,
    DomainTraffic,
    HistorySummary,
    LastHourTraffic,
    MissingDirection,
    QueryScope,
    RosterEntry,
    TrafficStep,
)
from netappmine.store import coverage, entities

PREFETCHED_PROFILE_COUNT = 5


class QueryApi(QueryInterface):
    def __init__(self, context: EngineContext, patterns: PatternApi, notes: Sequence[str]) -> None:
        self._context = context
        self._patterns = patterns
        self._notes = notes

    def get_notes(self) -> list[str]:
        notes = [*self._notes, *(f"Warning: {format_skipped_file(error)}" for error in find_user_file_errors())]
        return [note.encode(errors="backslashreplace").decode() for note in notes]

    def read_app_names(self, classic: bool = False) -> list[str]:
        with self._context.database.open_transaction() as db_connection:
            actors = entities.read_actors(db_connection).values()
        names = (name for actor in actors for name in (get_app_name(actor, classic), *actor.names[1:]))
        return list(dict.fromkeys(names))

    def read_ancestor_names(self) -> list[str]:
        with self._context.database.open_transaction() as db_connection:
            return read_ancestor_names(db_connection)

    def read_app_descriptions(self, scope: QueryScope) -> dict[str, str | None]:
        """Return the one-line descriptions by application name, without computing the roster's totals."""
        return self._context.get_scope_cache(scope).profile_reader.read_app_descriptions()

    def read_monitored_periods(self) -> list[Period]:
        with self._context.database.open_transaction() as db_connection:
            return coverage.read_monitored_periods(db_connection)

    def read_summary(self, scope: QueryScope) -> HistorySummary:
        self._context.reopen_replaced_database()
        if reload_if_changed():
            self._context.clear_caches()
        database = self._context.database
        with database.open_transaction():
            cache = self._context.refresh_scope_cache(scope)
            cache.profile_reader.prefetch_timeline()
            roster = self.read_roster(scope)
            busiest = sorted(roster, key=lambda entry: entry.connections)[-PREFETCHED_PROFILE_COUNT:]
            cache.apps_to_prefetch = [entry.app for entry in busiest if entry.app not in cache.profiles_by_app]
            reader = cache.profile_reader
            return HistorySummary(
                roster=roster,
                span=cache.span,
                monitored_duration=sum(until - since for since, until in reader.monitored_periods),
                app_keys_by_name=reader.get_app_keys(),
                scripts=reader.read_scripts(),
                is_database=database.path is not None,
                missing_direction=self.find_missing_direction(cache.period),
            )

    def find_missing_direction(self, period: Period) -> MissingDirection | None:
        with self._context.database.open_transaction() as db_connection:
            return find_missing_direction(db_connection, period)

    def read_roster(self, scope: QueryScope, apps: Sequence[str] = ()) -> list[RosterEntry]:
        """Return the roster entries of `apps`; by default, those of all applications."""
        with self._context.database.open_transaction():
            patterns_by_app = self._patterns.mine_patterns_by_app(scope, apps)
            entries = self._context.get_scope_cache(scope).profile_reader.read_roster(patterns_by_app)
        return [entry for entry in entries if not apps or entry.app in apps]

    def prefetch_roster(self, scope: QueryScope) -> None:
        """Start totaling the traffic for `read_roster` in the background, so that it overlaps with mining."""
        self._context.get_scope_cache(scope).profile_reader.prefetch_roster_totals()

    def read_profile(self, scope: QueryScope, app: str) -> AppProfile:
        cache = self._context.get_scope_cache(scope)
        if app not in cache.profiles_by_app:
            cache.profiles_by_app[app] = cache.profile_reader.read_profile(app)
        return cache.profiles_by_app[app]

    def read_profile_with_descendants(self, scope: QueryScope, app: str) -> AppProfile:
        return self._context.get_scope_cache(scope).profile_reader.read_profile_with_descendants(app)

    def prefetch_next_profile(self) -> bool:
        """Cache the profile of one of the last summary's busiest applications. Return False if none was left."""
        cache = self._context.scope_cache
        if not (cache and cache.apps_to_prefetch):
            return False
        self.read_profile(cache.scope, cache.apps_to_prefetch.pop())
        return True

    def read_listed_domains(self, scope: QueryScope, app: str, other_apps: Sequence[str] = ()) -> list[DomainTraffic]:
        return self._context.get_scope_cache(scope).profile_reader.read_listed_domains([app, *other_apps])

    def read_privacy_entries(self, scope: QueryScope, apps: Sequence[str] = ()) -> list[PrivacyEntry]:
        return self._context.get_scope_cache(scope).profile_reader.read_privacy_entries(apps or [ALL_APPS])

    def read_breakdown(self, scope: QueryScope, apps: Sequence[str] = ()) -> list[BreakdownEntry]:
        return self._context.get_scope_cache(scope).profile_reader.read_breakdown(apps or [ALL_APPS])

    def read_last_hour(self, app: str, other_apps: Sequence[str] = ()) -> LastHourTraffic:
        with self._context.database.open_transaction() as db_connection:
            cache = self._context.scope_cache or self._context.get_scope_cache(QueryScope())
            return cache.last_week.read_last_hour(db_connection, [app, *other_apps])

    def read_traffic(self, period: Period, step: int) -> list[TrafficStep]:
        with self._context.database.open_transaction() as db_connection:
            return timelines.read_traffic(db_connection, period, step)

    def iter_connections(
        self, scope: QueryScope = QueryScope(), search: ConnectionSearch = ConnectionSearch(), limit: int | None = None
    ) -> Iterator[StoredConnection]:
        # Imported here to save other commands 20 ms of start-up time.
        from netappmine.engine.queries.search import find_connections

        with self._context.database.open_transaction() as db_connection:
            period = self._context.get_scope_cache(scope).period
            yield from find_connections(db_connection, period, search, scope.classic, limit)

    def read_connections(self, scope: QueryScope, search: ConnectionSearch, limit: int) -> list[StoredConnection]:
        return list(self.iter_connections(scope, search, limit))
