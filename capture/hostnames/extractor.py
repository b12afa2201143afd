"""Extract host names from packet payloads, and assign them to flows and endpoints.

A few tests of the ports and the first bytes reject most payloads. A message that spans several packets is collected
in a `StreamBuffer`. The number of buffers and the number of cached names are bounded.

A flow that sends no host name takes one from its own program's lookups, or from the shared ones (see
`resolved_names`). If its program is unknown, it takes the latest name of the address.
"""

from collections.abc import Hashable
from collections.abc import Set as AbstractSet
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from capture.bounded_cache import BoundedCache
from capture.constants import (
    LOOKUP_UNANSWERED,
    PAYLOAD_HTTP_REQUEST,
    PAYLOAD_PRIVATE,
    PAYLOAD_PUBLIC,
    SECOND,
    SYN,
    TCP,
)
from capture.decode.packet import Packet, wrap_payload
from capture.flows.flow import Endpoint, Flow
from capture.hostnames import dns, http, socks, tls
from capture.hostnames.client_hello import ECH_EXTENSION, KNOWN_ECH_PUBLIC_NAMES, MAX_ECH_PUBLIC_NAMES, ClientHello
from capture.hostnames.resolved_names import ResolvedName, ResolvedNameTable, is_system_resolver
from capture.hostnames.stream_buffer import MAX_STREAM_SIZE, StreamBuffer
from capture.process import Process

DNS_PORT = 53
MDNS_PORT = 5353
MAX_STREAMS = 256
MAX_CNAME_CHAINS = 2048
MIN_NAME_LIFETIME = 600 * SECOND
"""Evicting a name that was resolved more recently than this counts as a loss."""
MAX_HELLO_ATTEMPTS = 16
"""After this many attempts without a host name, the payload of a flow is no longer inspected."""
MAX_SOCKS_PACKET_COUNT = 14
"""A SOCKS request is expected within this many packets of the start of a flow."""
MIN_IDENTIFIABLE_SIZE = 8
"""A first TCP segment with fewer payload bytes is buffered, because its protocol cannot be identified yet."""
MIN_HTTP_METHOD_LENGTH = 3
MAX_HTTP_METHOD_LENGTH = 16
MIN_QUIC_INITIAL_SIZE = 1100
"""Slightly below the 1,200 bytes to which a client must pad every datagram that has an Initial packet."""
QUIC_LONG_HEADER_FLAG = 0x80

PAYLOAD_CLASSES_BY_SOURCE = {"tls": PAYLOAD_PUBLIC, "http": PAYLOAD_HTTP_REQUEST, "proxy": PAYLOAD_HTTP_REQUEST}


class HostNameExtractor:
    def __init__(self) -> None:
        self.resolved_names = ResolvedNameTable()
        self.abandoned_hello_count = 0
        """Number of incomplete messages that were dropped because of `MAX_STREAMS`."""
        self.evicted_name_count = 0
        """Number of names that were evicted within `MIN_NAME_LIFETIME`."""
        self.dropped_lookup_count = 0
        """Number of lookups that were not recorded because of `MAX_LOOKUPS_PER_FLOW`."""
        self._ech_public_names = set(KNOWN_ECH_PUBLIC_NAMES)
        self._cname_chains: BoundedCache[str, ResolvedName] = BoundedCache(MAX_CNAME_CHAINS)
        """By queried name, the recent responses that had CNAME targets."""
        self._streams: BoundedCache[Endpoint, StreamBuffer] = BoundedCache(MAX_STREAMS)
        """By sender, the incomplete messages. `Endpoint.has_stream_buffer` mirrors the keys."""
        self._last_process: Process | None = None
        self._last_program_key: Hashable | None = None

    def inspect_payload(self, packet: Packet, flow: Flow, sender: Endpoint) -> int:
        """Extract any host name from the payload of `packet`. Return its `PAYLOAD_` class."""
        if packet.protocol == TCP:
            if DNS_PORT in (packet.source_port, packet.destination_port):
                self._process_dns_segment(packet, flow, sender)
                return PAYLOAD_PUBLIC
        elif packet.source_port == MDNS_PORT:
            self._add_announcement(packet, packet.timestamp)
            return PAYLOAD_PUBLIC
        elif DNS_PORT in (packet.source_port, packet.destination_port):
            self._process_dns_message(packet, flow, sender, packet.timestamp)
            return PAYLOAD_PUBLIC
        if flow.hello_attempt_count >= MAX_HELLO_ATTEMPTS:
            return PAYLOAD_PRIVATE
        if packet.protocol == TCP:
            return self._inspect_tcp_payload(packet, flow, sender)
        return self._inspect_udp_payload(packet, flow, sender)

    def assign_resolved_name(self, endpoint: Endpoint, peer: Endpoint) -> None:
        """Set `endpoint.resolved_name` to the name that the program at `peer` resolved to its address.

        The first name is kept, because the address may serve another site a moment later. It is replaced only if it
        was chosen before the program was known.
        """
        if endpoint.resolved_name is not None and not endpoint.is_name_provisional:
            return
        # A file without packet directions attaches the process to the sending endpoint, which may be either.
        program_key = self._get_program_key(endpoint.process if peer.process is None else peer.process)
        if program_key is not None:
            endpoint.resolved_name = self.resolved_names.get((program_key,), endpoint.ip)
        elif endpoint.resolved_name is None:
            endpoint.resolved_name = self.resolved_names.get_latest(endpoint.ip)
        endpoint.is_name_provisional = program_key is None

    def remove_names(self, names: AbstractSet[str]) -> None:
        """Stop assigning `names` to flows, until they are resolved again."""
        self.resolved_names.remove_names(names)
        for name in self._cname_chains.keys() & names:
            del self._cname_chains[name]

    def discard_stream(self, endpoint: Endpoint) -> None:
        """Drop the incomplete message from `endpoint`, if there is one."""
        if endpoint.has_stream_buffer:
            endpoint.has_stream_buffer = False
            del self._streams[endpoint]

    def _save_stream(self, sender: Endpoint, stream: StreamBuffer) -> None:
        """Keep `stream` until more data arrives from `sender`."""
        if not sender.has_stream_buffer:
            sender.has_stream_buffer = True
            if (evicted := self._streams.put(sender, stream)) is not None:
                evicted_endpoint = evicted[0]
                evicted_endpoint.has_stream_buffer = False
                self.abandoned_hello_count += 1

    def _get_program_key(self, process: Process | None) -> Hashable | None:
        """Return `_build_program_key(process)`. The last result is cached by identity, which avoids hashing."""
        if process is not self._last_process:
            self._last_process = process
            self._last_program_key = _build_program_key(process)
        return self._last_program_key

    def _get_requester(self, process: Process | None) -> Hashable | None:
        """Return the requester for a response that `process` receives: None if the response is shared."""
        return None if process is None or is_system_resolver(process) else self._get_program_key(process)

    def _process_dns_segment(self, packet: Packet, flow: Flow, sender: Endpoint) -> None:
        """Process DNS over TCP, where each message has a 2-byte length prefix."""
        stream = self._streams[sender] if sender.has_stream_buffer else StreamBuffer(packet.sequence)
        stream.add_segment(packet.sequence, packet.read_bytes(packet.payload_offset, packet.end))
        while len(stream.data) >= (end := 2 + int.from_bytes(stream.data[:2])):
            self._process_dns_message(wrap_payload(stream.data[2:end]), flow, sender, packet.timestamp)
            stream.discard_prefix(end)
        if stream.data and not stream.is_full():
            self._save_stream(sender, stream)
        else:
            self.discard_stream(sender)

    def _process_dns_message(self, message: Packet, flow: Flow, sender: Endpoint, now: int) -> None:
        if (name := dns.parse_query_name(message)) is not None:
            outcome = dns.parse_outcome(message)
            if not flow.record_lookup(now, name, outcome):
                self.dropped_lookup_count += 1
            if outcome != LOOKUP_UNANSWERED:
                receiver = flow.opener if sender is flow.responder else flow.responder
                self._add_response(message, name, self._get_requester(receiver.process), now)

    def _add_announcement(self, message: Packet, now: int) -> None:
        for address, name in dns.parse_announcement(message):
            self._add_name(None, address, ResolvedName(name, "mdns"), now)

    def _add_response(self, message: Packet, name: str, requester: Hashable | None, now: int) -> None:
        if (response := dns.parse_response(message, name)) is None:
            return
        if response.ech_public_names and len(self._ech_public_names) < MAX_ECH_PUBLIC_NAMES:
            self._ech_public_names.update(response.ech_public_names)
        # `tuple.__new__` skips the generated constructor, which is interpreted.
        resolved_name = tuple.__new__(ResolvedName, (response.name, "dns", response.cnames))
        for address in response.addresses:
            self._add_name(requester, address, resolved_name, now)
        if response.cnames:
            self._cname_chains.put(response.name, resolved_name)

    def _add_name(self, requester: Hashable | None, address: str, resolved_name: ResolvedName, now: int) -> None:
        previous_evicted_count = self.resolved_names.evicted_count
        self.resolved_names.add(requester, address, resolved_name, now)
        if self.resolved_names.evicted_count > previous_evicted_count:
            self.evicted_name_count += abs(now - self.resolved_names.evicted_timestamp) < MIN_NAME_LIFETIME

    def _inspect_tcp_payload(self, packet: Packet, flow: Flow, sender: Endpoint) -> int:
        """Search for a TLS ClientHello, an HTTP request or a SOCKS request."""
        sequence = packet.sequence + (1 if packet.flags & SYN else 0)
        is_first_payload = sender is flow.opener and flow.first_sequence >= 0 and not sender.has_sent_payload
        sender.has_sent_payload = True
        if sender.has_stream_buffer:
            stream = self._streams[sender]
        elif _is_tls_hello_start(packet) or _is_http_request_start(packet):
            stream = StreamBuffer(sequence)
        elif (
            flow.packet_count <= MAX_SOCKS_PACKET_COUNT and sender is flow.opener and _apply_socks_request(packet, flow)
        ):
            return PAYLOAD_PUBLIC
        elif is_first_payload and (
            sequence != flow.first_sequence or packet.end - packet.payload_offset < MIN_IDENTIFIABLE_SIZE
        ):
            stream = StreamBuffer(flow.first_sequence)  # The segment is out of order, or too short to identify.
        else:
            return PAYLOAD_PRIVATE
        segment = packet.read_bytes(packet.payload_offset, min(packet.end, packet.payload_offset + MAX_STREAM_SIZE))
        if stream.add_segment(sequence, segment):
            data = stream.data
            hello = tls.parse_records(data) if data[0] == tls.CONTENT_TYPE_HANDSHAKE else http.parse_request(data)
        else:
            hello = ClientHello(host=None, source="", is_complete=False)
        self._apply_hello(hello, flow, sender, stream)
        return PAYLOAD_CLASSES_BY_SOURCE.get(hello.source, PAYLOAD_PRIVATE)

    def _inspect_udp_payload(self, packet: Packet, flow: Flow, sender: Endpoint) -> int:
        """Search for a QUIC Initial packet."""
        if sender is not flow.opener or packet.end - packet.payload_offset < MIN_QUIC_INITIAL_SIZE:
            return PAYLOAD_PRIVATE
        if not packet.read_u8(packet.payload_offset) & QUIC_LONG_HEADER_FLAG:
            return PAYLOAD_PRIVATE
        quic = _import_quic()
        flow.hello_attempt_count += 1
        if packet.read_u32(packet.payload_offset + 1) not in quic.VERSIONS:
            return PAYLOAD_PRIVATE
        stream: Any = self._streams[sender] if sender.has_stream_buffer else quic.InitialStream()
        stream.add_datagram(packet.read_bytes(packet.payload_offset, packet.end))
        self._apply_hello(tls.parse_client_hello(stream.data, "quic"), flow, sender, stream)
        return PAYLOAD_PUBLIC

    def _apply_hello(self, hello: ClientHello, flow: Flow, sender: Endpoint, stream: StreamBuffer) -> None:
        """Attach `hello`, which was parsed from `stream`, to `flow`. Keep `stream` if `hello` is incomplete."""
        if self._is_ech_public_name(hello, flow):
            hello.host = None
        if hello.host is not None or (hello.is_complete and hello.source):
            flow.client_hello = hello
        if hello.host is not None:
            self._attach_cnames(hello.host, flow.responder)
        if hello.is_complete or stream.is_full():
            self.discard_stream(sender)
            flow.hello_attempt_count = MAX_HELLO_ATTEMPTS if hello.host else flow.hello_attempt_count + 1
        else:
            self._save_stream(sender, stream)

    def _attach_cnames(self, host: str, responder: Endpoint) -> None:
        """Attach the CNAME targets of `host`, even if the responder's address was last resolved under another name."""
        if (responder.resolved_name is None or responder.resolved_name[0] != host) and host in self._cname_chains:
            responder.resolved_name = self._cname_chains[host]

    def _is_ech_public_name(self, hello: ClientHello, flow: Flow) -> bool:
        """Return whether `hello.host` only stands in for an encrypted name, and DNS has supplied the real one.

        Browsers send the ECH extension to every site, so the host must also be a known public name.
        """
        fingerprint = hello.fingerprint
        return (
            hello.host in self._ech_public_names
            and fingerprint is not None
            and ECH_EXTENSION in fingerprint.extensions
            and flow.responder.resolved_name is not None
        )


@cache
def _import_quic() -> ModuleType:
    """Import on first use: the `cryptography` library takes 25 ms and 7 MB, and many captures have no QUIC."""
    return import_module("capture.hostnames.quic")


def _build_program_key(process: Process | None) -> Hashable | None:
    """Return a key that is equal for the processes of one program, or None if the program is unknown.

    The first non-option argument distinguishes the scripts of one interpreter.
    """
    if process is None or not (executable := process.path or process.name):
        return None
    for argument in process.args[1:]:
        if not argument.startswith("-"):
            return executable, process.container, argument
    return executable, process.container


def _apply_socks_request(packet: Packet, flow: Flow) -> bool:
    """If the payload is a SOCKS request with a host name, attach the name to `flow` and return True."""
    socks_version = packet.read_u8(packet.payload_offset)
    if socks_version not in (4, 5):
        return False
    host = socks.parse_requested_host(packet.read_bytes(packet.payload_offset, packet.end))
    if host is not None:
        flow.client_hello = ClientHello(host=host, source="proxy", is_complete=True)
    return host is not None


def _is_tls_hello_start(packet: Packet) -> bool:
    """Match a handshake record of major version 3 that starts with a ClientHello."""
    offset = packet.payload_offset
    return (
        packet.end - offset > tls.RECORD_HEADER_SIZE
        and packet.read_u16(offset) == tls.CONTENT_TYPE_HANDSHAKE << 8 | 3
        and packet.read_u8(offset + tls.RECORD_HEADER_SIZE) == tls.HANDSHAKE_CLIENT_HELLO
    )


def _is_http_request_start(packet: Packet) -> bool:
    """Match upper-case letters followed by a space, as in `GET `."""
    start = packet.payload_offset
    for offset in range(start, min(packet.end, start + MAX_HTTP_METHOD_LENGTH + 1)):
        byte = packet.read_u8(offset)
        if not ord("A") <= byte <= ord("Z"):
            return byte == ord(" ") and offset - start >= MIN_HTTP_METHOD_LENGTH
    return False
