"""A run: one command with all its descendants, and the tree of what they contacted."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from netappmine.model.purposes import Purpose
from netappmine.model.verdicts import ReviewedFinding

BLOCKED_BY_RUN = -1
"""The `rule_id` of a connection that the allowlist of its run has blocked."""

RunMode = Literal["report", "audit", "confine"]
DestinationStatus = Literal["allowed", "unlisted", "blocked"]
"""An unlisted destination is one that an audit would have blocked."""


class Run(Struct, frozen=True, kw_only=True):
    """The field names are columns of the `runs` table."""

    id: int = 0
    command: tuple[str, ...]
    working_directory: str
    uid: int
    start: int
    end: int
    exit_status: int
    """The command's own, or 128 plus the number of the signal that ended it."""
    allowed: tuple[str, ...] | None = None
    is_audit: bool = False

    @property
    def mode(self) -> RunMode:
        if self.allowed is None:
            return "report"
        return "audit" if self.is_audit else "confine"


class RunDestination(Struct, kw_only=True):
    """One program's traffic with one destination. The field names are stored, and are public in `runs ID --json`."""

    name: str
    """The entry that a profile needs for it."""
    status: DestinationStatus = "allowed"
    is_new: bool = False
    """The previous run of the command did not use it. False in a first run."""
    services: list[str] = []
    """Such as `TCP 443`. Empty if the name was only looked up."""
    is_inbound: bool = False
    sent_names: list[str] = []
    """For an address: the server names that were sent to it, although no lookup of them had produced it."""
    connections: int = 0
    bytes_out: int = 0
    bytes_in: int = 0
    purpose: Purpose | None = None
    company: str | None = None
    lists: list[str] = []

    @property
    def has_traffic(self) -> bool:
        return bool(self.connections) and self.status != "blocked"


class RunNode(Struct):
    """An application of a run, with the applications that it started. The field names are stored."""

    app: str
    destinations: list[RunDestination] = []
    children: list[RunNode] = []


class RunTree(Struct, kw_only=True):
    """The field names are stored."""

    roots: list[RunNode] = []
    """The command, and any process that detached from it. Applications without traffic below them are omitted."""
    connections: int = 0
    """The totals include DNS, and the connections within the run."""
    bytes_out: int = 0
    bytes_in: int = 0
    previous_run_id: int | None = None
    """The latest earlier run of the same command in the same directory."""

    def iter_nodes(self) -> Iterator[tuple[tuple[str, ...], RunNode]]:
        """Yield each node in pre-order, after the applications from its root down to itself."""
        stack: list[tuple[tuple[str, ...], RunNode]] = [((), root) for root in reversed(self.roots)]
        while stack:
            ancestors, node = stack.pop()
            yield (*ancestors, node.app), node
            stack += (((*ancestors, node.app), child) for child in reversed(node.children))

    @property
    def destinations(self) -> list[RunDestination]:
        return [destination for _, node in self.iter_nodes() for destination in node.destinations]


class RunSummary(Struct, frozen=True):
    """The counts are of distinct destination names."""

    run: Run
    connections: int
    bytes_out: int
    bytes_in: int
    destination_count: int
    new_count: int
    unlisted_count: int
    """Blocked, or reported by an audit."""


class RunReport(Struct, frozen=True):
    run: Run
    tree: RunTree
    findings: list[ReviewedFinding]
    """The pending findings about the run's programs, from the time of the run."""


def summarize_run(run: Run, tree: RunTree) -> RunSummary:
    destinations = tree.destinations
    return RunSummary(
        run=run,
        connections=tree.connections,
        bytes_out=tree.bytes_out,
        bytes_in=tree.bytes_in,
        destination_count=len({destination.name for destination in destinations}),
        new_count=len({destination.name for destination in destinations if destination.is_new}),
        unlisted_count=len({destination.name for destination in destinations if destination.status != "allowed"}),
    )


def list_profile_entries(run: Run, tree: RunTree) -> set[str]:
    """Return what `run --save-profile` would have written: a blocked destination is never added."""
    new_status = "allowed" if run.allowed is None else "unlisted"
    new_names = (destination.name for destination in tree.destinations if destination.status == new_status)
    return {*(run.allowed or ()), *new_names}
