"""An application's telemetry and advertising traffic."""

from typing import NamedTuple


class PrivacyEntry(NamedTuple):
    """One actor's traffic to telemetry and advertising hosts. The field names are public, as in `privacy --json`."""

    app: str
    on_behalf_of: str | None
    connections: int
    """The sum of `telemetry_connections` and `ads_connections`."""
    telemetry_connections: int
    ads_connections: int
    share: float
    """The fraction of the actor's outbound connections to named or internet hosts, except DNS."""
    bytes_out: int
    bytes_in: int
    companies: tuple[str, ...]
    """By descending connection count, as are `hosts`."""
    hosts: tuple[str, ...]
