"""The schema of a programs file."""

import re
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct, field

from netappmine.catalog.destination_files import Text
from netappmine.catalog.errors import KeyPath
from netappmine.model.program_classes import ProgramClass


class ProgramEntry(Struct, forbid_unknown_fields=True, gc=False):
    names: Annotated[list[Text], Meta(min_length=1)]
    description: Text


class ProgramGroup(Struct, forbid_unknown_fields=True):
    entries: list[ProgramEntry] = field(name="entry")
    program_class: ProgramClass | None = field(name="class", default=None)
    """If None, each name keeps the class of an earlier entry, or else is an `application`."""
    directories: list[Text] | None = None
    """Glob patterns, one of which the program's path must start with. If None, those of an earlier entry apply."""
    source: Text | None = None


class ProgramDocument(Struct, forbid_unknown_fields=True):
    groups: list[ProgramGroup] = field(name="group", default_factory=list)


def normalize_program_name(name: str) -> str:
    return name.lower().removesuffix(".exe")


def validate_programs(document: ProgramDocument) -> Iterator[tuple[KeyPath, str]]:
    """Yield the key path and the message of each error that the types above cannot express."""
    seen_names = set()
    for group_index, group in enumerate(document.groups):
        for index, directory in enumerate(group.directories or ()):
            if not re.fullmatch(r"(.:)?/([^\\]*/)?", directory):
                message = (
                    f"invalid directory {directory!r}: expected an absolute path with forward slashes, ending in one"
                )
                yield ("group", group_index, "directories", index), message
        for entry_index, entry in enumerate(group.entries):
            entry_path = ("group", group_index, "entry", entry_index)
            if not entry.description.isprintable():
                yield (*entry_path, "description"), "a description must be one line without control characters"
            for index, name in enumerate(map(normalize_program_name, entry.names)):
                if name in seen_names:
                    yield (*entry_path, "names", index), f"name {name!r} occurs twice in this file"
                elif not re.fullmatch(r"[^*?[/\\][^/\\]*", name):
                    message = f"invalid name {name!r}: expected a file name without a directory or a leading wildcard"
                    yield (*entry_path, "names", index), message
                seen_names.add(name)
