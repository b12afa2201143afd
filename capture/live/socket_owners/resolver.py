"""The interface by which the helper finds the process that owns a flow's local socket."""

from typing import Literal

from capture.live.flow_key import FlowKey
from capture.live.socket_owners.bound_sockets import read_ephemeral_ports
from capture.live.socket_owners.listeners import ListenerTable
from capture.process import Process


class OwnerResolver:
    name: Literal["probe", "psutil"]
    lost_event_count = 0
    """Kernel events that were dropped because their buffer was full."""

    def __init__(self) -> None:
        self.handovers: dict[FlowKey, Process] = {}
        """The new owner of each socket that another process has begun to use. The caller pops what it applies."""
        self.listeners = ListenerTable(read_ephemeral_ports())

    def find_owner(self, flow_key: FlowKey, is_opener: bool, has_local_address: bool) -> Process:
        """Return the owner, or a process with no pid whose `unknown_because` says why there is none.

        `is_opener` means that this endpoint opened the flow. Without `has_local_address`, the endpoint is either
        remote or in a container, so no slow lookup is made for it.
        """
        raise NotImplementedError

    def process_events(self) -> None:
        """Read pending kernel events. Called before each batch of packets."""

    def get_event_fds(self) -> list[int]:
        """Return the descriptors that become readable when `process_events` should be called."""
        return []
