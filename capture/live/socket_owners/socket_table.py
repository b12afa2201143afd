"""A snapshot of sockets and their owners, in which a flow's socket can be looked up."""

from collections.abc import Iterable

from capture.live.flow_key import FlowKey
from capture.process import Process

AMBIGUOUS_OWNER = Process(unknown_because="several programs share the socket's port")


class SocketTable:
    def __init__(self, sockets: Iterable[tuple[FlowKey, Process]]) -> None:
        self._owners: dict[FlowKey, Process] = {}
        for flow_key, process in sockets:
            first_owner = self._owners.setdefault(flow_key, process)
            # Workers of one program have the same executable and, under an interpreter, the same script.
            if (first_owner.path, first_owner.args[:2]) != (process.path, process.args[:2]):
                self._owners[flow_key] = AMBIGUOUS_OWNER

    def get_owner(self, flow_key: FlowKey) -> Process | None:
        """Return the owner of the socket that has exactly this five-tuple."""
        return self._owners.get(flow_key)

    def find_bound_owner(self, flow_key: FlowKey) -> Process | None:
        """Return the owner of a listening or unconnected socket that receives on the flow's local endpoint."""
        protocol, local_ip, local_port, _, _ = flow_key
        wildcard_ips = ("::",) if ":" in local_ip else ("0.0.0.0", "::")  # a socket on `::` also receives IPv4
        for bound_ip in (local_ip, *wildcard_ips):
            if owner := self._owners.get((protocol, bound_ip, local_port, "", 0)):
                return owner
        return None
