"""The API for the roster's tree, and for renaming and merging applications."""

from collections.abc import Callable, Sequence
from pathlib import Path

from netappmine.attribution.grouping import find_groups
from netappmine.detection.routine_review import sort_for_review
from netappmine.engine.applications import alias_changes, roster_tree
from netappmine.engine.applications.labels import build_names_by_synonym
from netappmine.engine.applications.lineages import iter_lineages
from netappmine.engine.context import EngineContext
from netappmine.engine.interface import ApplicationInterface
from netappmine.engine.patterns.api import PatternApi
from netappmine.engine.queries.api import QueryApi
from netappmine.model.app_aliases import AppAliases
from netappmine.model.applications import ALL_APPS
from netappmine.model.patterns import DatasetPatterns
from netappmine.model.roster import RosterNode
from netappmine.model.traffic import AppProfile, QueryScope
from netappmine.patterns.ranking import combine_datasets
from netappmine.store.app_aliases import read_app_aliases


class ApplicationApi(ApplicationInterface):
    def __init__(
        self, context: EngineContext, queries: QueryApi, patterns: PatternApi, on_renamed: Callable[[Path], object]
    ) -> None:
        """`on_renamed` receives the path of the database, whose findings and verdicts then have other names."""
        self._context = context
        self._queries = queries
        self._patterns = patterns
        self._on_renamed = on_renamed

    def read_aliases(self) -> AppAliases:
        with self._context.database.open_transaction() as db_connection:
            return read_app_aliases(db_connection)

    def read_names_by_synonym(self) -> dict[str, str]:
        return build_names_by_synonym(self.read_aliases())

    def read_roster_tree(self, scope: QueryScope) -> list[RosterNode]:
        if scope.classic:
            return roster_tree.build_flat_nodes(self._queries.read_roster(scope))
        with self._context.database.open_transaction() as db_connection:
            cache = self._context.get_scope_cache(scope)
            aliases = read_app_aliases(db_connection)
            if cache.roster_tree is None or cache.roster_aliases != aliases.by_key:
                reader = cache.profile_reader
                roster = [*self._queries.read_roster(scope), *reader.read_scripts()]
                groups_by_child = find_groups(iter_lineages(db_connection, aliases))
                cache.roster_tree = roster_tree.build_nodes(roster, groups_by_child, aliases, reader)
                cache.roster_aliases = aliases.by_key
            routines = self._patterns.mine_patterns(scope, ALL_APPS).patterns
            return roster_tree.add_routine_counts(cache.roster_tree, routines)

    def read_combined_profile(self, scope: QueryScope, app: str, apps: Sequence[str]) -> AppProfile:
        if list(apps) == [app]:
            return self._queries.read_profile(scope, app)
        return self._context.get_scope_cache(scope).profile_reader.read_profile(app, apps)

    def mine_combined_patterns(self, scope: QueryScope, app: str, apps: Sequence[str]) -> DatasetPatterns:
        if list(apps) == [app]:
            return self._patterns.mine_patterns(scope, app)
        return sort_for_review(combine_datasets(app, self._patterns.mine_patterns_by_app(scope, apps).values()))

    def rename_app(self, app: str, new_name: str | None) -> str:
        database = self._context.database
        with database.open_transaction(write=True) as db_connection:
            new_name = alias_changes.rename_app(db_connection, app, new_name)
        if new_name != app:
            self._context.rename_app(app, new_name)
        if database.path:
            self._on_renamed(database.path)
        return new_name

    def merge_apps(self, targets_by_app: dict[str, str]) -> None:
        with self._context.database.open_transaction(write=True) as db_connection:
            for app, target in targets_by_app.items():
                alias_changes.merge_app(db_connection, app, target)

    def split_apps(self, apps: Sequence[str]) -> dict[str, str]:
        with self._context.database.open_transaction(write=True) as db_connection:
            return alias_changes.split_apps(db_connection, apps)
