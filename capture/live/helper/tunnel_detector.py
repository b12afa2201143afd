"""Detect the *carrier* of a VPN, which is the flow that transports its traffic, whatever the VPN's protocol.

For each inner packet that enters the tunnel interface, the carrier sends a slightly larger packet shortly
afterwards. No other flow does that consistently.
"""

from array import array

from capture.decode.packet import Packet
from capture.flows.flow import Flow

INNER_SIZE_COUNT = 32
"""How many of the latest inner packets' sizes are kept."""
MAX_DELAY = 50_000
"""Microseconds between an inner packet and the outer packet that contains it."""
MIN_OVERHEAD = 16
MAX_OVERHEAD = 160
"""Bytes that encapsulation adds to an inner packet."""
CARRIER_SCORE = 4
"""A flow's score rises by 1 for each matching packet and falls by 1 for any other. At this score it is a carrier."""
MIN_SCORE = -8


class TunnelDetector:
    def __init__(self) -> None:
        self._inner_sizes = memoryview(array("q", [0] * INNER_SIZE_COUNT))
        """A circular buffer, in which 0 marks an empty or already matched entry."""
        self._next_index = 0
        self._last_inner_time = 0

    def add_inner_packet(self, packet: Packet) -> None:
        """Add an outbound packet that was captured on a tunnel interface."""
        if packet.timestamp - self._last_inner_time > MAX_DELAY:
            for index in range(INNER_SIZE_COUNT):
                self._inner_sizes[index] = 0
        self._inner_sizes[self._next_index] = packet.ip_length
        self._next_index = (self._next_index + 1) % INNER_SIZE_COUNT
        self._last_inner_time = packet.timestamp

    def is_carrier(self, packet: Packet, flow: Flow) -> bool:
        """Score `flow` by an outbound `packet` from an ordinary interface, and return whether it is a carrier."""
        if -MAX_DELAY <= packet.timestamp - self._last_inner_time <= MAX_DELAY:
            for index in range(INNER_SIZE_COUNT):
                inner_size = self._inner_sizes[index]
                if inner_size and MIN_OVERHEAD <= packet.ip_length - inner_size <= MAX_OVERHEAD:
                    self._inner_sizes[index] = 0
                    flow.tunnel_score = min(flow.tunnel_score + 1, CARRIER_SCORE)
                    return flow.tunnel_score == CARRIER_SCORE
        flow.tunnel_score = max(flow.tunnel_score - 1, MIN_SCORE)
        return False
