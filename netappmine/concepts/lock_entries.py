"""The entries of a lock's allowlist: a destination, a local zone, or a listening port (`callers on tcp 22`)."""

import re
from typing import Protocol

from capture.zones import Zone
from netappmine.concepts.addresses import parse_network
from netappmine.concepts.destination_parsing import parse_destination
from netappmine.concepts.destinations import (
    ZONE_DESTINATIONS,
    RemoteEndpoint,
    get_destination,
    get_domain_group,
    get_remote_zone,
)

WILDCARD_PREFIX = "*."
"""In a lock by host, marks a name that includes its subdomains."""

LOCK_ENTRIES_BY_ZONE: dict[Zone, tuple[str, ...]] = {
    "internet": (),
    "loopback": (ZONE_DESTINATIONS["loopback"],),
    "lan": (ZONE_DESTINATIONS["lan"],),
    "multicast": (ZONE_DESTINATIONS["multicast"], ZONE_DESTINATIONS["lan"]),
    "broadcast": (ZONE_DESTINATIONS["broadcast"], ZONE_DESTINATIONS["lan"]),
}
"""The lock entries that allow a whole zone."""

# The phrases with which findings, routines and tables name a zone, by the lock entry that covers it.
_ZONE_PHRASES = {
    ZONE_DESTINATIONS["loopback"]: re.compile(r"(from |addresses of )?this computer( only)?"),
    ZONE_DESTINATIONS["lan"]: re.compile(r"((addresses on )?the )?local network"),
    ZONE_DESTINATIONS["multicast"]: re.compile(r"a group|multicast( addresses| dns| llmnr| discovery)?"),
    ZONE_DESTINATIONS["broadcast"]: re.compile(r"broadcast( addresses)?"),
}
_UNSUPPORTED_PHRASE = re.compile(r"(from )?the internet|from (the local network|a group)")
_SERVICE = r"(?P<proto>tcp|udp|icmp|other)(?: ip| (?P<port>[0-9]{1,5}))?"
_INBOUND_ENTRY = re.compile(rf"(?:callers on )?{_SERVICE}")
_SERVICE_SUFFIX = re.compile(rf" on {_SERVICE}$", re.IGNORECASE)
_MAX_PORT = 65535


class RemoteService(RemoteEndpoint, Protocol):
    """The fields of a connection that determine its lock entry."""

    @property
    def proto(self) -> str: ...


def get_lock_entry(contact: RemoteService, by_host: bool = False) -> str:
    """Return the entry that allows `contact`: its listening port if it is inbound, or else its domain or host."""
    if contact.direction == "in" and get_remote_zone(contact) != "loopback":
        return _format_inbound_entry(contact.proto, contact.port)
    return get_destination(contact) if by_host else get_domain_group(contact)


def parse_lock_entry(text: str) -> str:
    """Return the lock entry for `text`: a destination, or a zone or listening port as findings print it."""
    text = " ".join(text.split())
    phrase = text.lower()
    for entry, pattern in _ZONE_PHRASES.items():
        if pattern.fullmatch(phrase):
            return entry
    if _UNSUPPORTED_PHRASE.fullmatch(phrase):
        raise ValueError(f"a lock cannot allow {text!r}: name a host or network, or a port as in 'callers on tcp 22'")
    if match := _INBOUND_ENTRY.fullmatch(phrase):
        port = int(match["port"] or 0)
        if port > _MAX_PORT or (match["proto"] in ("tcp", "udp") and not match["port"]):
            raise ValueError(f"{text!r} needs a port of at most {_MAX_PORT}, as in 'callers on tcp 22'")
        return _format_inbound_entry(match["proto"], port)
    destination = parse_destination(_SERVICE_SUFFIX.sub("", text))
    is_wildcard = text.startswith(WILDCARD_PREFIX) and not parse_network(destination)
    return WILDCARD_PREFIX + destination if is_wildcard else destination


def normalize_lock_entry(entry: str, by_host: bool) -> str:
    """Remove the wildcard from `entry` unless the lock is `by_host`, since every name then includes its subdomains."""
    return entry if by_host else entry.removeprefix(WILDCARD_PREFIX)


def get_inbound_port(entry: str) -> int | None:
    """Return the listening port that `entry` allows, or None if it is a destination or a zone."""
    match = _INBOUND_ENTRY.fullmatch(entry)
    return int(match["port"] or 0) if match else None


def _format_inbound_entry(proto: str, port: int) -> str:
    return f"callers on {proto} {port}"
