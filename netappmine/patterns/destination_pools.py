"""Group a period's contacts into *pools* of destinations, which are the items that routines are mined over.

A *peer* is one actor's use of one host, or unnamed address, and one service. Hosts that differ only in their numbers
share a pool. A peer with too few visits joins a wider pool: a host that of its domain, and an address that of its
owner, its service or its zone.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from heapq import nlargest
from itertools import groupby
from typing import NamedTuple

from netappmine.concepts.destinations import can_have_host_name
from netappmine.concepts.hostnames import get_hostname_pattern
from netappmine.mining.events import allocate_integers
from netappmine.model.patterns import PatternPart
from netappmine.patterns import column_scans
from netappmine.patterns.inputs import ConnectionColumns, ContactCatalog, check_contacts, iter_used_ids
from netappmine.patterns.parts import build_pool_part

MIN_VISITS = 3
"""The minimum number of visits for a peer to have a pool of its own, and for a pool to lead a routine."""
ADDRESS_SHARE_DIVISOR = 10
"""An address needs a tenth of the visits to its actor's service, or every peer of a swarm would be a pool."""
MAX_DESCRIBED_PEERS = 1000
"""A part is built from at most this many of its peers, those with the most visits."""
HTTP_PORT = 80
HTTPS_PORT = 443
FIRST_UNPRIVILEGED_PORT = 1024

# What all peers of a pool have in common.
SAME_HOST = 0
SAME_DOMAIN = 1
SAME_ZONE = 2


class ServiceUsage(NamedTuple):
    """An actor's use of a service."""

    actor_id: int
    proto: str
    port: int
    direction: str


class DestinationPools:
    """The pool of each contact and connection of a period. Pools and peers are integer indexes."""

    def __init__(self, connections: ConnectionColumns, catalog: ContactCatalog) -> None:
        """Pools are numbered in the order of their first connections."""
        self._catalog = catalog
        self._contact_ids = connections.contact_ids
        self._usages: list[ServiceUsage] = []
        # One entry for each peer.
        self._usage_indexes = array("i")
        self._host_ids = array("i")
        """For an unnamed address, a negative number that identifies it."""
        self._domain_ids = array("i")
        self._zone_ids = array("i")
        """0 on the internet, and otherwise the domain id, which for an unnamed address names the zone."""
        self._first_connections = array("i")
        peers_by_contact = self._read_peers()
        peers = column_scans.map_ids(memoryview(connections.contact_ids), peers_by_contact)
        self._visit_counts = column_scans.count_visits(peers, memoryview(connections.start_times), len(self._host_ids))
        self._pools = allocate_integers(len(self._host_ids), -1, "i")
        self.count = 0
        self._exact_services, self._wide_services = _assign_service_ids(self._usages)
        self._assign_host_pools()
        self._assign_address_pools()
        self._first_peers = self._renumber_pools()
        self.by_contact = column_scans.compose_tables(peers_by_contact, self._pools)
        """Each contact id's pool, or -1 if it has no connection in the period."""
        self.by_connection = column_scans.compose_tables(peers, self._pools)
        """Each connection's pool."""
        self.actor_ids = memoryview(array("i", (self.get_usage(pool).actor_id for pool in range(self.count))))

    def get_usage(self, pool: int) -> ServiceUsage:
        """Return the usage of the pool's first connection."""
        return self._usages[self._usage_indexes[self._first_peers[pool]]]

    def get_domain_id(self, pool: int) -> int:
        return self._domain_ids[self._first_peers[pool]]

    def compute_destination_keys(self) -> memoryview:
        """Return a key for each pool, which is equal for pools that differ only in their actor or service.

        It identifies the pool's direction and its one host or address, or else its one domain or owner.
        """
        keys = allocate_integers(self.count)
        scopes = bytearray([SAME_HOST]) * self.count
        for peer, pool in enumerate(self._pools):
            first_peer = self._first_peers[pool]
            if self._domain_ids[peer] != self._domain_ids[first_peer]:
                scopes[pool] = SAME_ZONE
            elif self._host_ids[peer] != self._host_ids[first_peer] and scopes[pool] == SAME_HOST:
                scopes[pool] = SAME_DOMAIN
        for pool, peer in enumerate(self._first_peers):
            identifier = (self._host_ids[peer], self._domain_ids[peer], self._zone_ids[peer])[scopes[pool]]
            keys[pool] = identifier << 3 | scopes[pool] << 1 | (self.get_usage(pool).direction == "in")
        return keys

    def build_parts(self, pool_sets: Sequence[Sequence[int]]) -> list[PatternPart]:
        """Return one part for each set of pools, described by its most visited peers."""
        peers_by_pool = {pool: array("i") for pools in pool_sets for pool in pools}
        for peer, pool in enumerate(self._pools):
            if pool in peers_by_pool:
                peers_by_pool[pool].append(peer)
        top_peers = [
            nlargest(
                MAX_DESCRIBED_PEERS,
                (peer for pool in pools for peer in peers_by_pool[pool]),
                key=lambda peer: (self._visit_counts[peer], -self._first_connections[peer]),
            )
            for pools in pool_sets
        ]
        contacts = self._catalog.read_contacts({self._get_contact_id(peer) for peers in top_peers for peer in peers})
        return [
            build_pool_part(
                [(contacts[self._get_contact_id(peer)], self._visit_counts[peer]) for peer in peers],
                sum(len(peers_by_pool[pool]) for pool in pools),
            )
            for pools, peers in zip(pool_sets, top_peers, strict=True)
        ]

    def _get_contact_id(self, peer: int) -> int:
        return self._contact_ids[self._first_connections[peer]]

    def _read_peers(self) -> memoryview:
        """Fill the peer columns, and return each contact id's peer."""
        id_count = self._catalog.max_contact_id + 1
        first_connections = column_scans.find_first_indexes(memoryview(self._contact_ids), id_count)
        peers_by_contact = allocate_integers(id_count, -1, "i")
        usage_indexes: dict[tuple[int, str, int, str], int] = {}
        named_peers: dict[int, int] = {}
        address_peers: dict[int, int] = {}  # of the current address only, since a swarm has millions
        address = None
        address_id = 0
        read_count = 0
        rows = self._catalog.iter_rows(iter_used_ids(first_connections))
        for contact_id, actor_id, host_id, domain_id, ip, proto, port, direction, zone in rows:
            first_connection = first_connections[contact_id]
            if first_connection < 0:
                continue
            read_count += 1
            usage_index = usage_indexes.setdefault((actor_id, proto, port, direction), len(usage_indexes))
            if host_id and can_have_host_name(port, direction):
                peer = named_peers.setdefault(usage_index << 32 | host_id, len(self._host_ids))
            else:
                if ip != address:
                    address = ip
                    address_id -= 1
                    address_peers.clear()
                host_id = address_id
                peer = address_peers.setdefault(usage_index << 32 | domain_id, len(self._host_ids))
            peers_by_contact[contact_id] = peer
            if peer == len(self._host_ids):
                self._usage_indexes.append(usage_index)
                self._host_ids.append(host_id)
                self._domain_ids.append(domain_id)
                self._zone_ids.append(0 if zone == "internet" else domain_id)
                self._first_connections.append(first_connection)
            elif first_connection < self._first_connections[peer]:
                self._first_connections[peer] = first_connection
        check_contacts(first_connections, read_count)
        self._usages = [ServiceUsage(*fields) for fields in usage_indexes]
        return peers_by_contact

    def _assign_host_pools(self) -> None:
        """Pool the named peers by their host name pattern, or by their domain if that pool has too few visits."""
        peers = array("i", (peer for peer, host_id in enumerate(self._host_ids) if host_id > 0))
        pattern_ids = self._read_host_patterns(peers)

        def get_pattern_key(peer: int) -> int:
            host_id = self._host_ids[peer]
            return self._exact_services[self._usage_indexes[peer]] << 32 | pattern_ids.get(host_id, host_id)

        peers = self._create_pools(peers, get_pattern_key, lambda _: MIN_VISITS)
        self._create_pools(peers, self._build_key_function(self._wide_services, self._domain_ids), lambda _: 0)

    def _read_host_patterns(self, peers: Iterable[int]) -> dict[int, int]:
        """Map host ids to the id of one host with the same name pattern, in domains with enough hosts and visits."""
        visit_counts: Counter[int] = Counter()
        domain_ids = {}
        for peer in peers:
            visit_counts[self._domain_ids[peer]] += self._visit_counts[peer]
            domain_ids[self._host_ids[peer]] = self._domain_ids[peer]
        host_counts = Counter(domain_ids.values())
        domain_ids = {
            host_id: domain_id
            for host_id, domain_id in domain_ids.items()
            if visit_counts[domain_id] >= MIN_VISITS and host_counts[domain_id] > 1
        }
        names = self._catalog.read_names({*domain_ids, *domain_ids.values()})
        ids_by_pattern: dict[str, int] = {}
        return {
            host_id: ids_by_pattern.setdefault(get_hostname_pattern(names[host_id], names[domain_id]), host_id)
            for host_id, domain_id in domain_ids.items()
        }

    def _assign_address_pools(self) -> None:
        """Put each unnamed peer into the narrowest pool that has enough visits."""
        peers = array("i", (peer for peer, host_id in enumerate(self._host_ids) if host_id < 0))
        get_widest_key = self._build_key_function(self._wide_services, self._zone_ids)
        widest_totals = self._sum_visits(peers, get_widest_key)

        def get_min_visits(peer: int) -> int:
            return max(MIN_VISITS, widest_totals[get_widest_key(peer)] // ADDRESS_SHARE_DIVISOR)

        remaining = array("i")
        for _, address_run in groupby(peers, self._host_ids.__getitem__):
            address_peers = array("i", address_run)
            if sum(map(self._visit_counts.__getitem__, address_peers)) >= MIN_VISITS:
                for services in (self._exact_services, self._wide_services):
                    get_key = self._build_key_function(services, self._host_ids)
                    address_peers = self._create_pools(address_peers, get_key, get_min_visits)
            remaining += address_peers
        for services, ids in (
            (self._wide_services, self._domain_ids),
            (self._exact_services, self._zone_ids),
        ):
            remaining = self._create_pools(remaining, self._build_key_function(services, ids), get_min_visits)
        self._create_pools(remaining, get_widest_key, lambda _: 0)

    def _build_key_function(self, services: list[int], ids: array[int]) -> Callable[[int], int]:
        """Return a function that packs a peer's id in `services` and its entry in `ids` into one integer."""
        usage_indexes = self._usage_indexes
        return lambda peer: (services[usage_indexes[peer]] << 32) + ids[peer]

    def _sum_visits(self, peers: Iterable[int], get_key: Callable[[int], int]) -> dict[int, int]:
        totals: defaultdict[int, int] = defaultdict(int)
        for peer in peers:
            totals[get_key(peer)] += self._visit_counts[peer]
        return totals

    def _create_pools(
        self, peers: array[int], get_key: Callable[[int], int], get_min_visits: Callable[[int], int]
    ) -> array[int]:
        """Group `peers` by `get_key`, and create a pool for each key with enough visits.

        Return the peers of the other keys.
        """
        totals = self._sum_visits(peers, get_key)
        pools: dict[int, int] = {}
        remaining = array("i")
        for peer in peers:
            key = get_key(peer)
            if key not in pools:
                is_large_enough = totals.pop(key) >= get_min_visits(peer)
                pools[key] = self.count if is_large_enough else -1
                self.count += is_large_enough
            self._pools[peer] = pools[key]
            if pools[key] < 0:
                remaining.append(peer)
        return remaining

    def _renumber_pools(self) -> array[int]:
        """Number the pools by their first connections, and return the first peer of each."""
        first_peers = array("i", [-1]) * self.count
        first_connections = self._first_connections
        for peer, pool in enumerate(self._pools):
            if first_peers[pool] < 0 or first_connections[peer] < first_connections[first_peers[pool]]:
                first_peers[pool] = peer
        first_peers = array("i", sorted(first_peers, key=first_connections.__getitem__))
        new_pools = allocate_integers(self.count, 0, "i")
        for new_pool, peer in enumerate(first_peers):
            new_pools[self._pools[peer]] = new_pool
        self._pools = column_scans.compose_tables(self._pools, new_pools)
        return first_peers


def _assign_service_ids(usages: list[ServiceUsage]) -> tuple[list[int], list[int]]:
    """Return two ids for each usage: one that merges the web's ports, and one that also merges high ports."""
    ids: dict[Hashable, int] = {}
    exact_ids = []
    wide_ids = []
    for usage in usages:
        exact = usage._replace(proto="tcp", port=HTTPS_PORT) if usage.port in (HTTP_PORT, HTTPS_PORT) else usage
        wide = exact._replace(port=0) if exact.port >= FIRST_UNPRIVILEGED_PORT else exact
        exact_ids.append(ids.setdefault(exact, len(ids)))
        wide_ids.append(ids.setdefault(wide, len(ids)))
    return exact_ids, wide_ids
