"""A chained hash table of open flows. Unlike a dict, it finds a packet's flow without allocating a key object."""

import os

from capture.decode.packet import Packet
from capture.flows.flow import Endpoint, Flow

INITIAL_BUCKET_COUNT = 1 << 8
"""The table starts small, so that it stays in the CPU cache while few flows are open."""
LOW_32_BITS = 0xFFFFFFFF


class FlowTable:
    def __init__(self) -> None:
        self._buckets: list[Flow | None] = [None] * INITIAL_BUCKET_COUNT
        self._flow_count = 0
        self._seed = int.from_bytes(os.urandom(3))
        """Random, so that a sender cannot craft hash collisions."""
        self._last_match: Flow | None = None
        """Tested first, because the packets of a flow arrive in bursts."""

    def hash_packet(self, packet: Packet) -> int:
        """Return the `hash_code` of the packet's flow, which is equal for both directions."""
        source_hash = self._hash_endpoint(packet.source_high, packet.source_low, packet.source_port)
        destination_hash = self._hash_endpoint(packet.destination_high, packet.destination_low, packet.destination_port)
        return _combine_hash(source_hash + destination_hash, packet.echo_id << 8 | packet.protocol)

    def find_flow(self, packet: Packet) -> Flow | None:
        flow = self._last_match
        if flow is None or not _matches_packet(flow, packet):
            hash_code = self.hash_packet(packet)
            flow = self._buckets[hash_code & (len(self._buckets) - 1)]
            while flow is not None and not (flow.hash_code == hash_code and _matches_packet(flow, packet)):
                flow = flow.next_in_bucket
            self._last_match = flow
        return flow

    def add(self, flow: Flow) -> None:
        """Insert `flow`, whose `hash_code` must be set. The bucket count quadruples above a load factor of 0.5."""
        self._flow_count += 1
        if 2 * self._flow_count > len(self._buckets):
            old_buckets = self._buckets
            self._buckets = [None] * (4 * len(old_buckets))
            for chained_flow in old_buckets:
                while chained_flow is not None:
                    next_flow = chained_flow.next_in_bucket
                    self._link_flow(chained_flow)
                    chained_flow = next_flow
        self._link_flow(flow)

    def remove(self, flow: Flow) -> None:
        self._flow_count -= 1
        index = flow.hash_code & (len(self._buckets) - 1)
        previous = self._buckets[index]
        if previous is flow:
            self._buckets[index] = flow.next_in_bucket
        else:
            while previous is not None and previous.next_in_bucket is not flow:
                previous = previous.next_in_bucket
            if previous is not None:
                previous.next_in_bucket = flow.next_in_bucket
        flow.next_in_bucket = None
        self._last_match = None

    def _link_flow(self, flow: Flow) -> None:
        index = flow.hash_code & (len(self._buckets) - 1)
        flow.next_in_bucket = self._buckets[index]
        self._buckets[index] = flow

    def _hash_endpoint(self, address_high: int, address_low: int, port: int) -> int:
        hash_code = _combine_hash(self._seed, address_low >> 32)
        if address_high:
            hash_code = _combine_hash(_combine_hash(hash_code, address_high >> 32), address_high & LOW_32_BITS)
        return _combine_hash(_combine_hash(hash_code, address_low & LOW_32_BITS), port)


def _matches_packet(flow: Flow, packet: Packet) -> bool:
    if flow.protocol != packet.protocol or flow.echo_id != packet.echo_id:
        return False
    if is_packet_source(flow.opener, packet):
        return _is_packet_destination(flow.responder, packet)
    return is_packet_source(flow.responder, packet) and _is_packet_destination(flow.opener, packet)


def is_packet_source(endpoint: Endpoint, packet: Packet) -> bool:
    return (
        endpoint.port == packet.source_port
        and endpoint.address_low == packet.source_low
        and endpoint.address_high == packet.source_high
    )


def _is_packet_destination(endpoint: Endpoint, packet: Packet) -> bool:
    return (
        endpoint.port == packet.destination_port
        and endpoint.address_low == packet.destination_low
        and endpoint.address_high == packet.destination_high
    )


def _combine_hash(hash_code: int, word: int) -> int:
    """Mix a 32-bit `word` into `hash_code`. No intermediate value exceeds 63 bits, so C and Python results agree."""
    hash_code = (hash_code ^ word) * 0x2C1B3C6D
    return (hash_code ^ (hash_code >> 29)) & 0x7FFFFFFF
