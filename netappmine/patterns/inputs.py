"""The miners' input for one period. The columns are arrays, because there may be millions of rows."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from capture.zones import Zone
from netappmine.model.applications import Actor
from netappmine.model.errors import DamagedDataError
from netappmine.model.items import Contact

ContactRow = tuple[int, int, int | None, int, str, str, int, str, Zone]
"""A contact's id, actor id, host id, domain id, address, protocol, port, direction and zone."""


class RecordColumns(NamedTuple):
    """One entry for each contact of each stored record, in time order."""

    slices: array[int]
    contact_ids: array[int]
    opened_counts: array[int]
    """0 where the contact's connections only ended in the slice."""


class ConnectionColumns(NamedTuple):
    """One entry for each connection that was not blocked, in order of start. Timestamps are clipped to the period."""

    start_times: array[int]
    end_times: array[int]
    contact_ids: array[int]
    bytes_out: array[int]
    bytes_in: array[int]


class ContactCatalog(NamedTuple):
    """Resolves the ids in the columns."""

    actors: Mapping[int, Actor]
    max_contact_id: int
    iter_rows: Callable[[Iterable[int]], Iterable[ContactRow]]
    """Yields at least the contacts with the given ids, with those of one address adjacent."""
    read_contacts: Callable[[Iterable[int]], Mapping[int, Contact]]
    read_names: Callable[[Iterable[int]], Mapping[int, str]]


def iter_used_ids(first_indexes: memoryview) -> Iterator[int]:
    """Yield the ids that occur, given the result of `column_scans.find_first_indexes`."""
    return (contact_id for contact_id, index in enumerate(first_indexes) if index >= 0)


def check_contacts(first_indexes: memoryview, read_count: int) -> None:
    """Raise `DamagedDataError` unless `read_count` equals the number of ids that `first_indexes` marks as used."""
    if missing_count := sum(index >= 0 for index in first_indexes) - read_count:
        raise DamagedDataError(f"connections refer to {missing_count:,} contacts that are missing")
