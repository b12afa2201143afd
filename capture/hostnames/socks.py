"""Parse the host name in a request to a SOCKS proxy: SOCKS5 (RFC 1928) or SOCKS4a."""

from capture.hostnames.normalization import normalize_host_name

SOCKS5_CONNECT_BY_NAME = b"\x05\x01\x00\x03"
"""The version, the command CONNECT, a reserved byte, and the address type for a domain name."""
SOCKS4_CONNECT = b"\x04\x01"


def parse_requested_host(request: bytes) -> str | None:
    """Return the host name in a complete CONNECT request. Return None for any other message."""
    # SOCKS5 continues with the name's length, the name and a 2-byte port.
    if request.startswith(SOCKS5_CONNECT_BY_NAME) and len(request) > 4 and len(request) == 7 + request[4]:
        return normalize_host_name(request[5:-2])
    # SOCKS4a continues with the port, the address 0.0.0.x, and a NUL-terminated user ID and name.
    if request.startswith(SOCKS4_CONNECT) and request[4:7] == bytes(3) and request[8:].count(0) == 2:
        return normalize_host_name(request[8:].split(b"\0")[1])
    return None
