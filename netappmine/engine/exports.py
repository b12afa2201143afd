"""The API for connection exports and the HTML report."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from netappmine.engine.context import EngineContext
from netappmine.engine.findings.api import FindingApi
from netappmine.engine.interface import ExportInterface
from netappmine.engine.patterns.api import PatternApi
from netappmine.engine.queries.api import QueryApi
from netappmine.model.applications import ALL_APPS
from netappmine.model.errors import UserError
from netappmine.model.patterns import DatasetPatterns
from netappmine.model.search import ConnectionSearch
from netappmine.model.traffic import QueryScope
from netappmine.model.verdicts import FindingReview
from netappmine.presentation.report import MAX_PROFILES, render_report
from netappmine.presentation.writers import write_connections
from netappmine.store.atomic_files import open_atomic_writer


class ExportApi(ExportInterface):
    def __init__(self, context: EngineContext, queries: QueryApi, patterns: PatternApi, findings: FindingApi) -> None:
        self._context = context
        self._queries = queries
        self._patterns = patterns
        self._findings = findings

    def export_connections(self, scope: QueryScope, search: ConnectionSearch, path: bytes) -> bytes:
        output_path = Path(os.fsdecode(path))
        output_format = "json" if output_path.suffix.lower() in (".json", ".jsonl") else "csv"
        with _open_output(output_path) as file:
            write_connections(file, output_format, self._queries.iter_connections(scope, search))
        return path

    def render_report(
        self, scope: QueryScope, apps: Sequence[str], review: FindingReview, patterns: Sequence[DatasetPatterns]
    ) -> str:
        """Return the HTML report on `apps`; by default, on all applications."""
        span = self._queries.read_summary(scope).span
        roster = self._queries.read_roster(scope, apps)
        profiled_apps = [entry.app for entry in roster[:MAX_PROFILES] if entry.app != ALL_APPS]
        profiles = [self._queries.read_profile(scope, app) for app in profiled_apps]
        routines = self._findings.find_related_routines(scope, [finding for finding, _ in review.findings])
        period = span and span.intersect(self._context.get_scope_cache(scope).period)
        return render_report(
            monitored_period=period,
            review=review,
            roster=roster,
            profiles=profiles,
            mined_patterns=patterns,
            read_timeline=self._findings.read_evidence,
            related_routines=routines,
            privacy_entries=self._queries.read_privacy_entries(scope, apps),
        )

    def save_report(self, scope: QueryScope, path: bytes) -> None:
        review = self._findings.get_review(scope)
        html = self.render_report(scope, (), review, list(self._patterns.mine_patterns_by_app(scope).values()))
        with _open_output(Path(os.fsdecode(path))) as file:
            file.write(html)


@contextmanager
def _open_output(path: Path) -> Iterator[TextIO]:
    """Open a file that atomically replaces `path` on success. Convert `OSError` to `UserError`."""
    try:
        with open_atomic_writer(path) as file:
            yield file
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error
