"""Match hosts and addresses against the user's lists of trackers and threats."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from netappmine.enrichment.address_ranges import is_public, parse_address
from netappmine.enrichment.list_entries import build_keys
from netappmine.enrichment.list_file import ListFile
from netappmine.model.lists import ListInfo

LIST_FILE_SUFFIX = ".list"


class ListMatcher:
    """The lists that `directory` held at construction. A file that cannot be read is ignored."""

    def __init__(self, directory: Path) -> None:
        self._files: list[ListFile] = []
        for path in sorted(directory.glob(f"*{LIST_FILE_SUFFIX}")):
            with suppress(OSError, ValueError):
                self._files.append(ListFile(path))
        self.infos = [list_file.info for list_file in self._files]
        self._find_matching_lists_cached = lru_cache(maxsize=4096)(self._find_matching_lists)

    def get_matching_lists(
        self, host: str | None, ip: str | None, cnames: tuple[str, ...] = ()
    ) -> tuple[ListInfo, ...]:
        """Return the lists that match `host`, `ip`, or one of `cnames`, the CNAME targets of `host`.

        A list that has an exception for `host` does not match. Exceptions do not affect other lists.
        """
        return self._find_matching_lists_cached(host, ip, cnames) if self._files else ()

    def _find_matching_lists(self, host: str | None, ip: str | None, cnames: tuple[str, ...]) -> tuple[ListInfo, ...]:
        return tuple(list_file.info for list_file in self._files if _is_listed(list_file, host, ip, cnames))


def _is_listed(list_file: ListFile, host: str | None, ip: str | None, cnames: tuple[str, ...]) -> bool:
    if host and (priority := list_file.get_priority(build_keys(host))) is not None:
        return not priority.is_exception
    for cname in cnames:
        priority = list_file.get_priority(build_keys(cname))
        if priority is not None and not priority.is_exception:
            return True
    if not (ip and list_file.info.network_count):
        return False
    address = parse_address(ip)
    if address is None or not (list_file.contains_address(address) and is_public(address)):
        return False
    return list_file.get_priority([ip]) is None  # only exceptions store an address as a key
