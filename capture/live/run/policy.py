"""Name the destinations of a run's flows, and find those that its allowlist lacks. This module does no I/O.

A program chooses the server name that it sends, so that name alone allows nothing. An address counts as a host only
if a lookup of the host's name has produced it.
"""

from collections.abc import Iterable
from typing import NamedTuple

from capture.bounded_cache import BoundedCache
from capture.live.run.allowlist import Allowlist, join_port
from capture.live.run.messages import RunPolicy
from capture.zones import Zone, is_loopback

DNS_PORT = 53
LOCALHOST = "localhost"
MAX_ADDRESSES = 65_536
MAX_NAMES_PER_ADDRESS = 256
MAX_QUERIED_NAMES = 65_536


class FlowTarget(NamedTuple):
    """What is known so far about where a flow goes."""

    ip: str
    port: int
    """The server's port."""
    sent_name: str | None = None
    """The server name in the flow's handshake, unless it has asked a proxy."""
    proxied_name: str | None = None
    proxied_ip: str | None = None


class Evaluation(NamedTuple):
    """See the fields of `RunConnection`."""

    destinations: tuple[str, ...] = ()
    unlisted: tuple[str, ...] = ()


class DestinationPolicy:
    def __init__(self, policy: RunPolicy, is_confined: bool) -> None:
        self.is_confined = is_confined
        self._allowlist = None if policy.allowed is None else Allowlist(policy.allowed)
        self._resolvers = frozenset(policy.resolvers)
        self._search_suffixes = [f".{domain}" for domain in policy.search_domains]
        self._names_by_address = BoundedCache[str, dict[str, None]](MAX_ADDRESSES)
        self._queried_names = BoundedCache[str, None](MAX_QUERIED_NAMES)
        for address, name in reversed(policy.hosts):  # the first name of an address is its canonical one
            self.add_addresses(name, [address])

    def add_addresses(self, name: str, addresses: Iterable[str]) -> None:
        """Record that a lookup of `name` has produced `addresses`."""
        for address in addresses:
            names = self._names_by_address.pop(address, {})
            names.pop(name, None)
            names[name] = None
            if len(names) > MAX_NAMES_PER_ADDRESS:
                del names[next(iter(names))]
            self._names_by_address.put(address, names)

    def get_names(self, ip: str) -> list[str]:
        """Return the names that have resolved to `ip`, the latest first."""
        return [*reversed(self._names_by_address.get(ip, {})), *([LOCALHOST] if is_loopback(ip) else [])]

    def is_trusted_resolver(self, ip: str, zone: Zone) -> bool:
        """Return whether a DNS server needs no entry. Any other one could map an allowed name to any address."""
        return ip in self._resolvers or zone in ("loopback", "lan")

    def check_lookup(self, name: str) -> bool:
        """Record a DNS query for `name`, and return whether it is allowed."""
        self._queried_names.put(name, None)
        return self._is_name_allowed(name, None)

    def get_lookup_entry(self, name: str) -> str:
        """Return the entry that allows a query for `name`: without a search domain that the resolver has appended."""
        return next((base for base in self._remove_search_domains(name) if base in self._queried_names), name)

    def evaluate_opaque_query(self, ip: str) -> Evaluation:
        """Evaluate a message to port 53 that is not a plain DNS query. Only an entry with that port allows it."""
        entry = join_port(ip, DNS_PORT)
        return Evaluation((entry,), () if self._allowlist is None or entry in self._allowlist.entries else (entry,))

    def get_names_to_resolve(self, target: FlowTarget) -> list[str]:
        """Return the names that the system's resolver may map to `target.ip`, through a lookup that was not seen.

        In a confined run these are allowed names, so that resolving them discloses nothing.
        """
        names = self.get_names(target.ip)
        if self._allowlist and not self._is_peer_allowed(target, names):
            candidates = list(self._allowlist.host_names)
        else:
            candidates = []
        if target.sent_name and not (names or self.is_confined):
            candidates.append(target.sent_name)
        return candidates

    def evaluate_flow(self, target: FlowTarget) -> Evaluation:
        names = self.get_names(target.ip)
        allowed_names = [name for name in names if self._is_name_allowed(name, target.port)]
        peer = target.sent_name if target.sent_name in names else next(iter(allowed_names or names), target.ip)
        is_address_allowed = self._is_address_allowed(target.ip, target.port)
        is_peer_allowed = is_address_allowed or peer in allowed_names
        # The ports of this computer belong to unrelated services.
        results = {join_port(peer, target.port) if peer == LOCALHOST else peer: is_peer_allowed}
        if target.proxied_ip:
            results[target.proxied_ip] = self._is_address_allowed(target.proxied_ip, None)
        elif target.proxied_name:
            results[target.proxied_name] = self._is_name_allowed(target.proxied_name, None)
        elif target.sent_name and names and target.sent_name not in names:
            results[target.sent_name] = is_address_allowed or self._is_name_allowed(target.sent_name, target.port)
        return Evaluation(tuple(results), tuple(entry for entry, is_allowed in results.items() if not is_allowed))

    def _is_peer_allowed(self, target: FlowTarget, names: list[str]) -> bool:
        return self._is_address_allowed(target.ip, target.port) or any(
            self._is_name_allowed(name, target.port) for name in names
        )

    def _is_address_allowed(self, ip: str, port: int | None) -> bool:
        return self._allowlist is None or self._allowlist.is_address_allowed(ip, port)

    def _is_name_allowed(self, name: str, port: int | None) -> bool:
        return self._allowlist is None or any(
            self._allowlist.is_name_allowed(variant, port) for variant in (name, *self._remove_search_domains(name))
        )

    def _remove_search_domains(self, name: str) -> list[str]:
        return [name.removesuffix(suffix) for suffix in self._search_suffixes if name.endswith(suffix)]
