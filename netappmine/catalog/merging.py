"""Describe a group of destinations, such as the hosts of one domain."""

from collections.abc import Iterable

from msgspec.structs import astuple

from netappmine.model.catalog import DestinationInfo


def merge_destination_infos(infos: Iterable[DestinationInfo]) -> DestinationInfo:
    """Return the fields on which all of `infos` agree. The other fields are None."""
    columns = zip(*map(astuple, set(infos)), strict=True)
    return DestinationInfo(*(values[0] if len(set(values)) == 1 else None for values in columns))
