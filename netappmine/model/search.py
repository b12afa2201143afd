"""The criteria for searching the stored connections."""

from typing import NamedTuple

from netappmine.model.items import Item
from netappmine.model.purposes import Purpose

SORT_KEYS = (
    "start",
    "length",
    "app",
    "host",
    "address",
    "service",
    "direction",
    "sent",
    "received",
    "purpose",
    "company",
    "country",
)
"""The choices of `connections --sort`."""


class ConnectionSearch(NamedTuple):
    """A connection must match all of the criteria. An empty criterion matches every connection."""

    apps: tuple[str, ...] = ()
    text: str = ""
    """Each word must be part of the application, host or address, or equal the port, protocol or direction."""
    items: tuple[Item, ...] = ()
    """The connection must have at least one of these items."""
    sort_key: str = "start"
    descending: bool = False
    exclude_dns_and_loopback: bool = False
    """Ignored if the other criteria ask for such connections, or if no other connection matches."""
    blocking_rule_ids: tuple[int, ...] = ()
    """The connection must have been blocked by one of these rules."""
    purposes: tuple[Purpose | None, ...] = ()
    """The connection must have one of these purposes. None selects the connections whose purpose is unknown."""
    companies: tuple[str | None, ...] = ()
    """The destination must belong to one of these companies, spelled as in the catalog. None selects no company."""
    countries: tuple[str | None, ...] = ()
    """The remote network must be registered in one of these countries. None selects local and unknown networks."""
    include_descendants: bool = False
    """Whether `apps` also selects every process that one of them has started."""
