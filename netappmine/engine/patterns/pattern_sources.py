"""The patterns of one period: read from the database's cache while that is valid, or else mined.

The miners are imported inside the functions, which saves 30 ms for a command that finds the routines cached.
"""

import time
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from netappmine.catalog.destinations import load_destination_index
from netappmine.engine.callbacks import ProgressCallback, ignore_progress
from netappmine.engine.patterns.mining_inputs import build_contact_catalog, read_connection_columns, read_record_columns
from netappmine.enrichment.list_matcher import ListMatcher
from netappmine.enrichment.owners import get_address_owner
from netappmine.model.applications import ALL_APPS
from netappmine.model.patterns import DatasetPatterns, Pattern, PatternPart
from netappmine.model.time_periods import ALL_TIME, Period
from netappmine.patterns.ranking import merge_routines, rank_routines
from netappmine.patterns.routine_purposes import classify_routines
from netappmine.store import counters, coverage
from netappmine.store.cnames import CnamesByHost, read_cnames
from netappmine.store.database import Database
from netappmine.store.documents import DocumentStore
from netappmine.store.paths import get_lists_directory

if TYPE_CHECKING:
    from netappmine.patterns.classic import ClassicMiner
    from netappmine.patterns.record_index import RecordIndex

ALGORITHM_VERSION = 5
"""Part of the key in `ROUTINE_CACHE`. Increment it with any change to how routines are selected."""

MAX_MATCHED_HOSTS = 20
"""Only this many hosts of each pattern part are matched against the lists."""

ROUTINE_CACHE = DocumentStore[dict[str, DatasetPatterns]]("patterns", dict[str, DatasetPatterns])
"""The routines of the whole history at the default support, by application."""


def read_records(database: Database, period: Period, classic: bool) -> RecordIndex:
    from netappmine.patterns.record_index import RecordIndex

    with database.open_transaction() as db_connection:
        return RecordIndex(read_record_columns(db_connection, period), build_contact_catalog(database, period), classic)


def preload_routine_miner() -> None:
    """Load the modules and the catalog that mining needs. Call this while waiting for the data."""
    import_module("netappmine.patterns.routines")
    load_destination_index()


def mine_routines(database: Database, period: Period, min_support: Fraction | None) -> dict[str, DatasetPatterns]:
    from netappmine.mining.itemsets import pause_garbage_collector
    from netappmine.patterns.routines import RoutineMiner

    with database.open_transaction() as db_connection, pause_garbage_collector():
        miner = RoutineMiner(read_connection_columns(db_connection, period), build_contact_catalog(database, period))
        return miner.mine_records(read_record_columns(db_connection, period), min_support)


def rename_app_in_cache(db_connection: Connection, old_name: str, new_name: str) -> None:
    """Increment the revision, which invalidates all results that hold names, but keep `ROUTINE_CACHE` valid."""
    cached_datasets = ROUTINE_CACHE.read(db_connection, _read_cache_key(db_connection)) or {}
    counters.increment_counter(db_connection, counters.REVISION)
    ROUTINE_CACHE.delete_many(db_connection)
    if cached_datasets:
        datasets = _rename_app(cached_datasets, old_name, new_name)
        ROUTINE_CACHE.save_many(db_connection, {_read_cache_key(db_connection): datasets})


class RoutineSource:
    """The routines of all applications, which are mined together on first use."""

    def __init__(self, database: Database, period: Period = ALL_TIME, min_support: Fraction | None = None) -> None:
        self._database = database
        self._min_support = min_support
        with database.open_transaction() as db_connection:
            span = coverage.read_history_span(db_connection)
            self._cache_key = _read_cache_key(db_connection)
        self._period = ALL_TIME if span and span.intersect(period) == span else period

    def get_patterns_by_app(
        self, apps: Sequence[str] = (), on_progress: ProgressCallback = ignore_progress
    ) -> dict[str, DatasetPatterns]:
        """Return the routines of `apps`, with those of their tools; by default, of every application and of `*`."""
        if not apps:
            return dict(self._ranked_routines)
        routines_by_app = {app: self._get_routines_with_tools(app) for app in apps}
        return {
            app: routines
            for app, routines in routines_by_app.items()
            if routines.patterns or app in self._ranked_routines
        }

    def count_occurrences(self, app: str, pattern: Pattern) -> dict[int, int]:
        """Return the number of occurrences of `pattern` in each local hour."""
        return pattern.timing.hourly_counts if pattern.timing else {}

    def save_cache(self) -> None:
        """Replace `ROUTINE_CACHE`. Call this only on a source for the whole history at the default support."""
        routines_by_app = self._mined_routines
        with self._database.open_transaction(write=True) as db_connection:
            ROUTINE_CACHE.delete_many(db_connection)
            ROUTINE_CACHE.save_many(db_connection, {self._cache_key: routines_by_app})

    def reuse_routines(self, other: RoutineSource, old_name: str, new_name: str) -> None:
        """Use the routines that `other` mined from the same records, before `old_name` was renamed to `new_name`."""
        if "_mined_routines" in vars(other):  # the cached property has been evaluated
            self._mined_routines = _rename_app(other._mined_routines, old_name, new_name)

    def _get_routines_with_tools(self, app: str) -> DatasetPatterns:
        """Return the routines of `app`, followed by those of the tools that act on its behalf."""
        own_routines = self._ranked_routines.get(app) or DatasetPatterns(app)
        own_keys = {routine.key for routine in own_routines.patterns}
        tool_routines = [
            routine
            for routine in self._ranked_routines[ALL_APPS].patterns
            if routine.parts[0].on_behalf_of == app and routine.key not in own_keys
        ]
        return own_routines._replace(patterns=(*own_routines.patterns, *tool_routines))

    @cached_property
    def _mined_routines(self) -> dict[str, DatasetPatterns]:
        is_cacheable = self._period == ALL_TIME and self._min_support is None
        with self._database.open_transaction() as db_connection:
            if is_cacheable and (cached_routines := ROUTINE_CACHE.read(db_connection, self._cache_key)):
                return cached_routines
            routines_by_app = mine_routines(self._database, self._period, self._min_support)
        return {app: routines.map_parts(_add_owner) for app, routines in routines_by_app.items()}

    @cached_property
    def _ranked_routines(self) -> dict[str, DatasetPatterns]:
        """Lists and the catalog can change while the history does not, so `ROUTINE_CACHE` holds neither."""
        routines_by_app = self._mined_routines
        lists = ListMatcher(get_lists_directory())
        if lists.infos:
            add_list_kind = partial(_add_list_kind, lists, self._read_cnames())
            routines_by_app = {app: routines.map_parts(add_list_kind) for app, routines in routines_by_app.items()}
        ranked = {app: rank_routines(classify_routines(routines)) for app, routines in routines_by_app.items()}
        return ranked | {ALL_APPS: merge_routines(ranked)}

    def _read_cnames(self) -> CnamesByHost:
        """Return the CNAME targets of the hosts that are matched against the lists."""
        datasets = self._mined_routines.values()
        parts = [part for dataset in datasets for routine in dataset.patterns for part in routine.parts]
        parts += [part for dataset in datasets if dataset.unexplained for part in dataset.unexplained.top_parts]
        with self._database.open_transaction() as db_connection:
            return read_cnames(db_connection, (host for part in parts for host in part.hosts[:MAX_MATCHED_HOSTS]))


class ClassicPatternSource:
    """The patterns of `--classic`. Each application's dataset is mined when it is first requested."""

    def __init__(self, database: Database, period: Period, min_support: Fraction | None) -> None:
        self._database = database
        self._period = period
        self._min_support = min_support
        self._patterns_by_app: dict[str, DatasetPatterns] = {}

    def get_patterns_by_app(
        self, apps: Sequence[str] = (), on_progress: ProgressCallback = ignore_progress
    ) -> dict[str, DatasetPatterns]:
        """Return the patterns of `apps`; by default, those of every application and of `*`."""
        with self._database.open_transaction():
            datasets = self._miner.records.datasets
            selected_apps = [app for app in apps or datasets if app in datasets]
            for index, app in enumerate(selected_apps):
                if app not in self._patterns_by_app:
                    on_progress(index / len(selected_apps))
                    self._patterns_by_app[app] = self._miner.mine_dataset(datasets[app])
        return {app: self._patterns_by_app[app] for app in selected_apps}

    def count_occurrences(self, app: str, pattern: Pattern) -> dict[int, int]:
        """Return the number of the records of `app` that contain `pattern`, in each local hour."""
        dataset = self._miner.records.datasets.get(app)
        return self._miner.count_by_hour(dataset, pattern) if dataset else {}

    @cached_property
    def _miner(self) -> ClassicMiner:
        from netappmine.patterns.classic import ClassicMiner

        return ClassicMiner(read_records(self._database, self._period, classic=True), self._min_support)


def _read_cache_key(db_connection: Connection) -> str:
    """The time zone is part of the key, because a routine's timing is in local hours."""
    revision = counters.read_counter(db_connection, counters.REVISION)
    return f"{ALGORITHM_VERSION} {revision} {time.timezone} {time.tzname}"


def _rename_app(datasets: dict[str, DatasetPatterns], old_name: str, new_name: str) -> dict[str, DatasetPatterns]:
    renamed_datasets = {}
    for name, dataset in datasets.items():
        renamed = dataset._replace(dataset=new_name if name == old_name else name)
        renamed_datasets[renamed.dataset] = renamed.map_parts(lambda part: part.rename_app(old_name, new_name))
    return renamed_datasets


def _add_owner(part: PatternPart) -> PatternPart:
    return part._replace(owner=get_address_owner(part.ip) if part.zone == "internet" else None)


def _add_list_kind(lists: ListMatcher, cnames: CnamesByHost, part: PatternPart) -> PatternPart:
    """Mark `part` if one of its hosts or its address is on a list. A threat list takes precedence."""
    list_kinds = {
        info.kind
        for host in part.hosts[:MAX_MATCHED_HOSTS] or [None]
        for info in lists.get_matching_lists(host, part.ip, cnames.get(host or "", ()))
    }
    if not list_kinds:
        return part
    return part._replace(list_kind="threat" if "threat" in list_kinds else "tracker")
