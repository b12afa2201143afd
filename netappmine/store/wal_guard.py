"""Two sidecar files that the monitor creates to protect the database's write-ahead log (WAL).

`-pair` records the inode numbers of the database and its WAL. SQLite finds the WAL by name, so if a backup is moved
into place while a monitor runs, or after one was killed, the old WAL would be applied to the backup and corrupt it.
Every process that opens the database first deletes a WAL that belongs to another file.

`-reserve` occupies disk space. Erasing history needs a checkpoint, which needs free space, so the reserve is deleted
when the disk is full.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from netappmine.store.paths import get_sidecar_path

DISK_RESERVE_BYTES = 8 << 20


def get_file_id(path: Path) -> str:
    """Return the inode number of `path`, which survives a rename, or an empty string if it cannot be read."""
    try:
        return str(path.stat().st_ino)
    except OSError:
        return ""


def create_guard_files(database_path: Path) -> None:
    """Write both files. The reserve takes at most a quarter of the free space."""
    pair_path = get_sidecar_path(database_path, "pair")
    reserve_path = get_sidecar_path(database_path, "reserve")
    with suppress(OSError):  # on a full disk, writing to the database reports the error
        pair_path.touch(0o600)
        pair_path.write_text(f"{get_file_id(database_path)} {get_file_id(get_sidecar_path(database_path, 'wal'))}")
        reserve_path.touch(0o600)
        reserve_path.write_bytes(bytes(min(DISK_RESERVE_BYTES, shutil.disk_usage(pair_path).free // 4)))


def free_disk_reserve(database_path: Path) -> None:
    get_sidecar_path(database_path, "reserve").unlink(missing_ok=True)


def delete_guard_files(database_path: Path) -> None:
    """Delete both files, but keep `-pair` if the WAL still exists because a reader has it open."""
    with suppress(OSError):
        free_disk_reserve(database_path)
        if not get_sidecar_path(database_path, "wal").exists():
            get_sidecar_path(database_path, "pair").unlink()


def delete_orphaned_wal(database_path: Path) -> None:
    """Delete the WAL if it is the recorded one and the database is not.

    In a copy of the whole directory both files have new ids, so nothing is deleted.
    """
    with suppress(OSError):
        database_id, _, wal_id = get_sidecar_path(database_path, "pair").read_text().partition(" ")
        is_recorded_wal = wal_id and wal_id == get_file_id(get_sidecar_path(database_path, "wal"))
        if is_recorded_wal and database_id != get_file_id(database_path):
            for suffix in ("wal", "shm", "pair"):
                get_sidecar_path(database_path, suffix).unlink(missing_ok=True)
