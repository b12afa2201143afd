"""Build the tree of which application of a run contacted which destination. This module does no I/O."""

from collections.abc import Collection, Sequence
from itertools import groupby

from capture.live.run.allowlist import split_port
from capture.live.run.messages import RunConnection
from netappmine.catalog.destinations import classify_contact
from netappmine.concepts.addresses import parse_network
from netappmine.model.connections import StoredConnection
from netappmine.model.runs import DestinationStatus, RunDestination, RunNode, RunTree

HTTPS_PORT = 443


def build_run_tree(
    connections: Sequence[tuple[RunConnection, StoredConnection]], previous_names: Collection[str] | None
) -> RunTree:
    """`connections` are oldest first. `previous_names` are the previous run's destinations, or None if it has none."""
    builder = _TreeBuilder()
    contacted_names = {name for reported, _ in connections for name in reported.destinations}
    for reported, stored in connections:
        for name in reported.destinations:
            _add_connection(builder.get_destination(stored, name, _get_status(reported, name)), reported, stored)
        for name in reported.looked_up:
            status = _get_status(reported, name)
            if name not in contacted_names or status == "blocked":
                builder.get_destination(stored, name, status)
    tree = RunTree(
        roots=builder.root.children,
        connections=len(connections),
        bytes_out=sum(stored.bytes_out for _, stored in connections),
        bytes_in=sum(stored.bytes_in for _, stored in connections),
    )
    for destination in tree.destinations:
        destination.is_new = previous_names is not None and destination.name not in previous_names
        if not destination.services:
            _classify_destination(destination, "tcp", HTTPS_PORT, "out")
    return tree


class _TreeBuilder:
    def __init__(self) -> None:
        self.root = RunNode("")
        self._nodes: dict[tuple[str, ...], RunNode] = {(): self.root}
        self._destinations: dict[tuple[tuple[str, ...], str, DestinationStatus], RunDestination] = {}

    def get_destination(self, connection: StoredConnection, name: str, status: DestinationStatus) -> RunDestination:
        """Return the leaf below the application of `connection`, which is created on first use."""
        path = tuple(app for app, _ in groupby((*reversed(connection.chain), connection.app)))
        if (destination := self._destinations.get((path, name, status))) is None:
            destination = RunDestination(name=name, status=status)
            self._destinations[path, name, status] = destination
            self._get_node(path).destinations.append(destination)
        return destination

    def _get_node(self, path: tuple[str, ...]) -> RunNode:
        if path not in self._nodes:
            self._nodes[path] = RunNode(path[-1])
            self._get_node(path[:-1]).children.append(self._nodes[path])
        return self._nodes[path]


def _get_status(connection: RunConnection, name: str) -> DestinationStatus:
    if name not in connection.unlisted:
        return "allowed"
    return "blocked" if connection.is_blocked else "unlisted"


def _add_connection(destination: RunDestination, reported: RunConnection, stored: StoredConnection) -> None:
    """A connection through a proxy counts for the proxy and for the host behind it."""
    if not destination.connections:
        port = stored.remote_port if stored.direction == "out" else stored.local_port
        _classify_destination(destination, stored.proto, port, stored.direction)
    destination.connections += 1
    destination.bytes_out += stored.bytes_out
    destination.bytes_in += stored.bytes_in
    destination.is_inbound |= stored.direction == "in"
    destination.services = list(dict.fromkeys([*destination.services, stored.service]))
    if destination.name == reported.destinations[-1]:
        destination.lists = list(dict.fromkeys([*destination.lists, *stored.lists]))
    if stored.host and destination.name == stored.remote_ip and len(reported.destinations) == 1:
        destination.sent_names = list(dict.fromkeys([*destination.sent_names, stored.host]))


def _classify_destination(destination: RunDestination, proto: str, port: int, direction: str) -> None:
    """Use the destination's own name, so that a name which was only sent to an address lends it no purpose."""
    host, _ = split_port(destination.name)
    classification = classify_contact(None if parse_network(host) else host, proto, port, direction)
    destination.purpose = classification.purpose
    destination.company = classification.company
