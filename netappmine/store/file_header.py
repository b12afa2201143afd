"""Recognize a NetAppMine database by its header, without importing SQLite or SQLAlchemy.

The header's layout is documented at https://www.sqlite.org/fileformat2.html#the_database_header
"""

from pathlib import Path
from typing import Protocol
from weakref import WeakSet

from netappmine.model.errors import DamagedDatabaseError, UserError

SQLITE_MAGIC = b"SQLite format 3\0"
HEADER_SIZE = 100
PAGE_SIZE_FIELD = slice(16, 18)
LARGEST_ROOT_PAGE_FIELD = slice(52, 56)
"""Nonzero only with auto-vacuum."""
USER_VERSION_FIELD = slice(60, 64)
APPLICATION_ID_FIELD = slice(68, 72)

APPLICATION_ID = int.from_bytes(b"NAMn")
FORMAT_VERSION = 3
"""The current database format, which is stored as `user_version`."""
DEFAULT_PAGE_SIZE = 4096

_ROOT_PAGE_ENTRIES = b"\1\0\0\0\0" * 10


class OpenDatabase(Protocol):
    path: Path | None

    def is_replaced(self) -> bool: ...


open_databases: WeakSet[OpenDatabase] = WeakSet()
"""The databases that SQLite has open in this process, whose files must not be opened by other means.

Closing any descriptor of a file releases all of the process's POSIX locks on it, and another process could then
delete the write-ahead log while it is in use.
"""


def is_database(path: Path) -> bool:
    """Return whether `path` is a SQLite file. One of our databases is recognized even if its header is damaged."""
    try:
        if _is_open(path):
            return True
        return path.is_file() and (_read_header(path).startswith(SQLITE_MAGIC) or _has_pointer_map(path))
    except OSError:
        return False


def check_file_header(path: Path) -> None:
    """Raise `UserError` unless `path` is missing, empty, or a database in a supported format.

    Call this before SQLite opens `path`, because merely opening some foreign files changes them.
    """
    try:
        header = b"" if _is_open(path) else _read_header(path)
    except FileNotFoundError:
        return
    except OSError as error:
        raise UserError(f"cannot use {path}: {error.strerror}") from error
    if not header:
        return
    if not header.startswith(SQLITE_MAGIC) and _has_pointer_map(path):
        raise DamagedDatabaseError(str(path), "its header is invalid")
    is_sqlite_header = header.startswith(SQLITE_MAGIC) and len(header) == HEADER_SIZE
    application_id = int.from_bytes(header[APPLICATION_ID_FIELD]) if is_sqlite_header else 0
    check_format_version(str(path), application_id, int.from_bytes(header[USER_VERSION_FIELD]))


def check_format_version(database_name: str, application_id: int, version: int) -> None:
    """Raise `UserError` if `application_id` is not ours, or `version` is above `FORMAT_VERSION`."""
    if application_id != APPLICATION_ID:
        raise UserError(f"{database_name} is not a NetAppMine database")
    if version > FORMAT_VERSION:
        raise UserError(f"{database_name} is from a newer release of NetAppMine (format {version}); upgrade to open it")


def _has_pointer_map(path: Path) -> bool:
    """Recognize a database by its second page, whose pointer map starts with an entry for each root page."""
    with path.open("rb") as file:
        file.seek(DEFAULT_PAGE_SIZE)
        return file.read(len(_ROOT_PAGE_ENTRIES)) == _ROOT_PAGE_ENTRIES


def _is_open(path: Path) -> bool:
    return any(database.path == path.resolve() and not database.is_replaced() for database in list(open_databases))


def _read_header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEADER_SIZE)
