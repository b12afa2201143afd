"""Tell the kernel who owns the sockets that were opened before the enforcer started."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from capture.constants import TCP, UDP
from capture.live.bpf.libbpf import BpfObject
from capture.live.enforcer import kernel_abi
from capture.live.socket_owners.bound_sockets import TCP_LISTEN
from capture.live.socket_owners.process_info import describe_process
from capture.process import Process

_SOCKET_LINK = re.compile(r"socket:\[(\d+)\]")
_SOCKET_TABLES = {"tcp": TCP, "udp": UDP, "raw": 0, "icmp": 0}


def register_inherited_sockets(bpf_object: BpfObject, cgroup: str | None, uid: int | None) -> dict[int, Process]:
    """Write the owners and port bindings of all existing sockets to the kernel's maps. Return the owners by token.

    Call it after attaching `bpf_object`, so that no socket is missed. With `uid`, only its bindings are written.
    """
    port_keys = dict(_iter_ip_sockets())
    processes = {}
    bindings = defaultdict[bytes, list[bytes]](list)
    for pid in _get_pids(cgroup):
        if not (inodes := [inode for inode in _iter_socket_inodes(pid) if inode in port_keys]):
            continue
        process = describe_process(pid)
        if process.uid is None:
            continue
        token = pid << 32  # the low half matches no process, so the next sender replaces this owner
        processes[token] = process
        owner = kernel_abi.OWNER.pack(token, process.uid)
        for inode in inodes:
            bpf_object.update_map(bpf_object.get_map_fd("inherited_owners"), kernel_abi.INODE.pack(inode), owner)
            if (port_key := port_keys.pop(inode, None)) and uid in (None, process.uid):
                bindings[port_key].append(kernel_abi.BINDING.pack(token, inode))
    for port_key, slots in bindings.items():
        value = b"".join(slots).ljust(kernel_abi.MAX_BINDINGS * kernel_abi.BINDING.size, b"\0")
        bpf_object.update_map(bpf_object.get_map_fd("bindings"), port_key, value)
    return processes


def _iter_ip_sockets() -> Iterator[tuple[int, bytes | None]]:
    """Yield each socket's inode, with its port's key if it can receive new flows. See proc_pid_net(5)."""
    for name, protocol in _SOCKET_TABLES.items():
        for table in (name, f"{name}6"):
            with suppress(FileNotFoundError):
                for line in Path("/proc/self/net", table).read_text().splitlines()[1:]:
                    fields = line.split()
                    port = int(fields[1].rpartition(":")[2], 16)
                    is_bound = protocol == UDP or (protocol == TCP and fields[3] == TCP_LISTEN)
                    yield int(fields[9]), kernel_abi.pack_port_key(protocol, port) if is_bound else None


def _get_pids(cgroup: str | None) -> list[int]:
    """Return the highest pid first, so that a shared socket goes to the child that inherited it."""
    if cgroup is None:
        return sorted(psutil.pids(), reverse=True)
    pids: list[int] = []
    for member_list in Path(cgroup).rglob("cgroup.procs"):
        with suppress(OSError):
            pids += map(int, member_list.read_text().split())
    return sorted(pids, reverse=True)


def _iter_socket_inodes(pid: int) -> Iterator[int]:
    with suppress(OSError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                if match := _SOCKET_LINK.fullmatch(str(descriptor.readlink())):
                    yield int(match[1])
