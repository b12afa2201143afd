"""List sockets and their processes with psutil.

The helper runs this as a separate process, because it needs privileges that a packet parser must not keep.
`ScannerClient` sends it, in order:

1. The uid to switch to, if any.
2. The cgroup whose containers are included in the initial list of all sockets.
3. Any number of flow keys to search for. Only these requests derive from packets.
"""

import signal
import socket
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from capture.constants import TCP, UDP
from capture.framing import MessageDecoder, encode_message
from capture.live.flow_key import FlowKey
from capture.live.socket_owners.process_info import PSUTIL_ERRORS, describe_process
from capture.process import Process

MAX_CANDIDATE_COUNT = 4
"""How many new processes, and how many recent owners, are checked before all sockets are listed."""


class SocketEntry(NamedTuple):
    flow_key: FlowKey
    pid: int | None

    @property
    def remote_ip(self) -> str:
        return self.flow_key[3]

    def is_on_local_port(self, flow_key: FlowKey) -> bool:
        """Return whether this socket has the protocol and the local port of `flow_key`."""
        protocol, _, local_port, _, _ = flow_key
        return self.flow_key[0] == protocol and self.flow_key[2] == local_port


class SocketScanner:
    def __init__(self) -> None:
        self._known_pids = set(psutil.pids())
        self._recent_owner_pids: list[int] = []

    def find_sockets(self, flow_key: FlowKey) -> list[SocketEntry]:
        """Return the sockets on the local port of `flow_key`, and all other sockets of their owners.

        Listing all sockets is slow and the socket may close soon, so likely owners are checked first.
        """
        pids = set(psutil.pids())
        new_pids = sorted(pids - self._known_pids, reverse=True)
        self._known_pids = pids
        for pid in [*new_pids[:MAX_CANDIDATE_COUNT], *self._recent_owner_pids]:
            entries = _list_process_sockets(pid)
            if any(entry.flow_key == flow_key for entry in entries):
                break
        else:
            entries = _list_system_sockets()
        owner_pids = [entry.pid for entry in entries if entry.pid and entry.is_on_local_port(flow_key)]
        self._recent_owner_pids = list(dict.fromkeys([*owner_pids, *self._recent_owner_pids]))[:MAX_CANDIDATE_COUNT]
        return [entry for entry in entries if entry.is_on_local_port(flow_key) or entry.pid in owner_pids]

    def list_all_sockets(self, cgroup: str | None) -> list[SocketEntry]:
        """Return the sockets of this network namespace, and those of the containers in `cgroup` (None means all)."""
        return [*_list_system_sockets(), *(_iter_container_sockets(cgroup) if sys.platform == "linux" else ())]


def list_unconnected_sockets() -> list[tuple[FlowKey, Process]]:
    """Return the listening and unconnected sockets that the current user may see, with their owners."""
    return [(entry.flow_key, describe_process(entry.pid)) for entry in _list_system_sockets() if not entry.remote_ip]


def _list_system_sockets() -> list[SocketEntry]:
    try:
        return [SocketEntry(_build_flow_key(row), row.pid) for row in psutil.net_connections() if _is_open(row)]
    except PSUTIL_ERRORS:  # on macOS, one process of another user makes the whole call fail
        return [entry for pid in psutil.pids() for entry in _list_process_sockets(pid)]


def _list_process_sockets(pid: int) -> list[SocketEntry]:
    try:
        rows = psutil.Process(pid).net_connections()
    except PSUTIL_ERRORS:
        return []
    return [SocketEntry(_build_flow_key(row), pid) for row in rows if _is_open(row)]


def _iter_container_sockets(cgroup: str | None) -> Iterator[SocketEntry]:
    """Yield the connected sockets of other network namespaces, except those on their loopback interfaces."""
    pids_by_namespace = defaultdict(list)
    for pid in _iter_cgroup_pids(cgroup) if cgroup else psutil.pids():
        with suppress(OSError):
            pids_by_namespace[Path(f"/proc/{pid}/ns/net").readlink()].append(pid)
    pids_by_namespace.pop(Path("/proc/self/ns/net").readlink(), None)
    for pids in pids_by_namespace.values():
        for entry in _list_namespace_sockets(pids):
            if entry.remote_ip and not entry.remote_ip.startswith(("127.", "::1")):
                yield entry


def _iter_cgroup_pids(cgroup: str) -> Iterator[int]:
    for member_list in Path(cgroup).rglob("cgroup.procs"):
        yield from map(int, member_list.read_text().split())


def _list_namespace_sockets(pids: list[int]) -> list[SocketEntry]:
    """List the sockets of `pids`, which share a network namespace.

    psutil reads only the socket tables in /proc/net, so it is given a substitute /proc that links to theirs.
    """
    with tempfile.TemporaryDirectory() as procfs_path:
        Path(procfs_path, "net").symlink_to(f"/proc/{pids[0]}/net")
        for pid in set(pids):
            Path(procfs_path, str(pid)).symlink_to(f"/proc/{pid}")
        psutil.PROCFS_PATH = procfs_path
        try:
            return _list_system_sockets()
        except OSError:
            return []
        finally:
            psutil.PROCFS_PATH = "/proc"


def _is_open(row: Any) -> bool:
    return bool(row.laddr) and row.status not in (psutil.CONN_TIME_WAIT, psutil.CONN_CLOSE)


def _build_flow_key(row: Any) -> FlowKey:
    remote_ip, remote_port = row.raddr or ("", 0)
    protocol = TCP if row.type == socket.SOCK_STREAM else UDP
    return protocol, _normalize_ip(row.laddr.ip), row.laddr.port, _normalize_ip(remote_ip), remote_port


def _normalize_ip(ip: str) -> str:
    """Return `ip` as it appears in packets: without a scope id, and not mapped into IPv6 by a dual-stack socket."""
    return (ip.removeprefix("::ffff:") if "." in ip else ip).partition("%")[0]


def _send_response(entries: list[SocketEntry]) -> None:
    flow_keys_by_pid = defaultdict(list)
    for flow_key, pid in entries:
        flow_keys_by_pid[pid].append(flow_key)
    response = [(describe_process(pid), flow_keys) for pid, flow_keys in flow_keys_by_pid.items()]
    sys.stdout.buffer.write(encode_message(response))
    sys.stdout.buffer.flush()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests = sys.stdin.buffer
    if uid := MessageDecoder[int](int | None).read(requests):
        from capture.live.privileges import drop_privileges  # Linux only

        drop_privileges(uid)
    scanner = SocketScanner()
    if cgroup_request := MessageDecoder[tuple[str | None]](tuple[str | None]).read(requests):
        _send_response(scanner.list_all_sockets(*cgroup_request))
    decoder = MessageDecoder[tuple[FlowKey]](tuple[FlowKey])
    while flow_request := decoder.read(requests):
        _send_response(scanner.find_sockets(*flow_request))


if __name__ == "__main__":
    main()
