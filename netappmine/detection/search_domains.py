"""Recognize the queries that a stub resolver makes by appending a search domain to a name.

Such a retry is another query's name plus a suffix. It usually follows that query, and precedes it if the name
has fewer dots than the resolver's `ndots` option. Only recent names matter, so this state is not stored.
"""

from collections.abc import Iterator
from typing import NamedTuple

from capture.bounded_cache import BoundedCache

MAX_NAMES = 2000
MAX_SEARCH_DOMAINS = 8


class CountedName(NamedTuple):
    """A name that has been counted as data sent to `domain`."""

    name: str
    domain: str
    size: int
    """The number of characters that were counted as data."""


class SearchDomainTracker:
    def __init__(self) -> None:
        self._queried_names = BoundedCache[str, None](MAX_NAMES)
        self._counted_by_prefix = BoundedCache[str, list[CountedName]](MAX_NAMES)
        self._search_domains = BoundedCache[str, None](MAX_SEARCH_DOMAINS)

    def add_query(self, name: str) -> list[CountedName]:
        """Record a query for `name`. Return the counted names that are now known to be its retries."""
        self._queried_names.put(name, None)
        retries = self._counted_by_prefix.pop(name, [])
        for retry in retries:
            self._add_search_domain(retry.name, name)
        return retries

    def add_counted_name(self, counted: CountedName) -> None:
        for prefix in _iter_prefixes(counted.name):
            earlier = self._counted_by_prefix.get(prefix, [])[1 - MAX_SEARCH_DOMAINS :]
            self._counted_by_prefix.put(prefix, [*earlier, counted])

    def find_original(self, name: str) -> str:
        """Return the longest recently queried name of which `name` is a retry, or ""."""
        for prefix in _iter_prefixes(name):
            if prefix in self._queried_names:
                self._add_search_domain(name, prefix)
                return prefix
        return ""

    def get_suffix_length(self, name: str) -> int:
        """Return the length of the longest known search domain that `name` is under, or 0."""
        return max((len(domain) for domain in self._search_domains if name.endswith(f".{domain}")), default=0)

    def _add_search_domain(self, retry: str, original: str) -> None:
        self._search_domains.put(retry[len(original) + 1 :], None)


def _iter_prefixes(name: str) -> Iterator[str]:
    """Yield `a.b` and then `a` for `a.b.c`."""
    while name := name.rpartition(".")[0]:
        yield name
