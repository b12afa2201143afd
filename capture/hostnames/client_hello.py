"""What a client's first message reveals, in any protocol: the host that it requests, and its own fingerprint."""

from dataclasses import dataclass
from typing import NamedTuple

ECH_EXTENSION = 0xFE0D
KNOWN_ECH_PUBLIC_NAMES = frozenset({"cloudflare-ech.com"})
"""Server names that Encrypted Client Hello sends instead of the site's. DNS responses announce further ones."""
MAX_ECH_PUBLIC_NAMES = 1000


class ClientFingerprint(NamedTuple):
    """Identifies the client software. The capture helper's messages encode it as an array, in field order."""

    label: str
    """The JA4 fingerprint for TLS and QUIC, or the User-Agent for HTTP."""
    stable_hash: str = ""
    """For TLS, a hash of the parameters that stay the same across all connections of one client."""
    extensions: tuple[int, ...] = ()
    """The sorted TLS extension types."""
    uses_grease: bool = False


@dataclass
class ClientHello:
    """The result of parsing a TLS ClientHello, an HTTP request or a proxy request."""

    host: str | None
    source: str
    """`tls`, `quic`, `http` or `proxy`. Empty if the protocol was not recognized."""
    is_complete: bool
    """False if more bytes could still change the result."""
    fingerprint: ClientFingerprint | None = None


NOT_A_HELLO = ClientHello(host=None, source="", is_complete=True)
