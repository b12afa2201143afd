"""The paths of the user's database, lists, settings and state, and of a database's sidecar files."""

import os
from pathlib import Path, PurePath
from urllib.parse import quote

import platformdirs


def get_history_path() -> Path:
    return platformdirs.user_data_path("netappmine", appauthor=False) / "history.db"


def get_lists_directory() -> Path:
    return get_history_path().with_name("lists")


def get_settings_path() -> Path:
    return platformdirs.user_config_path("netappmine", appauthor=False) / "settings.toml"


def get_state_path(file_name: str) -> Path:
    return platformdirs.user_state_path("netappmine", appauthor=False) / file_name


def build_file_uri(path: PurePath) -> str:
    """Return the URI of the absolute `path`. SQLite rejects a URI with a host, so a UNC server goes in its path."""
    quoted_path = quote(os.fsencode(path.as_posix()), "/:")
    return f"file://{quoted_path}" if quoted_path.startswith("/") else f"file:///{quoted_path}"


def get_sidecar_path(database_path: Path, suffix: str) -> Path:
    """Return a path such as `history.db-wal`. Symbolic links are resolved first, as SQLite does."""
    resolved_path = database_path.resolve()
    return resolved_path.with_name(f"{resolved_path.name}-{suffix}")


def get_suspension_marker_path(database_path: Path) -> Path:
    """Return the file whose existence suspends all rules. A file works even if the database cannot be written."""
    return get_sidecar_path(database_path, "suspended")


def set_marker_file(path: Path, is_set: bool) -> None:
    """Create an empty file at `path` if `is_set`, and otherwise delete it."""
    if is_set:
        path.touch(0o600)
    else:
        path.unlink(missing_ok=True)
