"""Look up a program's description and class by its name."""

import re
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import NamedTuple

from netappmine.catalog.loading import EntryOrigin, clear_on_reload, read_catalog_files
from netappmine.catalog.program_files import ProgramDocument, normalize_program_name, validate_programs
from netappmine.model.program_classes import ProgramClass

CACHE_SIZE = 1024
_WILDCARD = re.compile(r"[*?[]")


class ProgramInfo(NamedTuple):
    description: str
    program_class: ProgramClass = "application"
    directories: tuple[str, ...] = ()
    """Lowercase glob patterns of the directories under which the program is installed. If empty, it may be anywhere."""
    origin: EntryOrigin | None = None

    def is_expected_path(self, path: str) -> bool:
        """Return whether the program may be installed at `path`, which has forward slashes."""
        return not self.directories or any(fnmatchcase(path.lower(), f"{pattern}*") for pattern in self.directories)


class ProgramIndex(NamedTuple):
    by_name: dict[str, ProgramInfo]
    wildcard_names: list[tuple[str, str]]
    """The literal prefix and the whole of each name that has a wildcard, the longest prefix first."""


@clear_on_reload
@lru_cache(maxsize=CACHE_SIZE)
def find_program(name: str) -> ProgramInfo | None:
    """Return the entry for a program's `name`, ignoring case and `.exe`. The caller must check the program's path."""
    index = load_program_index()
    name = normalize_program_name(name)
    if name in index.by_name:
        return index.by_name[name]
    for prefix, pattern in index.wildcard_names:
        if name.startswith(prefix) and fnmatchcase(name, pattern):  # the prefix avoids compiling most patterns
            return index.by_name[pattern]
    return None


def get_program_class(name: str) -> ProgramClass | None:
    entry = find_program(name)
    return entry.program_class if entry else None


@clear_on_reload
@cache
def load_program_index() -> ProgramIndex:
    by_name: dict[str, ProgramInfo] = {}
    default_info = ProgramInfo("")
    for file in read_catalog_files("programs", ProgramDocument, validate_programs):
        for group in file.document.groups:
            directories = tuple(map(str.lower, group.directories or ()))
            origin = EntryOrigin(file.path, group.source)
            for entry in group.entries:
                for name in map(normalize_program_name, entry.names):
                    earlier = by_name.get(name, default_info)
                    by_name[name] = ProgramInfo(
                        entry.description,
                        group.program_class or earlier.program_class,
                        earlier.directories if group.directories is None else directories,
                        origin,
                    )
    wildcard_names = [(name[: match.start()], name) for name in by_name if (match := _WILDCARD.search(name))]
    return ProgramIndex(by_name, sorted(wildcard_names, key=lambda pair: -len(pair[0])))
