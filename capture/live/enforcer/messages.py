"""The messages between the enforcer's gate and the monitor."""

from msgspec import Struct, field

from capture.hostnames.resolved_names import ResolvedName
from capture.live.enforcer.kernel_abi import ProcessMode
from capture.live.flow_key import FlowKey
from capture.live.messages import HelperFailure
from capture.process import Process


class FlowQuery(Struct, tag=True):
    """Asks for the verdict on one flow of one process."""

    id: int
    process: Process
    flow_key: FlowKey = field(name="ends")
    is_inbound: bool
    is_new: bool = True
    """The enforcer has seen the flow from its start, and has not yet passed it. For UDP, as far as it knows."""
    is_name_pending: bool = False
    """The flow has sent no handshake yet, so rules that depend on its name cannot be evaluated."""
    is_blocked: bool = False
    """The kernel has already blocked a packet of the flow. The monitor is to record that."""
    host: str | None = None
    """The name in the flow's own handshake."""
    host_source: str | None = None
    is_ech_public_name: bool = field(default=False, name="is_cover_name")
    """`host` is the public name of Encrypted Client Hello."""
    is_proxied: bool = False
    proxied_ip: str | None = None
    """The address that the flow asked a proxy to connect to."""
    interface_index: int = 0
    """The interface that carries the flow's latest packet; 0 if it is unknown."""


class DnsAnswer(Struct, tag=True):
    process: Process | None
    """The process that received it. None for a multicast announcement, or if the receiver is unknown."""
    addresses: list[str]
    resolved_name: ResolvedName


class LeaseRequest(Struct, tag=True):
    """Asks for a `Lease`, which shows that the monitor is responsive."""


class LeaseExpired(Struct, tag=True):
    """The monitor stalled, and all packets passed until it renewed the lease."""

    duration_seconds: float


class InForce(Struct, tag=True):
    generation: int
    uid: int | None
    """The only user whose processes can be blocked. None means all users."""


class Lease(Struct, tag=True):
    """Keeps the rules in force. A new `generation` invalidates all earlier verdicts."""

    generation: int


class FlowVerdict(Struct, tag=True):
    id: int
    generation: int
    process_mode: ProcessMode
    is_allowed: bool
    depends_on_name: bool = False
    depends_on_interface: bool = False
    """The flow needs another verdict if its packets move to another interface."""
    is_deferred: bool = False
    """The flow's packets stay held until a second verdict with this `id`, because the user is being asked."""


FromEnforcer = FlowQuery | DnsAnswer | LeaseRequest | LeaseExpired | InForce | HelperFailure
ToEnforcer = Lease | FlowVerdict
