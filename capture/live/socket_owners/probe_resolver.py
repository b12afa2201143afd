"""Find socket owners from the events of the eBPF probe.

The probe describes each process once, under a *token*, and then sends a socket event that pairs each flow with its
owner's token. The tokens wait here until the flow's first packet is read. Token 0 means a socket that is older
than the probe.
"""

import time

from capture.constants import ICMP, ICMPV6, TCP, UDP
from capture.live.bpf import events
from capture.live.bpf.libbpf import BpfObject
from capture.live.bpf.process_table import ProcessTable
from capture.live.flow_key import FlowKey
from capture.live.socket_owners.bound_sockets import read_bound_sockets
from capture.live.socket_owners.listeners import UNKNOWN_OWNER
from capture.live.socket_owners.resolver import OwnerResolver
from capture.live.socket_owners.socket_table import SocketTable
from capture.process import Process
from capture.zones import is_loopback

ROTATION_INTERVAL_SECONDS = 5
"""An unused token is discarded at the second rotation. A packet is read much sooner than this after its event."""
MAX_PENDING_TOKEN_COUNT = 30_000
"""More tokens than this cause an early rotation."""

NO_RECEIVING_SOCKET = Process(unknown_because="no program was listening, or the kernel answered")
NO_SENDING_SOCKET = Process(unknown_because="the kernel sent it, or a program outside the monitored cgroup")
PROCESS_EVENT_LOST = Process(unknown_because="the probe's description of the process was lost")


class ProbeOwnerResolver(OwnerResolver):
    name = "probe"

    def __init__(self) -> None:
        """Load the probe without attaching it. Raise `BpfError` if this system cannot load it."""
        super().__init__()
        self._existing_sockets = SocketTable([])
        """The sockets that were open before the probe was attached."""
        self._processes = ProcessTable()
        self._tokens: dict[FlowKey, int] = {}
        self._previous_tokens: dict[FlowKey, int] = {}
        """What `_tokens` held at the last rotation."""
        self._repeated_tokens: dict[FlowKey, int] = {}
        """For each flow key that one process reused before the packet of its earlier use was read."""
        self._rotated_at = time.monotonic()
        self._probe = BpfObject("probe", self._on_event)

    def attach_probe(self, cgroup: str | None) -> None:
        self._probe.attach_programs(cgroup)

    def add_existing_sockets(self, sockets: SocketTable) -> None:
        """Set the owners of the sockets that were open before `attach_probe`."""
        self._existing_sockets = sockets
        for bound_socket in read_bound_sockets():
            flow_key = TCP if bound_socket.proto == "tcp" else UDP, bound_socket.address, bound_socket.port, "", 0
            self.listeners.add_existing_socket(
                bound_socket, sockets.get_owner(flow_key) or UNKNOWN_OWNER, time.monotonic()
            )

    def close(self) -> None:
        self._probe.close()

    def get_event_fds(self) -> list[int]:
        return [self._probe.fileno()]

    def process_events(self) -> None:
        is_rotation_due = time.monotonic() - self._rotated_at > ROTATION_INTERVAL_SECONDS
        if is_rotation_due or len(self._tokens) > MAX_PENDING_TOKEN_COUNT:
            self._rotate_tokens()
        self._probe.consume_events()

    def find_owner(self, flow_key: FlowKey, is_opener: bool, has_local_address: bool) -> Process:
        if flow_key[0] in (ICMP, ICMPV6) and not is_opener:  # an echo reply has the flow key of the pinging socket
            return NO_RECEIVING_SOCKET
        if has_local_address and flow_key not in self._tokens:
            self._probe.consume_events()
        token = self._tokens.pop(flow_key, None)
        if token is None:
            token = self._previous_tokens.pop(flow_key, self._repeated_tokens.get(flow_key))
        if token:
            return self._processes.get(token) or PROCESS_EVENT_LOST
        owner = self._existing_sockets.get_owner(flow_key)
        # An existing listener may have closed since, so it counts only if a socket that old handled the packet.
        if not owner and token == 0:
            owner = self._existing_sockets.find_bound_owner(flow_key)
        return owner or (NO_SENDING_SOCKET if is_opener else NO_RECEIVING_SOCKET)

    def _rotate_tokens(self) -> None:
        """Discard the tokens that have been unused since the last rotation, and the state that depends on them."""
        kept_tokens = self._tokens
        self._previous_tokens = kept_tokens
        self._tokens = {}
        self._rotated_at = time.monotonic()
        self._repeated_tokens = {key: token for key, token in self._repeated_tokens.items() if key in kept_tokens}
        self.handovers = {key: owner for key, owner in self.handovers.items() if key in kept_tokens}
        if self._processes.is_full():
            self._processes.evict_exited_processes(set(kept_tokens.values()))

    def _on_event(self, event: bytes) -> None:
        kind, self.lost_event_count, token = events.EVENT_HEADER.unpack_from(event)
        if kind in (events.SOCKET_EVENT, events.HANDOVER_EVENT):
            self._add_token(events.parse_socket_event(event), token, is_handover=kind == events.HANDOVER_EVENT)
        elif kind == events.UNLISTEN_EVENT:
            inode, _ = events.parse_listener_event(event)
            self.listeners.remove_socket(inode)
        elif kind != events.LISTEN_EVENT:
            self._processes.handle_event(kind, token, event)
        elif not self._processes.is_in_other_namespace(token):
            inode, protocol = events.parse_listener_event(event)
            owner = self._processes.get(token) or PROCESS_EVENT_LOST
            self.listeners.add_server_socket(inode, owner, protocol == UDP, time.monotonic())

    def _add_token(self, flow_key: FlowKey, token: int, is_handover: bool) -> None:
        local_ip = flow_key[1]
        if token and is_loopback(local_ip) and self._processes.is_in_other_namespace(token):
            return  # a container's loopback flows can have the same keys as ours
        if is_handover and (new_owner := self._processes.get(token)):
            self.handovers[flow_key] = new_owner
        elif token and token in (self._tokens.get(flow_key), self._previous_tokens.get(flow_key)):
            self._repeated_tokens[flow_key] = token
        if token or flow_key not in self._tokens:
            self._tokens[flow_key] = token
