"""The output of the `capture` package."""

from dataclasses import dataclass

from capture.hostnames.client_hello import ClientFingerprint
from capture.process import Process
from capture.zones import Zone


@dataclass
class Connection:
    """A flow as seen from one local endpoint. A flow between two local endpoints yields two connections.

    Fields that `netappmine connections --json` prints have the same names here. The capture helper sends the
    fields by position, so their order is part of its protocol.
    """

    proto: str
    """`tcp`, `udp`, `icmp` or `other`."""
    local_ip: str
    local_port: int
    remote_ip: str
    remote_port: int
    direction: str
    """`out` or `in`."""
    start: int
    """Timestamp of the first packet."""
    end: int
    """Timestamp of the last packet."""
    packets: int
    bytes_out: int
    """Byte counts include the IP and transport headers."""
    bytes_in: int
    host: str | None
    host_source: str | None
    """Where `host` was found: `tls`, `quic`, `http`, `proxy`, `dns`, `mdns` or `file`."""
    client: ClientFingerprint | None
    """Set only if the application remains to be inferred: see `Process.is_attribution_final`."""
    process: Process | None
    open: bool = False
    activity: tuple[int, ...] = ()
    """Flattened (start time, bytes out so far, bytes in so far) triples, one for each slot after the first.

    A live update holds only the slots that have started since the previous update.
    """
    lookups: tuple[int | str, ...] = ()
    """Flattened (timestamp, name, outcome) triples, one for each DNS lookup. A live update holds only new ones."""
    cnames: tuple[str, ...] = ()
    """The CNAME targets in the DNS answer for `host`, in order."""
    zone: Zone | None = None
    """The zone of `remote_ip` on this network. None means that the address alone determines it."""
