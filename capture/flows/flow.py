"""The state of a flow: the packets of one protocol between two endpoints, whichever of them is local."""

from capture.constants import LOOKUP_FAILED, LOOKUP_UNANSWERED, SECOND, SLOT_DURATION, TCP
from capture.hostnames.client_hello import ClientHello
from capture.hostnames.resolved_names import ResolvedName
from capture.process import Process
from capture.zones import Zone

# Idle timeouts, by the state of the flow.
ESTABLISHED_TIMEOUT = 3 * 3600 * SECOND  # TCP's default keep-alive interval is 2 hours.
HANDSHAKE_TIMEOUT = 130 * SECOND  # The last retransmission of a SYN follows a pause of 64 s.
HALF_CLOSED_TIMEOUT = 600 * SECOND
CLOSED_TIMEOUT = 10 * SECOND  # Covers the final ACK and retransmissions.
DATAGRAM_TIMEOUT = 60 * SECOND

NEVER_NAMED = -(1 << 62)
MAX_LOOKUPS_PER_FLOW = 50_000
LOOKUP_SEARCH_DEPTH = 32
"""Number of recent lookups that `Flow.record_lookup` searches for the same name."""


class Endpoint:
    """One address and port of a flow, and the state of the direction in which it sends."""

    def __init__(self) -> None:
        self.ip_version = 0
        self.address_high = self.address_low = 0
        self.port = 0
        self.ip = ""
        self.mac = 0
        """Source MAC address of the last packet that this endpoint sent, or 0 if unknown."""
        self.is_link_broadcast = False
        """The first packet reached this IPv4 address as a link-layer broadcast."""
        self.locality = 0
        """Bit set of `SEEN_LOCAL` and `SEEN_REMOTE`."""
        self.bytes_sent = 0
        self.has_sent_fin = False
        self.has_sent_payload = False
        self.has_stream_buffer = False
        """`HostNameExtractor` is buffering an incomplete message from this endpoint."""
        self.resolved_name: ResolvedName | None = None
        self.is_name_provisional = False
        """`resolved_name` was chosen while the flow's program was unknown."""
        self.process: Process | None = None
        self.process_at_naming: Process | None = None
        """The value of `process` at `Flow.named_at`."""

        # Maintained only during live capture.
        self.is_local = False
        self.zone: Zone | None = None
        self.interface_index = 0
        """The interface on which this endpoint's packets are counted."""
        self.last_sent_at = 0


class DnsLookup:
    def __init__(self) -> None:
        self.timestamp = 0
        self.outcome = 0
        self.name = ""


class Flow:
    def __init__(self, opener: Endpoint, responder: Endpoint) -> None:
        self.opener = opener
        self.responder = responder
        self.protocol = 0
        self.echo_id = 0
        """The identifier of ICMP echo messages, which distinguishes their flows as ports do."""
        self.start_time = self.end_time = self.slot_start_time = 0
        self.named_at = NEVER_NAMED
        """When the endpoints' addresses were last searched for among the resolved names."""
        self.activity: list[int] | None = None
        """Flattened (start time, opener's bytes so far, responder's bytes so far) for each slot after the first."""
        self.lookups: list[DnsLookup] | None = None
        self.packet_count = 0
        self.annotated_packet_count = 0
        self.first_sequence = -1
        """Sequence number of the opener's first payload byte, or -1 if its SYN was not captured."""
        self.is_solicited = False
        """The first datagram replied to a client's datagram in another flow: see `ClientSocketTable`."""
        self.is_established = False
        self.is_closed = False
        """A RST, or a FIN from each endpoint, was captured."""
        self.has_ended = False
        """The tracker has removed the flow from its table."""
        self.is_truncated = False
        """The flow had not expired when the capture ended."""
        self.hello_attempt_count = 0
        """Number of attempts to parse a `ClientHello` from the payload."""
        self.client_hello: ClientHello | None = None

        # Maintained by `FlowTable`.
        self.hash_code = 0
        self.next_in_bucket: Flow | None = None

        # Maintained only during live capture.
        self.serial = 0
        self.tunnel_score = 0
        """Rises with each packet whose size and timing suggest that the flow carries a VPN."""
        self.is_changed = False
        self.has_new_owner = False
        self.is_hidden = False
        """The flow duplicates another one, from which it differs by address translation."""

    def get_idle_timeout(self) -> int:
        if self.protocol != TCP:
            return DATAGRAM_TIMEOUT
        if self.is_closed:
            return CLOSED_TIMEOUT
        if self.opener.has_sent_fin or self.responder.has_sent_fin:
            return HALF_CLOSED_TIMEOUT
        return ESTABLISHED_TIMEOUT if self.is_established else HANDSHAKE_TIMEOUT

    def get_expiry_time(self) -> int:
        return self.end_time + self.get_idle_timeout()

    def is_expired(self, now: int) -> bool:
        """Return whether `now` is over the idle timeout after the flow, or before it, as in concatenated captures."""
        timeout = self.get_idle_timeout()
        return now - self.end_time > timeout or self.start_time - now > timeout

    def start_slot(self, timestamp: int) -> None:
        if self.activity is None:
            self.activity = []
        self.activity += (timestamp, self.opener.bytes_sent, self.responder.bytes_sent)
        self.slot_start_time = timestamp

    def record_lookup(self, timestamp: int, name: str, outcome: int) -> bool:
        """Record a DNS query or response. Return False if it is dropped because of `MAX_LOOKUPS_PER_FLOW`.

        Messages for one name within `SLOT_DURATION` make one lookup. That merges a query with its response, and an
        A query with the AAAA query.
        """
        if self.lookups is None:
            self.lookups = []
        lookups = self.lookups
        for index in range(len(lookups) - 1, max(-1, len(lookups) - 1 - LOOKUP_SEARCH_DEPTH), -1):
            lookup = lookups[index]
            if lookup.name == name and timestamp - lookup.timestamp < SLOT_DURATION:
                if lookup.outcome in (LOOKUP_UNANSWERED, LOOKUP_FAILED) and outcome != LOOKUP_UNANSWERED:
                    lookup.outcome = outcome
                return True
        if len(lookups) >= MAX_LOOKUPS_PER_FLOW:
            return False
        lookup = DnsLookup()
        lookup.timestamp = timestamp
        lookup.name = name
        lookup.outcome = outcome
        lookups.append(lookup)
        return True

    def is_open(self) -> bool:
        """Return whether the flow is in progress, or was when the capture ended. TCP must be past its handshake."""
        return (
            not self.is_closed
            and (self.is_truncated or not self.has_ended)
            and (self.is_established or self.protocol != TCP)
        )
