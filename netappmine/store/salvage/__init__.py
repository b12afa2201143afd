"""Build a valid database from the readable rows of a damaged one. The damaged file is never written to."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import sqlalchemy
from sqlalchemy.exc import DBAPIError

from netappmine.concepts.time_units import MAX_TIMESTAMP
from netappmine.model.errors import DamagedDataError, UserError
from netappmine.model.time_periods import Period
from netappmine.store import migrations, schema, wal_guard
from netappmine.store.file_header import APPLICATION_ID, check_format_version
from netappmine.store.migrations import ProgressCallback
from netappmine.store.migrations.frozen_schemas import create_schema
from netappmine.store.paths import build_file_uri, get_sidecar_path
from netappmine.store.salvage.btree_reader import BtreeReader, ReadErrors
from netappmine.store.salvage.reference_repair import repair_references
from netappmine.store.salvage.table_recovery import TableDamage, copy_tables, detect_version, read_root_pages

_COPY_PROGRESS_FRACTION = 0.8
"""The fraction of the time that copying the rows takes."""


class TableReport(NamedTuple):
    table: str
    kept_row_count: int
    damaged_page_count: int
    dropped_row_count: int
    """Rows that were readable, but invalid or dependent on a lost row. Rows of unreadable pages are not counted."""


class SalvageReport(NamedTuple):
    tables: list[TableReport]
    lost_connection_count: int
    """Counted from the index on start times, so it is a lower bound if that index is damaged too."""
    lost_period: Period | None
    """The period from the first to the last start of the lost connections."""
    warnings: list[str]
    original_path: Path | None = None
    """Where the damaged file was moved to, if it was replaced."""

    @property
    def has_losses(self) -> bool:
        is_damaged = any(table.damaged_page_count or table.dropped_row_count for table in self.tables)
        return bool(is_damaged or self.lost_connection_count or self.warnings)


def salvage_database(
    path: Path, output_path: Path | None, on_progress: ProgressCallback, only_if_lossy: bool = False
) -> SalvageReport:
    """Salvage `path` into `output_path`. If that is None, replace `path` and keep the original as `-damaged`.

    With `only_if_lossy`, `path` is not replaced if every row was copied.
    """
    path = path.resolve()
    if output_path and output_path.exists():
        raise UserError(f"{output_path} already exists; choose another name")
    wal_guard.delete_orphaned_wal(path)
    file_id = wal_guard.get_file_id(path)
    try:
        with tempfile.TemporaryDirectory(prefix="salvage-", dir=(output_path or path).parent) as directory:
            snapshot_path = _create_snapshot(path, Path(directory))
            recovered_path = Path(directory, "recovered.db")
            recovered_path.touch(0o600)
            with (
                snapshot_path.open("rb") as file,
                closing(sqlite3.connect(recovered_path, isolation_level=None)) as output,
            ):
                report = _recover_database(BtreeReader(file), output, str(path), on_progress)
            if output_path:
                recovered_path.rename(output_path)
                return report
            if only_if_lossy and not report.has_losses:
                return report
            if wal_guard.get_file_id(path) != file_id:
                raise UserError(f"cannot salvage {path}: another program has replaced it")
            return report._replace(original_path=_replace_database(path, recovered_path))
    except (OSError, sqlite3.Error, DBAPIError, DamagedDataError) as error:
        cause = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
        raise UserError(f"cannot salvage {path}: {cause}. The file is unchanged") from error


def _create_snapshot(path: Path, directory: Path) -> Path:
    """Return a file that has the database's pages, with its write-ahead log applied."""
    wal_path = get_sidecar_path(path, "wal")
    if not wal_path.exists():
        return path
    snapshot_path = directory / "snapshot.db"
    with (
        suppress(sqlite3.DatabaseError),
        closing(sqlite3.connect(f"{build_file_uri(path)}?mode=ro", uri=True)) as source,
        closing(sqlite3.connect(snapshot_path)) as snapshot,
    ):
        source.execute("PRAGMA writable_schema = ON")  # accepts a truncated file
        source.backup(snapshot)  # copies pages without parsing them, and is consistent while a monitor writes
        return snapshot_path
    shutil.copyfile(path, snapshot_path)
    shutil.copyfile(wal_path, get_sidecar_path(snapshot_path, "wal"))
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(snapshot_path)) as snapshot:
        snapshot.execute("PRAGMA wal_checkpoint")
    return snapshot_path


def _recover_database(
    reader: BtreeReader, output: sqlite3.Connection, name: str, on_progress: ProgressCallback
) -> SalvageReport:
    root_pages = read_root_pages(reader)
    version = detect_version(reader.header, root_pages)
    check_format_version(name, APPLICATION_ID if version else 0, version or 0)
    assert version
    output.executescript(
        f"PRAGMA auto_vacuum = INCREMENTAL; PRAGMA secure_delete = ON; PRAGMA application_id = {APPLICATION_ID};"
        f"PRAGMA user_version = {version}"
    )
    engine = sqlalchemy.create_engine("sqlite://", creator=lambda: output, poolclass=sqlalchemy.StaticPool)
    with engine.begin() as db_connection:
        output.execute("BEGIN")
        create_schema(output, version)
        damage = copy_tables(
            reader,
            root_pages,
            output,
            lambda: on_progress(_COPY_PROGRESS_FRACTION * min(1, reader.read_page_count / reader.page_count)),
        )
        if any(damage.get("documents", ())):  # an incomplete set of baselines is invalid, so all are learned again
            output.execute("DELETE FROM documents WHERE kind IN ('app', 'host')")
        warnings = migrations.migrate_database(
            output, lambda fraction: on_progress(_COPY_PROGRESS_FRACTION + (1 - _COPY_PROGRESS_FRACTION) * fraction)
        )
        deleted_counts = repair_references(db_connection)
        tables = []
        for table_name in dict.fromkeys([*schema.metadata.tables, *damage]):
            page_count, invalid_count = damage.get(table_name, TableDamage())
            table = schema.metadata.tables.get(table_name)
            query = sqlalchemy.select(sqlalchemy.func.count())
            kept_count = 0 if table is None else db_connection.execute(query.select_from(table)).scalar_one()
            if table is not None or page_count or invalid_count:
                tables.append(
                    TableReport(table_name, kept_count, page_count, invalid_count + deleted_counts[table_name])
                )
    output.executescript("PRAGMA incremental_vacuum; PRAGMA journal_mode = WAL")
    starts = list(_find_lost_starts(reader, root_pages.get("connections_by_start", 0), output))
    return SalvageReport(tables, len(starts), Period(min(starts), max(starts) + 1) if starts else None, warnings)


def _find_lost_starts(reader: BtreeReader, index_root_page: int, output: sqlite3.Connection) -> Iterator[int]:
    """Yield the start of each connection that is in the damaged file's index, and not in `output`."""
    for _, values in reader.read_records(index_root_page, ReadErrors()):
        match values:
            case [int(start), int(connection_id)] if 0 <= start < MAX_TIMESTAMP:
                if not output.execute("SELECT 1 FROM connection_rows WHERE id = ?", (connection_id,)).fetchone():
                    yield start


def _replace_database(path: Path, recovered_path: Path) -> Path:
    """Return the original's new path. `path` exists throughout, so a running monitor never creates an empty one."""
    candidates = (get_sidecar_path(path, "damaged" if index == 1 else f"damaged-{index}") for index in count(1))
    original_path = next(candidate for candidate in candidates if not candidate.exists())
    try:
        os.link(path, original_path)
    except OSError:  # the file system has no hard links
        shutil.copy2(path, original_path)
    # SQLite finds the log by name, and would apply the old one to the new file.
    with suppress(FileNotFoundError):
        get_sidecar_path(path, "wal").rename(get_sidecar_path(original_path, "wal"))
    for suffix in ("shm", "pair"):
        get_sidecar_path(path, suffix).unlink(missing_ok=True)
    recovered_path.replace(path)
    return original_path
