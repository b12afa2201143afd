"""The job that determines and stores the provenance of newly seen executables."""

from collections.abc import Callable

from netappmine.daemon.monitor.jobs.runner import Job
from netappmine.engine.preprocessor.provenance_scanner import ProvenanceScanner
from netappmine.store.database import Database

IDLE_INTERVAL_SECONDS = 60
"""The interval between steps while no connection or result arrives."""


class ProvenanceJob(Job):
    name = "examining programs"

    def __init__(self, on_result: Callable[[], object]) -> None:
        """`on_result` is called on another thread when a result is ready for the next step to store."""
        self._scanner = ProvenanceScanner(on_result)

    def reset_progress(self) -> None:
        """Discard the record of which stored executables have been scanned, since their rows have changed."""
        self._scanner.reset_position()

    def on_database_opened(self, database: Database) -> None:
        self.reset_progress()

    def run(self, database: Database) -> float:
        self._scanner.process_batch(database)
        return IDLE_INTERVAL_SECONDS

    def on_shutdown(self, database: Database) -> None:
        self._scanner.close(database)
