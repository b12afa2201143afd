"""Record tracked packets as pcapng: all headers, and only those payloads that contain host names."""

import io

from capture.constants import LINKTYPE_RAW, PAYLOAD_HTTP_REQUEST, PAYLOAD_PRIVATE
from capture.decode.packet import Packet
from capture.files.pcapng_writer import PcapngWriter
from capture.flows.flow import Endpoint, Flow
from capture.hostnames import http

FRAGMENT_PREFIX_SIZE = 8
"""The bytes kept after the IP header of a fragment with a private payload: the size of a UDP header."""


class LiveRecorder:
    def __init__(self, start_time: int) -> None:
        self._buffer = io.BytesIO()
        self._writer = PcapngWriter(self._buffer)
        self._start_time = start_time
        self._annotated_older_flows: set[Flow] = set()
        """The flows that began before `start_time` and whose owners have been recorded."""

    def write_packet(
        self, packet: Packet, flow: Flow, sender: Endpoint, receiver: Endpoint, payload_class: int
    ) -> None:
        """`payload_class` is the `PAYLOAD_*` constant by which the tracker classified the payload."""
        for endpoint in (sender, receiver):
            if endpoint.is_local:
                self._writer.declare_address(endpoint.ip, packet.prefixes)
        should_write_owners = flow.has_new_owner
        if flow.start_time < self._start_time and flow not in self._annotated_older_flows:
            self._annotated_older_flows.add(flow)
            should_write_owners = True
        owner = sender.process or receiver.process
        owners = (sender.process, receiver.process) if should_write_owners else None
        for frame, wire_length in _redact_frames(packet, payload_class):
            self._writer.write_packet(
                timestamp=packet.timestamp,
                link_type=LINKTYPE_RAW,
                frame=frame,
                wire_length=wire_length,
                direction=packet.direction,
                process=owner,
                owners=owners,
            )

    def pop_data(self) -> bytes:
        """Return the bytes recorded since the last call."""
        data = self._buffer.getvalue()
        self._buffer.seek(0)
        self._buffer.truncate()
        return data


def _redact_frames(packet: Packet, payload_class: int) -> list[tuple[bytes, int]]:
    """Return the bytes to record and the length on the wire, for `packet` or for each of its fragments."""
    is_private = payload_class == PAYLOAD_PRIVATE
    if packet.fragments:
        return [
            (frame[: header_size + FRAGMENT_PREFIX_SIZE] if is_private else frame, wire_length)
            for frame, header_size, wire_length in packet.fragments
        ]
    headers = packet.read_bytes(packet.network_offset, min(packet.payload_offset, packet.end))
    payload = b"" if is_private else packet.read_bytes(packet.payload_offset, packet.end)
    if payload_class == PAYLOAD_HTTP_REQUEST:
        payload = http.redact_request(payload)
    return [(headers + payload, packet.ip_length)]
