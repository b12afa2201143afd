"""The preprocessor's operations on a whole history. The monitor uses `live` directly."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from netappmine.engine.preprocessor.owner_backfill import backfill_owners
from netappmine.store.database import Database

if TYPE_CHECKING:
    from capture.connection import Connection


class PreprocessorApi:
    def __init__(self, database: Database) -> None:
        self._database = database

    def store_replay(self, batches: Iterable[list[Connection]]) -> int:
        """Store the connections in `batches`, and return the number that were not stored already."""
        # Imported here to save other commands 40 ms of start-up time.
        from netappmine.engine.preprocessor.replay import store_replay

        return store_replay(self._database, batches)

    def backfill_owners(self) -> None:
        """Label the unnamed addresses of a history that was migrated from format 1."""
        backfill_owners(self._database)
