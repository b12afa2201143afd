"""A developer's traffic, from scripts and helpers that other programs start."""

from capture.constants import OUTBOUND
from capture.files.pcapng_writer import PcapngWriter
from capture.process import Ancestor, Process
from netappmine.engine.sources import replay_captures
from sample_pcaps.synthesis import LINKTYPE_ETHERNET, PlannedConnection, generate_frames
from tests.support.captures import START_SECONDS

CONNECTIONS_PER_PROGRAM = 12
TERMINAL = (Ancestor(3, "/usr/bin/bash", args=("bash",)), Ancestor(2, "/usr/bin/konsole", args=("konsole",)))
GIT = Ancestor(10, "/usr/bin/git", args=("git", "push"))
HOOK = Ancestor(11, "/usr/bin/dash", args=("sh", "/home/u/shop/.git/hooks/pre-push"))
NPM = Ancestor(20, "/usr/bin/node", args=("npm install",))
NPM_SHELL = Ancestor(21, "/usr/bin/dash", args=("sh", "-c", "node install.js"))


def create_process(pid, path, *arguments, ancestors=()):
    """Return a process that `ancestors` started, which in turn were started in a terminal."""
    return Process(pid, path, args=(path.rpartition("/")[2], *arguments)).replace_ancestors((*ancestors, *TERMINAL))


def create_install_script(pid, package):
    script_path = f"/home/u/shop/node_modules/{package}/install.js"
    return create_process(pid, "/usr/bin/node", script_path, ancestors=(NPM_SHELL, NPM))


PROCESSES_BY_HOST = {
    "git.example": create_process(12, "/usr/lib/git-core/git-remote-https", ancestors=(GIT,)),
    "ci.example": create_process(13, "/usr/bin/curl", ancestors=(HOOK, GIT)),
    "weather.example": create_process(14, "/usr/bin/curl"),
    "npm.example": NPM.to_process().replace_ancestors(TERMINAL),
    "bundler.example": create_install_script(22, "bundler"),
    "images.example": create_install_script(23, "@acme/images"),
    "staging.example": create_process(30, "/opt/stable/client"),
    "beta.example": create_process(31, "/opt/beta/client"),
}
DEVELOPER_CONNECTIONS = [
    PlannedConnection(process, START_SECONDS + 70 * index + 900 * visit, f"198.51.100.{index + 1}", host)
    for index, (host, process) in enumerate(PROCESSES_BY_HOST.items())
    for visit in range(CONNECTIONS_PER_PROGRAM)
]
"""Each process has one routine, to its own host."""


def store_developer_history(database_path, other_connections=()):
    """Store the traffic through a recording, which unlike other captures has all ancestors. Return the engine's API."""
    recording_path = database_path.with_suffix(".pcapng")
    connections = sorted([*DEVELOPER_CONNECTIONS, *other_connections], key=lambda planned: planned.start)
    with recording_path.open("wb") as file:
        writer = PcapngWriter(file)
        for timestamp, data, wire_length, direction, process in generate_frames(connections):
            owners = (process, None) if direction == OUTBOUND else (None, process)
            writer.write_packet(timestamp, LINKTYPE_ETHERNET, data, wire_length, direction, process, owners)
    return replay_captures([recording_path], database_path).api
