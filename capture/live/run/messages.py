"""The messages of a run that follow its `RunRequest`.

The client sends one `RunPolicy`, waits for `RunStarted`, and closes the helper's input when the command has ended.
"""

from msgspec import Struct

from capture.live.messages import ConnectionFields, HelperFailure
from capture.process import Process


class RunPolicy(Struct, frozen=True, forbid_unknown_fields=True, tag=True):
    """Only the gate decodes this, after it has dropped its privileges."""

    allowed: tuple[str, ...] | None = None
    """The entries of an `Allowlist`. None allows every destination."""
    resolvers: tuple[str, ...] = ()
    """The addresses of the system's DNS servers."""
    search_domains: tuple[str, ...] = ()
    hosts: tuple[tuple[str, str], ...] = ()
    """The (address, name) pairs of the hosts file."""


class RunStarted(Struct, tag=True):
    """The process is in the run's cgroup, and may execute the command."""

    cgroup: str
    """The cgroup's directory."""


class RunConnection(Struct, frozen=True):
    fields: ConnectionFields
    """Its `process` is None."""
    process_index: int
    """An index into `RunTraffic.processes`."""
    destinations: tuple[str, ...] = ()
    """The allowlist entries that the connection needs: its peer, and then any other host that it asked that peer for.

    It is empty for a connection within the run, and for one to the system's resolver.
    """
    looked_up: tuple[str, ...] = ()
    """The allowlist entries that its DNS queries need."""
    unlisted: tuple[str, ...] = ()
    """Those of `destinations` and `looked_up` that the allowlist lacks."""
    is_blocked: bool = False


class RunTraffic(Struct, tag=True):
    """Connections that have ended. Each is sent once."""

    connections: list[RunConnection]
    processes: list[Process]


class RunEnded(Struct, tag=True):
    """All traffic has been sent. Its absence means that the helper has failed."""

    lost_event_count: int


FromRunHelper = RunStarted | RunTraffic | RunEnded | HelperFailure
