"""Determine and store the provenance of new programs. It hashes files, so it runs on a worker thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import lru_cache
from typing import NamedTuple

from netappmine.attribution.provenance import determine_provenance
from netappmine.model.applications import Provenance
from netappmine.store import entities
from netappmine.store.database import Database

MAX_PENDING_FILES = 50
CACHE_SIZE = 1000
SHUTDOWN_TIMEOUT_SECONDS = 3


class ProgramFile(NamedTuple):
    """The arguments of `determine_provenance`."""

    executable: str
    file_signature: str
    path: str
    app_key: str


class ProvenanceScanner:
    def __init__(self, on_result: Callable[[], object]) -> None:
        """`on_result` is called on the worker thread when `process_batch` has a result to store."""
        self._on_result = on_result
        self._executor = ThreadPoolExecutor(max_workers=1)
        self._determine_provenance = lru_cache(CACHE_SIZE)(determine_provenance)
        self._futures: dict[ProgramFile, Future[Provenance]] = {}
        self._last_program_id = 0

    def reset_position(self) -> None:
        """Scan from the first program again. Call this after deleting rows, since SQLite reuses their ids."""
        self._last_program_id = 0

    def process_batch(self, database: Database) -> None:
        """Store the finished results, and submit the next programs that have no provenance."""
        self._store_results(database)
        self._submit_programs(database)

    def close(self, database: Database) -> None:
        """Store the results that arrive within `SHUTDOWN_TIMEOUT_SECONDS`, and cancel the rest."""
        self.process_batch(database)
        wait(self._futures.values(), SHUTDOWN_TIMEOUT_SECONDS)
        self.process_batch(database)
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _store_results(self, database: Database) -> None:
        finished_files = [file for file, future in self._futures.items() if future.done()]
        if not finished_files:
            return
        with database.open_transaction(write=True) as db_connection:
            for file in finished_files:
                provenance = self._futures.pop(file).result()
                entities.save_provenance(db_connection, file.executable, file.file_signature, file.path, provenance)

    def _submit_programs(self, database: Database) -> None:
        with database.open_transaction() as db_connection:
            programs = entities.read_programs_without_provenance(db_connection, self._last_program_id)
        capacity = max(0, MAX_PENDING_FILES - len(self._futures))
        for program_id, executable, file_signature, path, app_key in programs[:capacity]:
            self._last_program_id = program_id
            file = ProgramFile(executable, file_signature, path, app_key)
            if file not in self._futures:
                self._futures[file] = self._executor.submit(self._determine_provenance, *file)
                self._futures[file].add_done_callback(lambda _: self._on_result())
