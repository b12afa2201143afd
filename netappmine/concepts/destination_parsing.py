"""Parse the destination that a user gives for a rule."""

from urllib.parse import urlsplit

from netappmine.concepts.addresses import parse_network
from netappmine.concepts.hostnames import encode_hostname


def parse_destination(text: str) -> str:
    """Return the host, domain, address or network in `text`, which may be a URL or start with `*.`."""
    destination = text.strip()
    if "://" in destination:
        destination = urlsplit(destination).hostname or ""
    if network := parse_network(destination):
        return str(network.network_address if network.num_addresses == 1 else network)
    if hostname := encode_hostname(destination.lstrip("*.")):
        return hostname
    raise ValueError(f"{text!r} is not a host, domain, address or network")
