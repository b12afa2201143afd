"""Find the most specific catalog entry for a host name.

The search starts with the whole name, and removes one leading label at a time. For each of these suffixes it tries,
in order: an exact pattern, a literal pattern and the wildcard patterns. A private suffix of the Public Suffix List
acts as a shared entry where its tenants would otherwise inherit from a parent domain.
"""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec import Struct

from netappmine.catalog.destination_files import EXACT_PREFIX, LITERAL_LABEL_COUNT, WILDCARD, DestinationDocument
from netappmine.catalog.loading import CatalogFile, EntryOrigin
from netappmine.catalog.private_suffixes import SUFFIX_LIST_PATH, find_private_suffix
from netappmine.model.catalog import UNKNOWN_DESTINATION, DestinationInfo
from netappmine.model.purposes import PURPOSES


class IndexedEntry(Struct, frozen=True, gc=False):
    info: DestinationInfo
    origin: EntryOrigin
    is_shared: bool


class HostMatch(NamedTuple):
    pattern: str
    entry: IndexedEntry


_PRIVATE_SUFFIX_ENTRY = IndexedEntry(
    UNKNOWN_DESTINATION, EntryOrigin(SUFFIX_LIST_PATH, "Public Suffix List"), is_shared=True
)


class DestinationIndex:
    def __init__(self, files: Iterable[CatalogFile[DestinationDocument]]) -> None:
        self._entries: dict[str, IndexedEntry] = {}
        for file in files:
            self._add_file(file)
        self._wildcard_patterns: dict[tuple[int, str], list[str]] = {}
        """By dot count and last labels, the most specific first."""
        wildcard_patterns = [pattern for pattern in self._entries if WILDCARD in pattern]
        for pattern in sorted(wildcard_patterns, key=_get_specificity, reverse=True):
            self._wildcard_patterns.setdefault((pattern.count("."), _get_last_labels(pattern)), []).append(pattern)

    def find_match(self, host: str) -> HostMatch | None:
        """Return the most specific match for `host`, which is in lowercase and has no final dot."""
        if entry := self._entries.get(EXACT_PREFIX + host):
            return HostMatch(EXACT_PREFIX + host, entry)
        last_labels = _get_last_labels(host)
        suffix = host
        while suffix:
            if entry := self._entries.get(suffix):
                return _build_match(host, suffix, suffix, entry)
            # These patterns have as many dots as `suffix`, so a wildcard cannot match a dot.
            for pattern in self._wildcard_patterns.get((suffix.count("."), last_labels), ()):
                if fnmatchcase(suffix, pattern.removeprefix(EXACT_PREFIX) if suffix == host else pattern):
                    return _build_match(host, suffix, pattern, self._entries[pattern])
            suffix = suffix.partition(".")[2]
        return None

    def get_companies(self) -> set[str]:
        return {entry.info.company for entry in self._entries.values() if entry.info.company}

    def _add_file(self, file: CatalogFile[DestinationDocument]) -> None:
        file_entries = {}
        for group in file.document.groups:
            origin = EntryOrigin(file.path, group.source)
            for entry in group.entries:
                company = None if entry.is_shared else entry.company or group.company
                info = DestinationInfo(entry.purpose, company, entry.product, entry.description, entry.if_blocked)
                indexed_entry = IndexedEntry(info, origin, entry.is_shared)
                for pattern in entry.hosts:
                    file_entries[pattern] = indexed_entry
        if not file.is_shipped:
            for pattern in file_entries:  # the user's `example.com` also overrides an earlier `=example.com`
                self._entries.pop(EXACT_PREFIX + pattern, None)
        self._entries.update(file_entries)


def _build_match(host: str, matched_suffix: str, pattern: str, entry: IndexedEntry) -> HostMatch:
    """Return the match of `pattern`, or that of a private suffix between `host` and `matched_suffix`."""
    may_be_tenant = host != matched_suffix and not _is_inherited_by_tenants(entry)
    if may_be_tenant and (private_suffix := find_private_suffix(host, matched_suffix)):
        return HostMatch(private_suffix, _PRIVATE_SUFFIX_ENTRY)
    return HostMatch(pattern, entry)


def _is_inherited_by_tenants(entry: IndexedEntry) -> bool:
    """Return whether `entry` holds below a private suffix, as that of a tunnel service does for its tenants."""
    purpose = entry.info.purpose
    return entry.is_shared or (purpose is not None and PURPOSES[purpose].group == "abusable")


def _get_specificity(pattern: str) -> tuple[bool, int]:
    return pattern.startswith(EXACT_PREFIX), len(pattern) - pattern.count(WILDCARD)


def _get_last_labels(name: str) -> str:
    """Return the labels that a wildcard pattern has in common with every name that it matches."""
    return ".".join(name.split(".")[-LITERAL_LABEL_COUNT:])
