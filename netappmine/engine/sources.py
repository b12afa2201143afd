"""Open a source: capture files, a database, or the user's own history.

The rest of the engine is imported inside the functions, so that the replay's reader process is already parsing packets
during the 500 ms that this takes. Opening a database likewise saves the 40 ms of the packet decoder.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from capture.errors import CaptureError
from netappmine.engine.callbacks import NO_CALLBACKS, EngineCallbacks, ProgressCallback, ignore_progress
from netappmine.model.errors import UserError
from netappmine.store.file_header import check_file_header, is_database
from netappmine.store.locking import is_monitored
from netappmine.store.paths import get_history_path

if TYPE_CHECKING:
    from capture.connection import Connection
    from capture.replay import Replay
    from netappmine.engine.api import EngineApi


class OpenedSource(NamedTuple):
    """The caller must close `api`. Both counts are 0 unless the source was replayed."""

    api: EngineApi
    packet_count: int = 0
    added_connection_count: int = 0


def open_source(
    paths: Sequence[Path],
    local_addresses: Sequence[str] = (),
    all_hosts: bool = False,
    on_progress: ProgressCallback = ignore_progress,
    on_migration_progress: ProgressCallback | None = None,
    callbacks: EngineCallbacks = NO_CALLBACKS,
) -> OpenedSource:
    """Open `paths`, which are capture files or one database. With no `paths`, open the user's history."""
    if not paths and not get_history_path().exists():
        raise UserError(f"there is no history yet in {get_history_path()}; run `netappmine monitor`, or name a capture")
    database_paths = [path for path in paths if is_database(path)] if paths else [get_history_path()]
    if not database_paths:
        return replay_captures(paths, None, local_addresses, all_hosts, on_progress, callbacks=callbacks)
    database_path = database_paths[0]
    if len(paths) > 1:
        raise UserError(f"{database_path} is a database; give one database, or only captures")
    if local_addresses:
        raise UserError(f"{database_path} is a database, whose local addresses are fixed; --local is for captures")
    from netappmine.engine.api import EngineApi
    from netappmine.store.database import Database

    database = Database(database_path, on_migration_progress=on_migration_progress)
    return OpenedSource(EngineApi(database, callbacks=callbacks))


def replay_captures(
    paths: Sequence[Path],
    database_path: Path | None = None,
    local_addresses: Sequence[str] = (),
    all_hosts: bool = False,
    on_progress: ProgressCallback = ignore_progress,
    on_migration_progress: ProgressCallback | None = None,
    callbacks: EngineCallbacks = NO_CALLBACKS,
) -> OpenedSource:
    """Store the capture files at `paths` in the database at `database_path`, by default in a temporary one."""
    from capture.replay import Replay

    if database_path:
        check_file_header(database_path)
        if is_monitored(database_path):
            raise UserError(f"a monitor is writing to {database_path}; replay into another database")
    try:
        with Replay(paths, local_addresses, all_hosts, on_progress) as replay:
            return _store_replay(replay, database_path, on_migration_progress, callbacks)
    except CaptureError as error:
        raise UserError(str(error)) from error


def _store_replay(
    replay: Replay,
    database_path: Path | None,
    on_migration_progress: ProgressCallback | None,
    callbacks: EngineCallbacks,
) -> OpenedSource:
    """Store the connections of `replay`. If it revises its local addresses midway, roll back and read it again."""
    from capture.replay import LocalAddressesChangedError
    from netappmine.engine.api import EngineApi
    from netappmine.engine.patterns.pattern_sources import preload_routine_miner
    from netappmine.engine.preprocessor.api import PreprocessorApi
    from netappmine.presentation.replays import format_replay_notes
    from netappmine.store.database import Database

    if database_path:  # its routines will be cached, and the worker is still reading
        preload_routine_miner()
    connection_count = 0

    def read_batches() -> Iterator[list[Connection]]:
        nonlocal connection_count
        connection_count = 0
        for batch in replay:
            connection_count += len(batch)
            yield batch

    batches = read_batches()
    try:
        # Read the first batch now, so that an invalid capture is rejected before the database is created.
        batches = chain([next(batches)], batches)
    except LocalAddressesChangedError:
        batches = read_batches()
    database = Database(database_path, create=True, on_migration_progress=on_migration_progress)
    preprocessor = PreprocessorApi(database)
    try:
        try:
            added_count = preprocessor.store_replay(batches)
        except LocalAddressesChangedError:
            added_count = preprocessor.store_replay(read_batches())
    except BaseException:
        database.close()
        raise
    api = EngineApi(database, format_replay_notes(replay.summary, connection_count), callbacks)
    return OpenedSource(api, packet_count=replay.summary.packet_count, added_connection_count=added_count)
