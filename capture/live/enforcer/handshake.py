"""Find the destination that a flow's first payload names: in TLS, QUIC, HTTP, or a request to a proxy."""

import ipaddress
import re
from contextlib import suppress
from enum import Enum, auto

from capture.hostnames import http, quic, socks, tls
from capture.hostnames.client_hello import ECH_EXTENSION, ClientHello
from capture.hostnames.normalization import format_packed_address, normalize_host_name
from capture.hostnames.stream_buffer import StreamBuffer

TLS_HANDSHAKE_RECORD = 22
SOCKS4 = 4
SOCKS5 = 5
SOCKS_PASSWORD_AUTHENTICATION = 1
SOCKS_CONNECT = 1
SOCKS_DOMAIN = 3
SOCKS_ADDRESS_SIZES = {1: 4, 4: 16}  # by address type: IPv4, IPv6
SEQUENCE_MODULUS = 1 << 32

_PROXY_REQUEST = re.compile(rb"(?:CONNECT |[A-Z]+ https?://(?:[^ /@]*@)?)(\[[^]]*\]|[^ :/?]*)")


class HandshakeState(Enum):
    EMPTY = auto()
    """Nothing has been sent, or only a SOCKS negotiation. The destination's name is still to come."""
    PARTIAL = auto()
    """A handshake has begun, and more bytes may name the destination."""
    TUNNELED = auto()
    """A proxy has been given an address. The handshake inside the tunnel may add a name."""
    COMPLETE = auto()


class Handshake:
    def __init__(self) -> None:
        self.state = HandshakeState.EMPTY
        self.host: str | None = None
        self.source = ""
        self.offers_ech = False
        self.is_proxied = False
        self.proxied_ip: str | None = None
        self.is_socks = False
        self._stream: StreamBuffer | None = None
        self._is_authenticated = False

    @property
    def next_sequence(self) -> int:
        """The TCP sequence number that follows the bytes read so far."""
        return (self._stream.first_sequence + len(self._stream.data)) % SEQUENCE_MODULUS if self._stream else 0

    def add_datagram(self, payload: bytes) -> None:
        if self.state is HandshakeState.COMPLETE:
            return
        if not isinstance(self._stream, quic.InitialStream):
            self._stream = quic.InitialStream()
        self._stream.add_datagram(payload)
        if self._stream.segment_count:
            self._apply_client_hello(tls.parse_client_hello(self._stream.data, "quic"), self._stream)
        else:
            self.mark_complete()

    def add_segment(self, sequence: int, payload: bytes) -> None:
        """The first call sets the stream's origin, even with an empty `payload`."""
        if self.state is HandshakeState.COMPLETE:
            return
        stream = self._stream = self._stream or StreamBuffer(sequence)
        if not payload:
            return
        if (sequence - stream.first_sequence) % SEQUENCE_MODULUS < SEQUENCE_MODULUS // 2:
            stream.add_segment(sequence, payload)
            self.state = HandshakeState.PARTIAL
        with suppress(IndexError):  # the message is incomplete
            while stream.data and self.state is not HandshakeState.COMPLETE and (size := self._read_message(stream)):
                stream.discard_prefix(size)
                if stream.data:
                    self.state = HandshakeState.PARTIAL
                else:
                    self.state = HandshakeState.TUNNELED if self.is_proxied else HandshakeState.EMPTY
        if stream.is_full():
            self.mark_complete()

    def skip_stream(self) -> None:
        """The following bytes pass unread, so a later segment must not wait for them."""
        if self.state is not HandshakeState.COMPLETE:
            self.state = HandshakeState.EMPTY
            self._stream = None

    def mark_complete(self) -> None:
        self.state = HandshakeState.COMPLETE
        self._stream = None

    def _read_message(self, stream: StreamBuffer) -> int:
        """Parse the first message in `stream`. Return its size if another message must follow it, or else 0."""
        data = stream.data
        if not self.is_proxied and (size := self._read_socks_message(data)):
            return size
        if self.state is HandshakeState.COMPLETE:
            return 0
        if data[0] == TLS_HANDSHAKE_RECORD:
            self._apply_client_hello(tls.parse_records(data), stream)
            return 0
        client_hello = http.parse_request(data)
        if (client_hello.host or client_hello.is_complete) and (request := _PROXY_REQUEST.match(data)):
            self.is_proxied = True
            with suppress(ValueError):
                self.proxied_ip = str(ipaddress.ip_address(request[1].strip(b"[]").decode()))
                if data.startswith(b"CONNECT") and (headers := re.match(rb"(?s).*?\n\r?\n", data)):
                    return headers.end()
        self._apply_client_hello(client_hello, stream)
        return 0

    def _read_socks_message(self, data: bytes) -> int:
        """Read one client message of RFC 1928, RFC 1929 or SOCKS 4. Raise `IndexError` if it is incomplete."""
        host = None
        if data[0] == SOCKS5 and not self.is_socks:
            size = _require_size(data, 2 + data[1])
            self.is_socks = True
            return size
        if data[0] == SOCKS_PASSWORD_AUTHENTICATION and self.is_socks and not self._is_authenticated:
            size = _require_size(data, 3 + data[1] + data[2 + data[1]])
            self._is_authenticated = True
            return size
        if data[0] == SOCKS5 and data[3] == SOCKS_DOMAIN:
            size = _require_size(data, 7 + data[4])
            host = normalize_host_name(data[5 : size - 2])
            with suppress(ValueError):
                self.proxied_ip = str(ipaddress.ip_address(data[5 : size - 2].decode()))
        elif data[0] == SOCKS5 and data[3] in SOCKS_ADDRESS_SIZES:
            size = _require_size(data, 6 + SOCKS_ADDRESS_SIZES[data[3]])
            self.proxied_ip = format_packed_address(data[4 : size - 2])
        elif data[:2] == bytes([SOCKS4, SOCKS_CONNECT]) and len(data) > 8 and data[-1] == 0:
            size = len(data)
            if not (host := socks.parse_requested_host(data)):
                self.proxied_ip = format_packed_address(data[4:8])
        else:
            return 0
        self.is_proxied = True
        if self.proxied_ip:
            return size
        self.host = host
        self.source = "proxy"
        self.mark_complete()
        return 0

    def _apply_client_hello(self, client_hello: ClientHello, stream: StreamBuffer) -> None:
        self.host = client_hello.host
        self.source = client_hello.source
        self.offers_ech = client_hello.fingerprint is not None and ECH_EXTENSION in client_hello.fingerprint.extensions
        if client_hello.host or client_hello.is_complete or stream.is_full():
            self.mark_complete()
        else:
            self.state = HandshakeState.PARTIAL


def _require_size(data: bytes, size: int) -> int:
    if len(data) < size:
        raise IndexError(f"the message has {len(data)} of its {size} bytes")
    return size
