"""A stored connection, joined with its application, program and enrichment."""

from msgspec import Struct, field

from capture.zones import Zone
from netappmine.concepts.services import format_service
from netappmine.model.purposes import Purpose


class StoredConnection(Struct, frozen=True, gc=False):
    """One row of `connections --json`. The encoded field names are public."""

    proto: str
    local_ip: str
    local_port: int
    remote_ip: str
    remote_port: int
    direction: str
    start: int
    end: int
    packets: int
    bytes_out: int
    bytes_in: int
    host: str | None
    host_source: str | None
    app: str
    path: str | None
    pid: int | None
    parent: str | None
    uid: int | None
    sha256: str | None
    unknown_reason: str | None = field(name="unknown_because")
    client: str | None
    inferred: bool
    kind: str
    open: bool
    on_behalf_of: str | None
    chain: tuple[str, ...]
    unit: str | None
    container: str | None
    package: str | None
    origin: str | None
    queried_names: tuple[str, ...] = field(name="asked")
    """The names in the connection's DNS queries."""
    nonexistent_names: tuple[str, ...] = field(name="not_found")
    """The `queried_names` whose response was NXDOMAIN."""
    owner: str | None
    country: str | None
    lists: tuple[str, ...]
    blocked: bool
    zone: Zone
    id: int
    domain: str
    """The registrable domain of `host`. Without a host, the owner or the zone of `remote_ip`."""
    purpose: Purpose | None
    company: str | None

    @property
    def service(self) -> str:
        """The protocol and the server's port, such as `TCP 443`."""
        return format_service(self.proto, self.remote_port if self.direction == "out" else self.local_port)
