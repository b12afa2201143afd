# cython: wraparound=False, initializedcheck=False
"""Recognize a datagram that replies to a UDP client from an address or port that the client did not contact.

A discovery query goes to a multicast group, and each device replies. STUN and TFTP servers reply from another socket.
Each such reply starts a new flow, which would otherwise count as an inbound connection.

A client is a socket on an ephemeral port that sent first. A socket that has recently responded in any flow is a
server, even while it also opens flows.
"""

from capture.constants import FIRST_EPHEMERAL_PORT, SECOND
from capture.flows.flow import Endpoint, Flow

REPLY_TIMEOUT = 30 * SECOND
"""Netfilter's default timeout for a UDP flow that has had no reply."""
SLOT_COUNT = 1 << 15
HASH_MULTIPLIER = 7919
"""An odd number, so that neighboring addresses with neighboring ports get different slots."""
ROLE_CLIENT = 1
ROLE_SERVER = 2


class ClientSocketTable:
    """A direct-mapped table of UDP sockets. The ephemeral ports of one address never collide with each other."""

    def __init__(self) -> None:
        self._roles = memoryview(bytearray(SLOT_COUNT))
        self._address_tags = memoryview(bytearray(4 * SLOT_COUNT)).cast("i")
        self._sent_at = memoryview(bytearray(8 * SLOT_COUNT)).cast("q")

    def record_datagram(self, flow: Flow, sender: Endpoint, timestamp: int) -> None:
        """Update the role of `sender`, which has sent a datagram in `flow`."""
        if sender.port < FIRST_EPHEMERAL_PORT or flow.is_solicited:
            return
        role = ROLE_CLIENT if sender is flow.opener else ROLE_SERVER
        # Equal ports at both endpoints were configured, not assigned by the kernel.
        is_peer = flow.opener.port == flow.responder.port
        if role == ROLE_CLIENT and (is_peer or self._get_role(sender, timestamp) == ROLE_SERVER):
            return
        index = _get_index(sender)
        self._roles[index] = role
        self._address_tags[index] = _hash_address(sender)
        self._sent_at[index] = timestamp

    def is_expecting_reply(self, receiver: Endpoint, timestamp: int) -> bool:
        return receiver.port >= FIRST_EPHEMERAL_PORT and self._get_role(receiver, timestamp) == ROLE_CLIENT

    def _get_role(self, endpoint: Endpoint, timestamp: int) -> int:
        """Return 0 if `endpoint` has sent nothing within `REPLY_TIMEOUT` before or after `timestamp`."""
        index = _get_index(endpoint)
        is_recent = -REPLY_TIMEOUT <= timestamp - self._sent_at[index] <= REPLY_TIMEOUT
        return self._roles[index] if is_recent and self._address_tags[index] == _hash_address(endpoint) else 0


def _hash_address(endpoint: Endpoint) -> int:
    folded = endpoint.address_high ^ endpoint.address_low
    return (folded ^ folded >> 31) & 0x7FFFFFFF


def _get_index(endpoint: Endpoint) -> int:
    return ((_hash_address(endpoint) & 0xFFFF) * HASH_MULTIPLIER + endpoint.port) & (SLOT_COUNT - 1)
