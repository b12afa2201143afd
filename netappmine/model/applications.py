"""Applications, actors and programs: what a connection is attributed to."""

import re
from typing import Literal, NamedTuple

from netappmine.concepts.actor_keys import build_actor_key

ALL_APPS = "*"
"""The name that selects all applications together."""
TUNNEL_KEY_PREFIX = "tunnel:"
"""Starts the key of an application that carries a VPN's packets. Its bytes are excluded from totals."""
INFERRED_KEY_PREFIX = "inferred:"
"""Starts the key of an application that was inferred from its traffic, because no process was known."""
AGGREGATE_APP_KEYS = ("", f"{INFERRED_KEY_PREFIX}web")
"""The keys of the applications that combine the traffic of many unidentified programs."""


class Application(NamedTuple):
    key: str
    """An identifier that is stable across restarts and updates."""
    name: str
    path: str | None
    """The program's file. For a script, this is the script and not its interpreter."""
    base_name: str = ""
    """The program's own name. Set only if `name` differs, by a suffix that makes it unique or by the user's choice."""

    @property
    def is_inferred(self) -> bool:
        return self.key.startswith(INFERRED_KEY_PREFIX)

    @property
    def is_tunnel(self) -> bool:
        return self.key.startswith(TUNNEL_KEY_PREFIX)


UNKNOWN_APP = Application("", "(unknown)", None)


class Actor(NamedTuple):
    """An application, with the application on whose behalf it runs, such as curl and the script that started it.

    Patterns, findings, verdicts and rules apply to the pair.
    """

    app: Application
    behalf: Application | None = None

    @property
    def key(self) -> str:
        return build_actor_key(self.app.key, self.behalf.key if self.behalf else None)

    @property
    def names(self) -> tuple[str, ...]:
        return (self.app.name, self.behalf.name) if self.behalf else (self.app.name,)


Origin = Literal["packaged", "modified", "unpackaged", "deleted", "memory"]


class Provenance(NamedTuple):
    """Where a program's file came from. A field is None if it could not be determined."""

    sha256: str | None = None
    package: str | None = None
    """The package manager and the package name, such as `dpkg curl`."""
    origin: Origin | None = None


InvocationTrait = Literal[
    "inline-code", "encoded-code", "hidden-window", "remote-argument", "shell-relay", "typed", "install-step"
]
"""A fact about the command line or the ancestors of a process. `attribution.invocation` defines each."""


class Program(NamedTuple):
    """One version of an application, as started by one parent and one user. The fields are columns of `programs`."""

    path: str | None = None
    executable: str | None = None
    parent: str | None = None
    uid: int | None = None
    file_signature: str | None = None
    """Identifies the version of `executable`: see `capture.process.format_file_signature`."""
    unknown_reason: str | None = None
    """Why the process could not be identified."""
    client: str | None = None
    """The TLS fingerprint or HTTP user agent from which the application was inferred."""
    ancestor_chain: str | None = None
    """The application names of the ancestor processes, nearest first, separated by line feeds."""
    unit: str | None = None
    container: str | None = None
    is_shell_on_socket: bool = False
    """The process is a shell or a shell's child, and its standard input is a network socket."""
    invocation: str | None = None
    """The `InvocationTrait` values of the process, separated by spaces."""
    sha256: str | None = None
    package: str | None = None
    origin: Origin | None = None
    first_seen: int = 0
    last_seen: int = 0

    @property
    def executable_size(self) -> int:
        """The size in bytes that `file_signature` records, or 0 if it is unknown."""
        match = re.fullmatch(r"\d+:(\d+):\d+", self.file_signature or "")
        return int(match[1]) if match else 0

    @property
    def invocation_traits(self) -> list[str]:
        return self.invocation.split() if self.invocation else []

    @property
    def ancestor_names(self) -> tuple[str, ...]:
        return tuple(self.ancestor_chain.split("\n")) if self.ancestor_chain else ()
