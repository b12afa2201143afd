"""The recent connections that a rule has blocked, or that their peer has refused. Nothing here is stored."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from capture.connection import Connection
from netappmine.concepts.time_units import SECOND

REFUSAL_WINDOW = 30 * SECOND
"""How long a refusal is reported. It has no duration of its own, so a shorter window would hide it."""
MAX_REFUSALS = 2000
IPV4_BARE_SEGMENT_SIZE = 40
IPV6_BARE_SEGMENT_SIZE = 60
MAX_TCP_OPTIONS_SIZE = 40


class Refusal(NamedTuple):
    timestamp: int
    connection: Connection
    rule_id: int | None = None
    """The rule that blocked it, or None if the peer refused it."""


class RefusalLog:
    def __init__(self) -> None:
        self._refusals: deque[Refusal] = deque(maxlen=MAX_REFUSALS)

    def add_blocked_connection(self, connection: Connection, rule_id: int, now: int) -> None:
        self._refusals.append(Refusal(now, connection, rule_id))

    def add_updates(self, updates: Iterable[tuple[int, Connection | None]], now: int) -> None:
        """Record the refused connections among the `updates` of a helper's report, and drop expired entries."""
        while self._refusals and self._refusals[0].timestamp <= now - REFUSAL_WINDOW:
            self._refusals.popleft()
        self._refusals.extend(
            Refusal(now, connection) for _, connection in updates if connection and is_refused_by_peer(connection)
        )

    def list_recent(self, now: int) -> list[Refusal]:
        """Return the refusals of the last `REFUSAL_WINDOW`, oldest first.

        A rule's reset looks like the peer's, so a flow that a rule has blocked does not also count as refused.
        """
        refusals = [refusal for refusal in self._refusals if now - REFUSAL_WINDOW < refusal.timestamp]
        latest_by_flow = {_get_flow_key(refusal.connection): refusal for refusal in refusals if refusal.rule_id is None}
        blocked = [refusal for refusal in refusals if refusal.rule_id is not None]
        for refusal in blocked:
            latest_by_flow.pop(_get_flow_key(refusal.connection), None)
        return sorted([*blocked, *latest_by_flow.values()], key=lambda refusal: refusal.timestamp)


def is_refused_by_peer(connection: Connection) -> bool:
    """Return whether the peer answered an outbound SYN with a reset.

    A reset has no TCP options, and every SYN-ACK has some, so the sizes of the packets tell the two apart.
    """
    if connection.open or connection.proto != "tcp" or connection.direction != "out":
        return False
    reset_size = IPV6_BARE_SEGMENT_SIZE if ":" in connection.remote_ip else IPV4_BARE_SEGMENT_SIZE
    reset_count, remainder = divmod(connection.bytes_in, reset_size)
    syn_count = connection.packets - reset_count
    is_syn_size = syn_count * reset_size < connection.bytes_out <= syn_count * (reset_size + MAX_TCP_OPTIONS_SIZE)
    return reset_count == 1 and not remainder and is_syn_size


def _get_flow_key(connection: Connection) -> tuple[str, int, str, int]:
    return connection.local_ip, connection.local_port, connection.remote_ip, connection.remote_port
