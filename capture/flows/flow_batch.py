# cython: wraparound=False, initializedcheck=False
"""Pack flows into integer arrays, which are cheap to pickle and to keep until the local addresses are known.

Each flow has one row in an array of 64-bit integers, and one in an array of 32-bit integers. Addresses, names and
processes are interned in a list of objects, and the rows hold their indexes. Index 0 is None.
"""

from array import array
from collections.abc import Callable
from typing import Any

from capture.connection import Connection
from capture.constants import ICMP, ICMPV6, TCP, UDP
from capture.flows.flow import Flow
from capture.zones import Zone, is_loopback

# Columns of a 64-bit row. A pair is two columns: the opener's value, and then the responder's.
START_TIME = 0
END_TIME = 1
PACKET_COUNT = 2
BYTES_SENT = 3  # pair
INT64_ROW_SIZE = 5

# Columns of a 32-bit row.
PROTOCOL = 0
IS_OPEN = 1
HELLO_HOST = 2  # object
HELLO_SOURCE = 3  # object
FINGERPRINT = 4  # object
ACTIVITY = 5  # object
LOOKUP_OFFSET = 6  # offset in the 64-bit array
LOOKUP_COUNT = 7
PORT = 8  # pair
IP = 10  # pair of objects
RESOLVED_NAME = 12  # pair of objects
PROCESS = 14  # pair of objects
IS_SOLICITED = 16
INT32_ROW_SIZE = 17

INTERN_TABLE_SIZE = 4096


class FlowBatch:
    """A snapshot of flows, created by `pack_flows`."""

    def __init__(self, int64_buffer: bytearray, int32_buffer: bytearray, objects: list[Any], flow_count: int) -> None:
        """In `int64_buffer`, the rows are followed by a (timestamp, name index, outcome) triple for each lookup."""
        self._buffers = (int64_buffer, int32_buffer)
        self._int64s = memoryview(int64_buffer).cast("q")
        self._int32s = memoryview(int32_buffer).cast("i")
        self._objects = objects
        self.flow_count = flow_count

    def __reduce__(self) -> tuple[object, ...]:
        return FlowBatch, (*self._buffers, self._objects, self.flow_count)

    def build_connections(self, local_addresses: frozenset[str], all_hosts: bool) -> list[Connection]:
        """Return one connection for each endpoint that is loopback or in `local_addresses`.

        With `all_hosts`, a flow without such an endpoint yields its opener's connection.
        """
        is_local = bytearray(len(self._objects))
        for object_index, value in enumerate(self._objects):
            is_local[object_index] = isinstance(value, str) and (value in local_addresses or is_loopback(value))
        connections = []
        for index in range(self.flow_count):
            is_opener_local = is_local[self._int32s[INT32_ROW_SIZE * index + IP]] == 1
            is_responder_local = is_local[self._int32s[INT32_ROW_SIZE * index + IP + 1]] == 1
            if is_opener_local or (all_hosts and not is_responder_local):
                connections.append(self.build_connection(index, True, is_responder_local))
            if is_responder_local:
                connections.append(self.build_connection(index, False, is_opener_local))
        return connections

    def build_connection(self, index: int, is_opener: bool, is_peer_local: bool) -> Connection:
        """Return the flow at `index` as seen from its opener if `is_opener`, or else from its responder."""
        row64 = INT64_ROW_SIZE * index
        row32 = INT32_ROW_SIZE * index
        local = 0 if is_opener else 1
        remote = 1 - local
        connection = Connection.__new__(Connection)  # Skips argument parsing, so every field must be assigned below.
        connection.proto = _get_protocol_name(self._int32s[row32 + PROTOCOL])
        # A solicited flow is outbound for both endpoints: one sent the query, and the other this flow's first packet.
        connection.direction = "out" if is_opener or self._int32s[row32 + IS_SOLICITED] else "in"
        connection.local_ip = self._get_object(row32 + IP + local)
        connection.remote_ip = self._get_object(row32 + IP + remote)
        connection.local_port = self._int32s[row32 + PORT + local]
        connection.remote_port = self._int32s[row32 + PORT + remote]
        connection.start = self._int64s[row64 + START_TIME]
        connection.end = self._int64s[row64 + END_TIME]
        connection.packets = self._int64s[row64 + PACKET_COUNT]
        connection.bytes_out = self._int64s[row64 + BYTES_SENT + local]
        connection.bytes_in = self._int64s[row64 + BYTES_SENT + remote]
        connection.open = self._int32s[row32 + IS_OPEN] == 1
        connection.zone = None

        connection.host = self._get_object(row32 + HELLO_HOST)
        connection.host_source = self._get_object(row32 + HELLO_SOURCE)
        connection.cnames = ()
        if self._int32s[row32 + RESOLVED_NAME + remote]:
            name, source, cnames = self._get_object(row32 + RESOLVED_NAME + remote)
            if connection.host is None:
                connection.host = name
                connection.host_source = source
            if connection.host == name:
                connection.cnames = cnames

        connection.process = self._get_object(row32 + PROCESS + local)
        if connection.process is None and not is_peer_local:
            # A file without packet directions attaches the process to the sending endpoint, which may be remote.
            connection.process = self._get_object(row32 + PROCESS + remote)
        connection.client = self._get_object(row32 + FINGERPRINT) if is_opener else None
        if connection.client is not None and connection.process is not None and connection.process.is_attribution_final:
            connection.client = None

        connection.activity = connection.lookups = ()
        if self._int32s[row32 + ACTIVITY]:
            activity = self._get_object(row32 + ACTIVITY)
            connection.activity = activity if is_opener else _swap_directions(activity)
        if is_opener and self._int32s[row32 + LOOKUP_COUNT]:
            connection.lookups = self._read_lookups(
                self._int32s[row32 + LOOKUP_OFFSET], self._int32s[row32 + LOOKUP_COUNT]
            )
        return connection

    def _get_object(self, offset: int) -> Any:
        """Return the object whose index is at `offset` of the 32-bit array."""
        return self._objects[self._int32s[offset]]

    def _read_lookups(self, offset: int, count: int) -> tuple[int | str, ...]:
        if count == 1:
            return self._read_lookup(offset)
        values: list[int | str] = []
        for index in range(count):
            values += self._read_lookup(offset + 3 * index)
        return tuple(values)

    def _read_lookup(self, offset: int) -> tuple[int, str, int]:
        return self._int64s[offset], self._objects[self._int64s[offset + 1]], self._int64s[offset + 2]

    def _write_flows(self, flows: list[Flow]) -> None:
        self._intern_table = memoryview(array("i", [0]) * INTERN_TABLE_SIZE)
        lookup_offset = INT64_ROW_SIZE * self.flow_count
        for index in range(self.flow_count):
            flow = flows[index]
            row64 = INT64_ROW_SIZE * index
            row32 = INT32_ROW_SIZE * index
            self._int64s[row64 + START_TIME] = flow.start_time
            self._int64s[row64 + END_TIME] = flow.end_time
            self._int64s[row64 + PACKET_COUNT] = flow.packet_count
            self._int32s[row32 + PROTOCOL] = flow.protocol
            self._int32s[row32 + IS_OPEN] = flow.is_open()
            self._int32s[row32 + IS_SOLICITED] = flow.is_solicited
            for side in range(2):
                endpoint = flow.responder if side else flow.opener
                self._int64s[row64 + BYTES_SENT + side] = endpoint.bytes_sent
                self._int32s[row32 + PORT + side] = endpoint.port
                self._int32s[row32 + IP + side] = self._intern_object(endpoint.ip)
                # Slicing makes a plain tuple, which pickles faster than a named tuple.
                resolved_name = endpoint.resolved_name and endpoint.resolved_name[:]
                self._int32s[row32 + RESOLVED_NAME + side] = self._intern_object(resolved_name)
                self._int32s[row32 + PROCESS + side] = self._intern_object(endpoint.process)
            if flow.client_hello is not None:
                self._int32s[row32 + FINGERPRINT] = self._intern_object(flow.client_hello.fingerprint)
                if flow.client_hello.host is not None:
                    self._int32s[row32 + HELLO_HOST] = self._intern_object(flow.client_hello.host)
                    self._int32s[row32 + HELLO_SOURCE] = self._intern_object(flow.client_hello.source)
            if flow.activity is not None:
                self._int32s[row32 + ACTIVITY] = self._intern_object(tuple(flow.activity))
            if flow.lookups is not None:
                self._int32s[row32 + LOOKUP_OFFSET] = lookup_offset
                self._int32s[row32 + LOOKUP_COUNT] = len(flow.lookups)
                for lookup in flow.lookups:
                    self._int64s[lookup_offset] = lookup.timestamp
                    self._int64s[lookup_offset + 1] = self._intern_object(lookup.name)
                    self._int64s[lookup_offset + 2] = lookup.outcome
                    lookup_offset += 3
            flow.activity = flow.lookups = None

    def _intern_object(self, value: object) -> int:
        """Return the index of `value` in the object list. After a hash collision, a value is appended again."""
        if value is None:
            return 0
        slot = hash(value) & (INTERN_TABLE_SIZE - 1)
        interned = self._objects[self._intern_table[slot]]
        if interned is not value and interned != value:
            self._intern_table[slot] = len(self._objects)
            self._objects.append(value)
        return self._intern_table[slot]


def pack_flows(flows: list[Flow]) -> FlowBatch:
    """Return a snapshot of `flows`. Their activity slots and lookups move into it, so that each is reported once."""
    flow_count = len(flows)
    lookup_count = 0
    for flow in flows:
        lookup_count += 0 if flow.lookups is None else len(flow.lookups)
    int64_buffer = bytearray(8 * (INT64_ROW_SIZE * flow_count + 3 * lookup_count + 1))
    int32_buffer = bytearray(4 * (INT32_ROW_SIZE * flow_count + 1))
    batch = FlowBatch(int64_buffer, int32_buffer, [None], flow_count)
    batch._write_flows(flows)
    return batch


def assign_zones(connections: list[Connection], get_zone: Callable[[str], Zone], is_empty: bool) -> None:
    """Set `zone` wherever the address alone may not determine it. `get_zone` and `is_empty` are a `ZoneMap`'s."""
    for connection in connections:
        if not is_empty or connection.remote_ip.endswith(".255"):
            assign_zone(connection, get_zone(connection.remote_ip))


def assign_zone(connection: Connection, zone: Zone | None) -> None:
    """Set `connection.zone`. An address that sends packets or receives TCP is not a broadcast address."""
    is_host = zone == "broadcast" and (connection.proto == "tcp" or connection.bytes_in > 0)
    connection.zone = "lan" if is_host else zone


def _get_protocol_name(protocol: int) -> str:
    if protocol == TCP:
        return "tcp"
    if protocol == UDP:
        return "udp"
    return "icmp" if protocol in (ICMP, ICMPV6) else "other"


def _swap_directions(activity: tuple[int, ...]) -> tuple[int, ...]:
    """Swap the two byte counts of each slot, which converts the opener's activity to the responder's."""
    values = list(activity)
    for index in range(0, len(values), 3):
        values[index + 1], values[index + 2] = values[index + 2], values[index + 1]
    return tuple(values)
