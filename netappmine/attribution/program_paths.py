"""Identify a program by the path that a user gives, before any process of it has been seen."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from capture.process import Process, escape_surrogates
from netappmine.attribution.identity import identify_application
from netappmine.concepts.stable_paths import get_stable_path
from netappmine.model.applications import TUNNEL_KEY_PREFIX
from netappmine.model.errors import UserError

_PATH_PREFIXES = ("/", "./", "../", "~/")
_PACKAGE_LAUNCHER = re.compile(
    r"(?:/var/lib/snapd)?/snap/bin/(?P<snap>[^/.]+)[^/]*|.*/flatpak/exports/bin/(?P<flatpak>[^/]+)"
)
_SCRIPT_KEY = re.compile(r"[a-z]+:(/.*)")
_KEYS_BY_TITLED_SCRIPT = {"npm": "node:npm", "gunicorn": "python:gunicorn"}
"""These replace their arguments with a title, which then identifies them instead of their path."""
_ELF_MAGIC = b"\x7fELF"


def is_program_path(text: str) -> bool:
    """Return whether `text` is a path. An application's name may contain a slash, but does not start like this."""
    return text.startswith(_PATH_PREFIXES)


def resolve_program_path(text: str) -> str:
    """Return the absolute path under which the program at `text` would be seen. The file need not exist.

    The kernel reports an executable with its links resolved, whereas a script is known by the path that started it.
    """
    path = Path(os.path.abspath(Path(text).expanduser()))  # noqa: PTH100  (`Path.resolve` follows links)
    with suppress(OSError):
        if path.is_dir():
            raise UserError(f"{path} is a directory; give the path of a program or script")
        if path.is_file() and not _PACKAGE_LAUNCHER.fullmatch(str(path)):
            with path.open("rb") as file:
                path = path.resolve() if file.read(len(_ELF_MAGIC)) == _ELF_MAGIC else path
    return escape_surrogates(str(path))


def get_path_key(path: str) -> str:
    """Return the key for a rule on the program at `path`. That of a script lacks the prefix of its interpreter."""
    if (match := _PACKAGE_LAUNCHER.fullmatch(path)) and match.lastgroup:
        return f"{match.lastgroup}:{match[match.lastgroup]}"
    if title_key := _KEYS_BY_TITLED_SCRIPT.get(Path(path).name):
        return title_key
    key = identify_application(Process(path=path)).key
    return key if key.startswith("snap:") else get_stable_path(path)


@lru_cache(maxsize=1024)
def list_rule_keys(app_key: str) -> tuple[str, ...]:
    """Return the keys by which a rule can name the application with `app_key`: that key, and that of its path."""
    key = app_key.removeprefix(TUNNEL_KEY_PREFIX)
    match = _SCRIPT_KEY.fullmatch(key)
    return (key, match[1]) if match else (key,)
