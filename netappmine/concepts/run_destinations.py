"""Parse a destination that a user allows for a run."""

from capture.live.run.allowlist import ANY_PORT, WILDCARD_PREFIX, join_port, split_port
from netappmine.concepts.addresses import parse_network
from netappmine.concepts.hostnames import encode_hostname

MAX_PORT = 65535
MAX_TEXT_LENGTH = 1000


def parse_run_destination(text: str) -> str:
    """Return the canonical `Allowlist` entry for `text`. Raise `ValueError` if it is not one.

    A URL is refused, because its scheme and its path would not be enforced.
    """
    if len(text) > MAX_TEXT_LENGTH:
        raise ValueError(f"a destination of {len(text):,} characters is over the limit of {MAX_TEXT_LENGTH:,}")
    if "://" in text:
        raise ValueError(f"{text!r} is a URL; give only its host")
    host, port_text = split_port(text.strip())
    port = ANY_PORT
    if port_text is not None:
        if not (port_text.isascii() and port_text.isdecimal() and 0 < int(port_text) <= MAX_PORT):
            raise ValueError(f"the port in {text!r} must be a number from 1 to {MAX_PORT}")
        port = int(port_text)
    if "%" not in host and (network := parse_network(host)):
        return join_port(str(network.network_address if network.num_addresses == 1 else network), port)
    prefix = WILDCARD_PREFIX if host.startswith(WILDCARD_PREFIX) else ""
    if hostname := encode_hostname(host.removeprefix(prefix)):
        return join_port(prefix + hostname, port)
    raise ValueError(f"{text!r} is not a host, a *.domain, an address or a network")
