"""The entry point to one open history. The command line and the window both use it.

Most API classes are imported on first use, because each adds up to 90 ms to the start-up time of a command.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Self

from netappmine.engine.callbacks import NO_CALLBACKS, EngineCallbacks
from netappmine.engine.context import EngineContext
from netappmine.engine.patterns.api import PatternApi
from netappmine.engine.preprocessor.api import PreprocessorApi
from netappmine.engine.queries.api import QueryApi
from netappmine.model.errors import DamagedDatabaseError
from netappmine.model.traffic import QueryScope
from netappmine.store.database import Database

if TYPE_CHECKING:
    from netappmine.engine.applications.api import ApplicationApi
    from netappmine.engine.blocklists.api import BlocklistApi
    from netappmine.engine.changes.api import ChangeApi
    from netappmine.engine.exports import ExportApi
    from netappmine.engine.findings.api import FindingApi, VerdictApi
    from netappmine.engine.firewall.api import FirewallApi
    from netappmine.engine.retention.api import RetentionApi
    from netappmine.engine.runs.api import RunApi


class EngineApi:
    """Owns `database`, and holds one API object for each job of the engine."""

    def __init__(
        self, database: Database, notes: Sequence[str] = (), callbacks: EngineCallbacks = NO_CALLBACKS
    ) -> None:
        with suppress(DamagedDatabaseError):  # the rules may still be readable
            PreprocessorApi(database).backfill_owners()
        self._context = EngineContext(database)
        self._callbacks = callbacks
        self.patterns = PatternApi(self._context, callbacks.on_progress)
        self.queries = QueryApi(self._context, self.patterns, [*database.warnings, *notes])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    @property
    def database(self) -> Database:
        return self._context.database

    @cached_property
    def applications(self) -> ApplicationApi:
        from netappmine.engine.applications.api import ApplicationApi

        return ApplicationApi(self._context, self.queries, self.patterns, self._callbacks.on_verdicts_changed)

    @cached_property
    def findings(self) -> FindingApi:
        from netappmine.engine.findings.api import FindingApi

        return FindingApi(self._context, self.patterns, self._callbacks.on_progress)

    @cached_property
    def verdicts(self) -> VerdictApi:
        from netappmine.engine.findings.api import VerdictApi

        return VerdictApi(self._context, self.findings, self.patterns, self._callbacks.on_verdicts_changed)

    @cached_property
    def changes(self) -> ChangeApi:
        from netappmine.engine.changes.api import ChangeApi

        return ChangeApi(self._context, self.findings)

    @cached_property
    def firewall(self) -> FirewallApi:
        from netappmine.engine.firewall.api import FirewallApi

        return FirewallApi(self._context, lambda: self.findings.get_review(QueryScope()), self._callbacks.apply_rules)

    @cached_property
    def blocklists(self) -> BlocklistApi:
        from netappmine.engine.blocklists.api import BlocklistApi

        return BlocklistApi(self._on_lists_changed, self._callbacks.on_progress)

    @cached_property
    def retention(self) -> RetentionApi:
        from netappmine.engine.retention.api import RetentionApi

        return RetentionApi(self._context)

    @cached_property
    def runs(self) -> RunApi:
        from netappmine.engine.runs.api import RunApi

        return RunApi(self._context)

    @cached_property
    def exports(self) -> ExportApi:
        from netappmine.engine.exports import ExportApi

        return ExportApi(self._context, self.queries, self.patterns, self.findings)

    def _on_lists_changed(self) -> None:
        self._context.clear_caches()
        self.firewall.reapply_list_rules()
