"""A DNS connection: one to port 53, whose queries can be read.

DNS over TLS or HTTPS is an ordinary connection to a named server. Its content is opaque, so neither the
detectors nor a lock exempt it.
"""

DNS_PORT = 53


def is_dns_connection(port: int) -> bool:
    """Return whether a connection with the server `port` is a DNS connection, in either direction."""
    return port == DNS_PORT


def is_dns_query(port: int, direction: str) -> bool:
    """Return whether the connection is a DNS connection in which the application is the client."""
    return direction == "out" and is_dns_connection(port)
