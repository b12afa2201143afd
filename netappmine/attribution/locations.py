"""Classify the location of a program by its path alone, and check it against the program catalog."""

import re
from functools import lru_cache
from typing import Literal

from netappmine.catalog.programs import ProgramInfo, find_program
from netappmine.model.applications import Application

ProgramLocation = Literal[
    "system", "ordinary", "downloads", "desktop", "home", "data", "share", "hidden", "temporary", "memory"
]

_HOME = r"(?:(?:/var)?/home/[^/]+|/root|(?:\w:)?/(?:users|documents and settings)/[^/]+(?:/onedrive[^/]*)?)"
_NETWORK_SHARE = re.compile(r"//(?![?.]/|wsl[$.])|//\?/unc/|/device/mup/|/run/user/\d+/gvfs/|/net/", re.IGNORECASE)
_DOWNLOADS_DIRECTORY = re.compile(rf"{_HOME}/downloads/", re.IGNORECASE)
# Deeper directories on the desktop are usually projects.
_DESKTOP_DIRECTORY = re.compile(rf"{_HOME}/desktop/(?:[^/]+/)?[^/]+$", re.IGNORECASE)
_HOME_FILE = re.compile(rf"{_HOME}/(?:documents/)?[^/.][^/]*$", re.IGNORECASE)
# Directories that hold data, and in which no installer puts a program. Most are writable without privilege.
_DATA_DIRECTORY = re.compile(
    rf"{_HOME}/(?:music|pictures|videos|public)/|{_HOME}/appdata(?:/(?:roaming|local|locallow))?/[^/]+$"
    r"|(?:\w:)?/users/(?:public|shared|default)/|\w:/(?:programdata/|users/)?[^/]+$|\w:/(?:perflogs|\$recycle\.bin)/"
    r"|\w:/windows/(?:tasks|tracing|debug|fonts|help|system32/(?:tasks|spool/drivers/color))/"
    r"|/var/(?:spool|crash|log|mail|lock)/|/dev/|/usr/share/(?:fonts|man)/",
    re.IGNORECASE,
)

_TEMPORARY_DIRECTORY = re.compile(
    r"/(private/)?(var/)?tmp/(?!\.mount_)|/dev/shm/|/run/(shm|user/\d+)/(?!doc/)|/(private/)?var/folders/"
    r"|\w:/(.*/)?(te?mp|inetcache|temporary internet files)/",
    re.IGNORECASE,
)
_SYSTEM_DIRECTORY = re.compile(r"/(usr/(?!local/)|s?bin/|lib|system/|snap/|nix/store/)|\w:/windows/", re.IGNORECASE)
# Directories to which only an administrator, or an application store, installs programs.
_APPLICATION_DIRECTORY = re.compile(
    r"/(opt|app|applications|library|gnu/store)/|\w:/program files[^/]*/", re.IGNORECASE
)
# Hidden files that shells and sessions run, and Nix's wrapped programs.
_CONVENTIONAL_DOT_FILE = re.compile(r".*(rc|profile|session|login|logout|env|-wrapped_*)")
# Hidden directories that hold data. A program directly in one belongs to no application.
_HIDDEN_DATA_DIRECTORY = re.compile(r"\.(cache|local|fonts|icons|themes|thumbnails|trash.*|ssh|gnupg|.{0,2})")
# Hidden directories in which package managers and editors normally install programs.
_TOOL_DIRECTORY = re.compile(
    r"/\.(local/(bin|lib|opt|pipx|share/[^./][^/]*)|cache/(uv|ms-playwright|pypoetry|pre-commit|bazel|puppeteer|jetbrains)"
    r"|git|husky|v?env|tox|nox|cargo|rustup|nvm|npm|pnpm|yarn|bun|deno|volta|bin|pyenv|rbenv|gem|asdf|sdkman|gradle|m2|dotnet|conda|pixi"
    r"|ghcup|opam|krew|terraform|docker|vscode[\w-]*|cursor[\w-]*|steam|wine|var/app|nix-profile|linuxbrew|mount_[^/]*)(?=/)",
    re.IGNORECASE,
)


@lru_cache(maxsize=1024)
def classify_program_location(path: str | None) -> ProgramLocation:
    if not path:
        return "ordinary"
    if path.startswith("/memfd:"):
        return "memory"
    if _NETWORK_SHARE.match(path):
        return "share"
    if _TEMPORARY_DIRECTORY.match(path):
        return "temporary"
    if _DOWNLOADS_DIRECTORY.match(path):
        return "downloads"
    if _DATA_DIRECTORY.match(path):
        return "data"
    if _DESKTOP_DIRECTORY.match(path):
        return "desktop"
    if _HOME_FILE.match(path):
        return "home"
    if _is_hidden(path):
        return "hidden"
    return "system" if _SYSTEM_DIRECTORY.match(path) else "ordinary"


def is_trusted_location(path: str | None) -> bool:
    """Return whether programs are normally installed at `path`, so that a file's name there can be believed."""
    return classify_program_location(path) in ("system", "ordinary")


def is_installation_directory(path: str) -> bool:
    """Return whether `path` is in a directory of the system or of system-wide applications."""
    return bool(_SYSTEM_DIRECTORY.match(path) or _APPLICATION_DIRECTORY.match(path)) and is_trusted_location(path)


def is_concealed(path: str) -> bool:
    """Return whether `path` is hidden in a way that neither an installation nor a user's configuration explains.

    A home directory has many hidden directories, so one of them in a path is no sign of concealment.
    """
    *directories, file_name = _TOOL_DIRECTORY.sub("/", path).lower().split("/")
    if file_name.startswith("."):
        return not _CONVENTIONAL_DOT_FILE.fullmatch(file_name)
    hidden_directories = [name for name in directories if name.startswith(".") and not name.startswith(".tmp")]
    if len(hidden_directories) != 1:
        return bool(hidden_directories)
    is_in_data_directory = _HIDDEN_DATA_DIRECTORY.fullmatch(directories[-1])
    return bool(is_in_data_directory or _TEMPORARY_DIRECTORY.match(path) or _SYSTEM_DIRECTORY.match(path))


def find_catalog_entry(app: Application) -> ProgramInfo | None:
    """Return the catalog's entry for the name of `app`, unless `app` is outside that entry's directories.

    A POSIX system directory satisfies every entry, because its layout varies and only root can write to it.
    """
    entry = find_program(app.base_name or app.name)
    if entry is None or not app.path or entry.is_expected_path(app.path):
        return entry
    return entry if app.path.startswith("/") and classify_program_location(app.path) == "system" else None


def _is_hidden(path: str) -> bool:
    """Return whether `path` has a component that starts with a dot, and that no normal installation explains.

    A single hidden directory is normal if it is named after the program, as in `.config/discord/Discord`, or if
    it has a `bin` directory.
    """
    *directories, file_name = _TOOL_DIRECTORY.sub("", path).lower().split("/")
    if file_name.startswith("."):
        return not _CONVENTIONAL_DOT_FILE.fullmatch(file_name)
    hidden_indexes = [index for index, directory in enumerate(directories) if directory.startswith(".")]
    if len(hidden_indexes) != 1:
        return bool(hidden_indexes)
    hidden_directory, *subdirectories = directories[hidden_indexes[0] :]
    if "bin" in subdirectories and not _HIDDEN_DATA_DIRECTORY.fullmatch(hidden_directory):
        return False
    if hidden_directory == ".config":
        return not (subdirectories and _is_named_after(subdirectories[0], file_name))
    return not _is_named_after(hidden_directory.removeprefix("."), file_name)


def _is_named_after(directory: str, file_name: str) -> bool:
    """Return whether the first 6 characters of `directory` occur in `file_name`. Short and generic names never do."""
    return len(directory) > 3 and directory[:6] in file_name and directory not in ("cache", "local")
