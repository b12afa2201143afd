"""Prevent a confined command from leaving its cgroup. It applies these restrictions to itself, before `exec`.

A process may move to another cgroup if it can write `cgroup.procs` of their common ancestor. Root can, and so can a
user to whom systemd has delegated an ancestor, as on a desktop. Landlock then denies opening any cgroup file for
writing, and seccomp denies clone3(2), which can create a child in another cgroup without opening one.
"""

import ctypes
import errno
import os
import stat
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from capture.live.cgroups import list_cgroup_mounts
from capture.live.privileges import PR_SET_NO_NEW_PRIVS

# These numbers are the same on x86, ARM, RISC-V, PowerPC and s390.
SYS_CLONE3 = 435
SYS_LANDLOCK_CREATE_RULESET = 444
SYS_LANDLOCK_ADD_RULE = 445
SYS_LANDLOCK_RESTRICT_SELF = 446
X32_SYSCALL_BIT = 0x40000000

LANDLOCK_RULE_PATH_BENEATH = 1
LANDLOCK_ACCESS_FS_WRITE_FILE = 1 << 1
LANDLOCK_ACCESS_FS_REFER = 1 << 13
"""Moving a file between directories, which a ruleset denies unless it grants it. It needs Linux 5.19."""

PR_SET_SECCOMP = 22
SECCOMP_MODE_FILTER = 2
SECCOMP_RET_ERRNO = 0x00050000
SECCOMP_RET_ALLOW = 0x7FFF0000
BPF_LOAD_WORD = 0x20
BPF_AND = 0x54
BPF_JUMP_IF_EQUAL = 0x15
BPF_RETURN = 0x06

_DIRECTORY_ACCESS = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REFER
_RULESET_ATTRIBUTES = struct.Struct("=Q")  # the handled access rights
_PATH_RULE = struct.Struct("=Qi")  # the allowed access rights, a descriptor of the path
_INSTRUCTION = struct.Struct("HBBI")  # opcode, skip if true, skip if false, operand
_FILTER_PROGRAM = struct.Struct("HP")
_DENY_CLONE3 = (
    (BPF_LOAD_WORD, 0, 0, 0),  # the system call's number
    (BPF_AND, 0, 0, X32_SYSCALL_BIT - 1),
    (BPF_JUMP_IF_EQUAL, 0, 1, SYS_CLONE3),
    (BPF_RETURN, 0, 0, SECCOMP_RET_ERRNO | errno.ENOSYS),  # the C library then uses clone(2)
    (BPF_RETURN, 0, 0, SECCOMP_RET_ALLOW),
)


def restrict_current_process(cgroup: Path) -> None:
    """Keep this process and its descendants in `cgroup`. Raise `OSError` if that needs Landlock, and it is absent."""
    _call_libc("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)  # sudo would otherwise be a way out
    if not can_leave_cgroup(cgroup):
        return
    try:
        _deny_writing([Path(mount_point) for mount_point in list_cgroup_mounts()])
    except OSError as error:
        if os.geteuid() == 0:  # root has other ways out, with or without Landlock
            return
        reason = f"keeping the command in its cgroup needs Landlock of Linux 5.19 or later ({error.strerror})"
        raise OSError(error.errno, reason) from error
    bytecode = ctypes.create_string_buffer(b"".join(_INSTRUCTION.pack(*instruction) for instruction in _DENY_CLONE3))
    program = _FILTER_PROGRAM.pack(len(_DENY_CLONE3), ctypes.addressof(bytecode))
    _call_libc("prctl", PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program, 0, 0)


def can_leave_cgroup(cgroup: Path) -> bool:
    """Return whether this process can write `cgroup.procs` of an ancestor of `cgroup`, or can make it writable."""
    files = [path for ancestor in cgroup.parents if (path := ancestor / "cgroup.procs").exists()]
    return any(os.access(path, os.W_OK) or path.stat().st_uid == os.geteuid() for path in files)


def iter_other_paths(directory: Path, excluded_paths: list[Path]) -> Iterator[Path]:
    """Yield the fewest paths that cover everything in `directory` except `excluded_paths` and their ancestors."""
    for path in directory.iterdir():
        if not any(excluded_path.is_relative_to(path) for excluded_path in excluded_paths):
            yield path
        elif path not in excluded_paths:
            yield from iter_other_paths(path, excluded_paths)


def _deny_writing(directories: list[Path]) -> None:
    """A Landlock rule can only grant access, so every path beside those that lead to `directories` gets one."""
    attributes = _RULESET_ATTRIBUTES.pack(_DIRECTORY_ACCESS)
    ruleset_fd = _call_libc("syscall", SYS_LANDLOCK_CREATE_RULESET, attributes, len(attributes), 0)
    for path in iter_other_paths(Path("/"), directories):
        with suppress(OSError):  # a path without a rule stays read-only
            path_fd = os.open(path, os.O_PATH | os.O_NOFOLLOW)  # `exec` closes it
            access = _DIRECTORY_ACCESS if stat.S_ISDIR(os.fstat(path_fd).st_mode) else LANDLOCK_ACCESS_FS_WRITE_FILE
            rule = _PATH_RULE.pack(access, path_fd)
            _call_libc("syscall", SYS_LANDLOCK_ADD_RULE, ruleset_fd, LANDLOCK_RULE_PATH_BENEATH, rule, 0)
    _call_libc("syscall", SYS_LANDLOCK_RESTRICT_SELF, ruleset_fd, 0)


def _call_libc(function_name: str, *arguments: int | bytes) -> int:
    """Call a variadic function, which takes each integer as a `long`. Raise `OSError` if its result is negative."""
    function = getattr(ctypes.CDLL(None, use_errno=True), function_name)
    result: int = function(*(ctypes.c_long(value) if isinstance(value, int) else value for value in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
