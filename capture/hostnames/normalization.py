"""The canonical text form of host names and IP addresses."""

import ipaddress
import socket

from capture.process import decode_text

MAX_NAME_LENGTH = 253


def normalize_host_name(raw: bytes) -> str | None:
    """Return `raw` in lower case, without a port or a trailing dot. Return None for an IP address or a bad length."""
    return normalize_host_name_in_buffer(bytearray(raw), len(raw))


def normalize_host_name_in_buffer(buffer: bytearray, size: int) -> str | None:
    """Apply `normalize_host_name` to the first `size` bytes of `buffer`."""
    if _is_normalized(buffer, size):
        return buffer[:size].decode("ascii")
    name = bytes(buffer[:size]).strip().lower().partition(b":")[0].rstrip(b".")
    if not name or len(name) > MAX_NAME_LENGTH or name.startswith(b"[") or name.replace(b".", b"").isdigit():
        return None
    return decode_text(name)


def _is_normalized(buffer: bytearray, size: int) -> bool:
    """Test for the fast path, which most names take: only lower-case letters, digits, hyphens and non-final dots."""
    has_letter = False
    for index in range(size):
        byte = buffer[index]
        if ord("a") <= byte <= ord("z"):
            has_letter = True
        elif not (ord("0") <= byte <= ord("9") or byte == ord("-") or (byte == ord(".") and index < size - 1)):
            return False
    return has_letter and size <= MAX_NAME_LENGTH


def format_packed_address(packed: bytes) -> str:
    """Format a 4-byte or 16-byte IP address, with the same result on every operating system."""
    if len(packed) == 4:
        return socket.inet_ntoa(packed)
    if packed.startswith(bytes(10)):  # `inet_ntop` formats IPv4-mapped and IPv4-compatible addresses inconsistently.
        return str(ipaddress.IPv6Address(packed))
    return socket.inet_ntop(socket.AF_INET6, packed)
