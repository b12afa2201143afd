"""The types and constructors with which scenarios are written. Times are seconds."""

import ipaddress
import random
import zlib
from collections.abc import Callable
from typing import NamedTuple

from capture.process import Ancestor, Process
from sample_pcaps.make_samples import DAY

KB = 1000
MB = 1000 * KB
WEEK = 7 * DAY
ROUTER_IP = "192.168.7.1"
NAS_IP = "192.168.7.10"
PRINTER_IP = "192.168.7.11"
WORKSTATION_IP = "192.168.7.57"


class Flow(NamedTuple):
    """A series of `count` similar connections. On port 53, `destination` is the name that is looked up."""

    process: Process
    destination: str | Callable[[random.Random], str]
    """A host name or an IPv4 address, or a function that returns one for each connection."""
    port: int | range = 443
    """With a range, each connection uses a random port from it."""
    count: int = 1
    interval: float = 2
    jitter: float = 0.03
    """The largest fraction by which an interval differs from `interval`."""
    delay: float = 0
    duration: float = 0.6
    bytes_out: int = 700
    bytes_in: int = 3500
    is_udp: bool = False
    is_inbound: bool = False
    is_unanswered: bool = False
    """The connection is refused, or the name does not exist."""


class Scenario:
    """Activity that starts at one time.

    The `earlier_flows` run every `recurrence` seconds before it, in the evaluation after learning. They default to
    `flows` if `recurrence` is given. If `needs_baseline`, no alarm is expected of it on the first day.
    """

    def __init__(self, description, *flows, recurrence=None, earlier_flows=(), needs_baseline=False):
        self.description = description
        self.flows = flows
        self.earlier_flows = earlier_flows or (flows if recurrence else ())
        self.recurrence = recurrence or DAY
        self.needs_baseline = needs_baseline


class Desktop(NamedTuple):
    """A computer, with the traffic that it has on each day and the scenarios that are added to that, one at a time."""

    name: str
    daily_flows: list[Flow]
    ordinary_scenarios: list[Scenario]
    suspicious_scenarios: list[Scenario]


def build_process(parent, path, *arguments, **fields):
    """Return a child of `parent`, which may be None. It inherits the user, the working directory and the cgroup."""
    process = Process(
        pid=300 + zlib.crc32(repr((parent, path, arguments)).encode()) % 60_000,
        path=path,
        name=path.replace("\\", "/").rpartition("/")[2],
        args=(path, *arguments),
    )
    if parent:
        ancestor = Ancestor(parent.pid, parent.path, parent.name, parent.args, parent.cwd, cgroup=parent.cgroup)
        process = process._replace(uid=parent.uid, cwd=parent.cwd, cgroup=parent.cgroup)
        process = process.replace_ancestors((ancestor, *parent.ancestors))
    return process._replace(**fields)


def derive_public_address(host):
    """Return a deterministic public address. The hosts of one domain share a /24, and other domains are elsewhere."""
    network = generate_peer_address(random.Random(".".join(host.split(".")[-2:]))).rpartition(".")[0]
    return f"{network}.{1 + zlib.crc32(host.encode()) % 254}"


def generate_peer_address(rng):
    """Return a random public unicast address."""
    while True:
        address = ipaddress.IPv4Address(rng.getrandbits(32))
        if address.is_global and not address.is_multicast:
            return str(address)


def generate_lan_address(rng):
    return f"192.168.7.{rng.randint(30, 250)}"


def generate_site_name(rng):
    return f"www.site{int(rng.paretovariate(0.4))}.example"


UNNAMED_IP = derive_public_address("unnamed.example")
