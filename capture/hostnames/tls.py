"""Parse a TLS ClientHello (RFC 8446, section 4.1.2), which may be incomplete."""

from capture.hostnames.client_hello import NOT_A_HELLO, ClientHello
from capture.hostnames.ja4 import compute_fingerprint
from capture.hostnames.normalization import normalize_host_name

CONTENT_TYPE_HANDSHAKE = 22
HANDSHAKE_CLIENT_HELLO = 1
RECORD_HEADER_SIZE = 5
HANDSHAKE_HEADER_SIZE = 4

EXTENSION_SERVER_NAME = 0
EXTENSION_SIGNATURE_ALGORITHMS = 13
EXTENSION_ALPN = 16
EXTENSION_SUPPORTED_VERSIONS = 43

MAX_FINGERPRINT_CODES = 500
"""A hello with this many cipher suites, extensions and signature algorithms in total gets no fingerprint."""


def parse_records(stream: bytes) -> ClientHello:
    """Parse the ClientHello at the start of a TCP stream. It may span several TLS records."""
    fragments = []
    offset = 0
    while offset + RECORD_HEADER_SIZE <= len(stream) and stream[offset] == CONTENT_TYPE_HANDSHAKE:
        end = offset + RECORD_HEADER_SIZE + _read_u16(stream, offset + 3)
        fragments.append(stream[offset + RECORD_HEADER_SIZE : end])
        offset = end
    return parse_client_hello(b"".join(fragments), "tls")


def parse_client_hello(message: bytes, source: str) -> ClientHello:
    """Parse a handshake `message` without record headers. `source` is `tls` or `quic`.

    The host is returned as soon as its extension has arrived. The fingerprint requires the complete message.
    """
    if len(message) < HANDSHAKE_HEADER_SIZE:
        return ClientHello(host=None, source=source, is_complete=False)
    if message[0] != HANDSHAKE_CLIENT_HELLO or message[1] != 0:  # The 24-bit length must be below 64 KiB.
        return NOT_A_HELLO
    end = HANDSHAKE_HEADER_SIZE + _read_u16(message, 2)
    is_complete = len(message) >= end
    host = None
    fingerprint = None
    extensions = []
    signature_algorithms: tuple[int, ...] = ()
    alpn = b""
    try:
        version = _read_u16(message, 4)
        offset = 39 + message[38]  # Skip the random value and the session ID.
        cipher_suites = _read_codes(message, offset + 2, _read_u16(message, offset))
        uses_grease = _is_grease(_read_u16(message, offset + 2))
        offset += 2 + _read_u16(message, offset)
        offset += 3 + message[offset]  # Skip the compression methods and the total length of the extensions.
        while offset + 4 <= end:
            extension_type = _read_u16(message, offset)
            size = _read_u16(message, offset + 2)
            offset += 4
            if not _is_grease(extension_type):
                extensions.append(extension_type)
            if extension_type == EXTENSION_SERVER_NAME and size > 5 and offset + size <= len(message):
                name_end = offset + min(size, 5 + _read_u16(message, offset + 3))
                host = normalize_host_name(message[offset + 5 : name_end])
            elif extension_type == EXTENSION_SIGNATURE_ALGORITHMS:
                signature_algorithms = _read_codes(message, offset + 2, size - 2)
            elif extension_type == EXTENSION_ALPN and size > 3:
                alpn = message[offset + 3 : offset + min(size, 3 + message[offset + 2])]
            elif extension_type == EXTENSION_SUPPORTED_VERSIONS:
                version = max(_read_codes(message, offset + 1, size - 1) or (version,))
            offset += size
        if is_complete and len(extensions) + len(cipher_suites) + len(signature_algorithms) < MAX_FINGERPRINT_CODES:
            extensions.sort()
            fingerprint = compute_fingerprint(
                source == "quic", version, cipher_suites, tuple(extensions), signature_algorithms, alpn, uses_grease
            )
    except IndexError:
        pass
    return ClientHello(host, source, is_complete, fingerprint)


def _read_codes(data: bytes, start: int, size: int) -> tuple[int, ...]:
    """Return the 16-bit values in the `size` bytes at `start`, except GREASE values."""
    codes = []
    for offset in range(start, start + size - 1, 2):
        code = _read_u16(data, offset)
        if not _is_grease(code):
            codes.append(code)
    return tuple(codes)


def _is_grease(code: int) -> bool:
    """Match the reserved values that clients insert at random, so that servers tolerate unknown ones (RFC 8701)."""
    return code & 0x0F0F == 0x0A0A and code >> 8 == code & 0xFF


def _read_u16(data: bytes, offset: int) -> int:
    high = data[offset]
    return high << 8 | data[offset + 1]
