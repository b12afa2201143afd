"""Inspect and drop process privileges on Linux. See capabilities(7) and prctl(2)."""

import ctypes
import os
import pwd
import socket
import stat
import struct
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

NOBODY = 65534
STDIN = 0
STDERR = 2
MAX_DESCRIPTOR = 1 << 16
RAISED_PRIORITY_NICE = -10

CAP_DAC_OVERRIDE = 1
CAP_NET_ADMIN = 12
CAP_NET_RAW = 13
CAP_BPF = 39
MAX_CAPABILITY_COUNT = 64
LINUX_CAPABILITY_VERSION_3 = 0x20080522

PR_SET_DUMPABLE = 4
PR_SET_KEEPCAPS = 8
PR_CAPBSET_DROP = 24
PR_SET_NO_NEW_PRIVS = 38

_PEER_CREDENTIALS = struct.Struct("iII")  # pid, uid, gid
_CAPABILITY_HEADER = struct.Struct("Ii")  # version, pid
_CAPABILITY_SETS = struct.Struct("6I")  # effective, permitted and inheritable: the low words, then the high words


def can_capture() -> bool:
    """Return whether this process has CAP_NET_RAW."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return bool(int(status["CapEff"], 16) >> CAP_NET_RAW & 1)


class PeerCredentials(NamedTuple):
    pid: int
    uid: int
    gid: int


def get_client_uid() -> int | None:
    """Return the uid in `get_client_credentials`, or None if there are none."""
    credentials = get_client_credentials()
    return credentials.uid if credentials else None


def get_client_credentials() -> PeerCredentials | None:
    """Return the credentials of the peer of the service's socket, which is standard input.

    Return None if standard input is a pipe: that client started this process, so it is entitled to root.
    """
    if not stat.S_ISSOCK(os.fstat(STDIN).st_mode):
        return None
    with socket.socket(fileno=os.dup(STDIN)) as client_socket:
        credentials = client_socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER_CREDENTIALS.size)
    return PeerCredentials._make(_PEER_CREDENTIALS.unpack(credentials))


def raise_priority() -> None:
    """Raise this process's scheduling priority, if that is permitted."""
    with suppress(OSError):
        os.nice(RAISED_PRIORITY_NICE)


def close_descriptors_except(*descriptors: int) -> None:
    """Standard input, output and error stay open too."""
    for low, high in pairwise([STDERR, *sorted(descriptors), MAX_DESCRIPTOR]):
        os.closerange(low + 1, high)


def drop_privileges(uid: int = NOBODY, kept_capabilities: tuple[int, ...] = ()) -> None:
    """Irreversibly drop all but `kept_capabilities`, and switch from root to `uid`. Open descriptors stay usable."""
    libc = ctypes.CDLL(None, use_errno=True)
    libc.prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
    for capability in range(MAX_CAPABILITY_COUNT):
        # This fails without CAP_SETPCAP. PR_SET_NO_NEW_PRIVS below then prevents regaining the capability.
        libc.prctl(PR_CAPBSET_DROP, capability, 0, 0, 0)
    if os.geteuid() == 0:
        gid = NOBODY if uid == NOBODY else pwd.getpwuid(uid).pw_gid
        libc.prctl(PR_SET_KEEPCAPS, bool(kept_capabilities), 0, 0, 0)
        os.setgroups([])
        os.setresgid(gid, gid, gid)
        os.setresuid(uid, uid, uid)
    header = ctypes.create_string_buffer(_CAPABILITY_HEADER.pack(LINUX_CAPABILITY_VERSION_3, 0))
    high_word, low_word = divmod(sum(1 << capability for capability in kept_capabilities), 1 << 32)
    if (
        libc.capset(header, _CAPABILITY_SETS.pack(low_word, low_word, 0, high_word, high_word, 0))
        or libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        or libc.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    ):
        raise OSError(ctypes.get_errno(), "cannot drop privileges")
