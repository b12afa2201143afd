"""Read the desktop entries (freedesktop.org) of installed applications."""

import configparser
import posixpath
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

from netappmine.attribution.lineage import is_general_purpose
from netappmine.catalog.programs import get_program_class
from netappmine.model.applications import Application

# The monitor's systemd unit may lack the session's XDG_DATA_DIRS.
EXTRA_DATA_DIRECTORIES = ("/var/lib/flatpak/exports/share", "/var/lib/snapd/desktop")
SYSTEM_PREFIXES = ("/usr/", "/opt/", "/nix/store/", "/gnu/store/")
SHARED_DIRECTORY_NAMES = ("bin", "sbin", "lib", "lib64", "libexec")
_LOCALIZED_LINE = re.compile(r"^[\w-]+\[.*\n", re.MULTILINE)


class DesktopEntry(NamedTuple):
    id: str
    """The file's name without `.desktop`."""
    name: str
    icon: str
    command: tuple[str, ...]
    is_graphical: bool
    """It is shown in menus, and does not run in a terminal."""
    description: str = ""
    """Its `Comment`, or else its `GenericName`."""

    @property
    def is_plain_launch(self) -> bool:
        """Whether the command's arguments launch nothing else, such as a web application or a game."""
        return all(argument.startswith(("%", "--")) and "=" not in argument for argument in self.command[1:])


def read_desktop_entries() -> Iterator[DesktopEntry]:
    """Yield the entries with the lowest precedence first. Unreadable files are skipped."""
    if sys.platform != "linux":
        return
    user_directory = platformdirs.user_data_path()
    directories: tuple[str | Path, ...] = (
        *EXTRA_DATA_DIRECTORIES,
        *reversed(platformdirs.site_data_dir(multipath=True).split(":")),
        user_directory / "flatpak/exports/share",
        user_directory,
    )
    for directory in directories:
        for path in Path(directory, "applications").glob("*.desktop"):
            with suppress(OSError, ValueError, KeyError, configparser.Error):
                yield _parse_entry(path)


def _parse_entry(path: Path) -> DesktopEntry:
    parser = configparser.RawConfigParser(delimiters="=", strict=False)
    parser.read_string(_LOCALIZED_LINE.sub("", path.read_text("utf-8", "replace")))  # most lines are translations
    section = parser["Desktop Entry"]
    return DesktopEntry(
        id=path.stem,
        name=section.get("Name", ""),
        icon=section.get("Icon", ""),
        command=tuple(shlex.split(section.get("Exec", ""))),
        is_graphical=all(section.get(key) != "true" for key in ("Terminal", "NoDisplay", "Hidden")),
        description=section.get("Comment") or section.get("GenericName", ""),
    )


class DesktopApplications:
    """Recognizes the applications that graphical desktop entries launch."""

    def __init__(self, entries: Iterable[DesktopEntry]) -> None:
        self._sandbox_keys: set[str] = set()
        self._paths: set[str] = set()
        for entry in entries:
            if entry.is_graphical:
                self._sandbox_keys.add(f"flatpak:{entry.id}")
                self._sandbox_keys.add(f"snap:{entry.id.partition('_')[0]}")
                self._paths.update(_iter_launched_paths(entry.command))
        self._names = {posixpath.basename(path) for path in self._paths}
        self._directories = set(filter(None, map(get_installation_directory, self._paths)))

    def __contains__(self, application: object) -> bool:
        """An entry often runs a wrapper script, whose executable has the same name or directory."""
        assert isinstance(application, Application)
        if application.key in self._sandbox_keys:
            return True
        if not application.path or is_general_purpose(application):
            return False
        if application.path in self._paths:
            return True
        return application.path.startswith(SYSTEM_PREFIXES) and (
            (application.base_name or application.name) in self._names
            or get_installation_directory(application.path) in self._directories
        )


class DesktopDescriptions:
    """Finds the description in the desktop entry that launches an application."""

    def __init__(self, entries: Iterable[DesktopEntry]) -> None:
        self._by_key_or_path: dict[str, str] = {}
        self._by_system_name: dict[str, str] = {}
        for entry in entries:
            description = " ".join(entry.description.split()).removesuffix(".")
            snap_name, _, snap_app_name = entry.id.partition("_")
            if not (description and entry.is_graphical):
                continue
            self._by_key_or_path[f"flatpak:{entry.id}"] = description
            if snap_name == snap_app_name:
                self._by_key_or_path[f"snap:{snap_name}"] = description
            for path in _iter_launched_paths(entry.command) if entry.is_plain_launch else ():
                self._by_key_or_path[path] = description
                if path.startswith(SYSTEM_PREFIXES):
                    self._by_system_name[posixpath.basename(path)] = description

    def get_description(self, application: Application) -> str:
        """Return the description, or an empty string. Only a system-wide installation is matched by its name alone."""
        path = application.path or ""
        description = self._by_key_or_path.get(application.key) or self._by_key_or_path.get(path, "")
        if not description and path.startswith(SYSTEM_PREFIXES):
            return self._by_system_name.get(application.base_name or application.name, "")
        return description


def get_installation_directory(path: str | None) -> str | None:
    """Return the directory of `path` if it belongs to one system-wide installation, such as /opt/chat."""
    directory = posixpath.dirname(path or "")
    is_dedicated = directory.startswith(SYSTEM_PREFIXES) and not directory.endswith(SHARED_DIRECTORY_NAMES)
    return directory if is_dedicated else None


def _iter_launched_paths(command: tuple[str, ...]) -> Iterator[str]:
    """Yield the path of the program that `command` runs, skipping wrappers and interpreters."""
    for word in command:
        name = posixpath.basename(word)
        if word.startswith("-") or "=" in word or get_program_class(name) == "wrapper":
            continue
        if not is_general_purpose(Application("", name, None)):
            if path := word if word.startswith("/") else shutil.which(word):
                yield path
                yield str(Path(path).resolve())
            return
