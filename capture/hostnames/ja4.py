"""Compute JA4, FoxIO's fingerprint of a TLS client."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache

from capture.hostnames.client_hello import ClientFingerprint

VERSION_CODES = {0x304: "13", 0x303: "12", 0x302: "11", 0x301: "10", 0x300: "s3", 0x002: "s2"}

EXTENSION_SERVER_NAME = 0
EXTENSION_ALPN = 16
EXTENSION_PADDING = 21
EXTENSION_PRE_SHARED_KEY = 41
EXTENSION_EARLY_DATA = 42

UNHASHED_EXTENSIONS = (EXTENSION_SERVER_NAME, EXTENSION_ALPN)
"""JA4 encodes these in its prefix, and omits them from its hash."""
VARIABLE_EXTENSIONS = (EXTENSION_SERVER_NAME, EXTENSION_PADDING, EXTENSION_PRE_SHARED_KEY, EXTENSION_EARLY_DATA)
"""One client sends these on some connections and not on others, so `stable_hash` omits them."""


@lru_cache(maxsize=512)
def compute_fingerprint(
    is_quic: bool,
    version: int,
    cipher_suites: tuple[int, ...],
    extensions: tuple[int, ...],
    signature_algorithms: tuple[int, ...],
    alpn: bytes,
    uses_grease: bool,
) -> ClientFingerprint:
    """The tuples must exclude GREASE values, and `extensions` must be sorted. `alpn` is the first ALPN protocol."""
    alpn_ends = alpn[:1] + alpn[-1:] or b"00"
    prefix = (
        ("q" if is_quic else "t")
        + VERSION_CODES.get(version, "00")
        + ("d" if EXTENSION_SERVER_NAME in extensions else "i")
        + f"{min(len(cipher_suites), 99):02}{min(len(extensions), 99):02}"
        + (alpn_ends.decode() if alpn_ends.isalnum() else alpn_ends.hex()[::3])
    )
    signature_list = _format_hex_list(signature_algorithms)
    extension_list = _format_hex_list(code for code in extensions if code not in UNHASHED_EXTENSIONS)
    if extension_list and signature_list:
        extension_list += f"_{signature_list}"
    stable_list = _format_hex_list(code for code in extensions if code not in VARIABLE_EXTENSIONS)
    return ClientFingerprint(
        label=f"{prefix}_{_hash_text(_format_hex_list(sorted(cipher_suites)))}_{_hash_text(extension_list)}",
        stable_hash=_hash_text(f"{_format_hex_list(cipher_suites)}_{stable_list}_{signature_list}_{alpn.hex()}"),
        extensions=extensions,
        uses_grease=uses_grease,
    )


def _format_hex_list(codes: Iterable[int]) -> str:
    return ",".join(f"{code:04x}" for code in codes)


def _hash_text(text: str) -> str:
    """Return the first 12 hex digits of the SHA-256 hash. JA4 specifies zeros for empty input."""
    return hashlib.sha256(text.encode()).hexdigest()[:12] if text else "0" * 12
