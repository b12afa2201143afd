"""The API for the stored runs."""

import os
from pathlib import Path

from netappmine.engine.context import EngineContext
from netappmine.engine.interface import RunInterface
from netappmine.model.errors import UserError
from netappmine.model.runs import Run, RunReport, RunSummary, RunTree, list_profile_entries, summarize_run
from netappmine.presentation.run_profile import format_profile, parse_profile
from netappmine.store import runs, schema
from netappmine.store.atomic_files import open_atomic_writer

MAX_RUN_ID = (1 << 63) - 1


class RunApi(RunInterface):
    def __init__(self, context: EngineContext) -> None:
        self._context = context

    def read_runs(self, limit: int | None = None) -> list[RunSummary]:
        with self._context.database.open_transaction() as db_connection:
            return [
                summarize_run(run, runs.read_tree(db_connection, run.id))
                for run in runs.read_runs(db_connection, limit=limit)
            ]

    def read_run(self, run_id: int) -> RunReport:
        # Imported here so that listing runs does not load the detectors.
        from netappmine.engine.runs.findings import find_run_findings

        run, tree = self._read_run_and_tree(run_id)
        return RunReport(run, tree, find_run_findings(self._context.database, run))

    def format_run_profile(self, run_id: int) -> str:
        return format_profile(list_profile_entries(*self._read_run_and_tree(run_id)))

    def save_profile(self, run_id: int, path: bytes) -> int:
        profile = self.format_run_profile(run_id)
        try:
            with open_atomic_writer(Path(os.fsdecode(path))) as file:
                file.write(profile)
        except OSError as error:
            raise UserError(f"cannot write {os.fsdecode(path)}: {error.strerror}") from error
        return len(parse_profile(profile.encode()))

    def _read_run_and_tree(self, run_id: int) -> tuple[Run, RunTree]:
        database = self._context.database
        with database.open_transaction() as db_connection:
            if not (
                0 < run_id <= MAX_RUN_ID and (matches := runs.read_runs(db_connection, schema.runs.c.id == run_id))
            ):
                raise UserError(f"there is no run {run_id} in {database.name}")
            return matches[0], runs.read_tree(db_connection, run_id)
