"""Parse the events of the kernel programs. The layouts are those of `common.h` and `probe.bpf.c`."""

import struct
from collections.abc import Sequence
from itertools import batched
from typing import Any

from capture.hostnames.normalization import format_packed_address
from capture.live.flow_key import FlowKey
from capture.process import (
    DELETED_SUFFIX,
    Ancestor,
    Process,
    decode_c_string,
    decode_text,
    format_file_signature,
    select_packaging_variables,
)

PROCESS_EVENT = 1
SOCKET_EVENT = 2
ANCESTOR_EVENT = 3
HANDOVER_EVENT = 4
LISTEN_EVENT = 5
UNLISTEN_EVENT = 6

MAX_ANCESTORS = 12

EVENT_HEADER = struct.Struct("<IIQ")
"""The event's kind, the cumulative count of lost events, and the process's token."""

_PATH_BUFFER = "I768s"  # struct path_buffer: used size, data
_TEXT_BUFFER = "I4096s"  # struct text_buffer: used size, data
_PROGRAM = struct.Struct(f"<II16s{_PATH_BUFFER * 5}")  # struct program
_PROGRAM_END_OFFSET = EVENT_HEADER.size + _PROGRAM.size
_PROCESS_DETAILS = struct.Struct(f"<III3Q{MAX_ANCESTORS}Q{_TEXT_BUFFER * 2}")  # the rest of struct process_event
_SCRIPT = struct.Struct(f"<{_PATH_BUFFER}")  # the rest of struct ancestor_event
_FLOW = struct.Struct("!16s16sHHBB")  # struct flow, after its token
_LISTENER = struct.Struct("<QQ")  # inode, protocol
_IPV4_MAPPED_PREFIX = bytes(10) + b"\xff\xff"


def parse_process_event(event: bytes) -> tuple[Process, int, list[int]]:
    """Return the process, the inode of its network namespace, and its ancestors' tokens, parent first."""
    details = _PROCESS_DETAILS.unpack_from(event, _PROGRAM_END_OFFSET)
    uid, network_namespace, is_stdin_socket, inode, file_size, change_time, *array_fields = details
    arguments, environment = _trim_buffers(array_fields[MAX_ANCESTORS:])
    # Only AppImage's variables are kept, so there is no need to decode those with another initial.
    entries = (decode_text(entry).partition("=") for entry in environment.split(b"\0") if entry[:1] == b"A")
    program = _parse_program(event)
    process = program.to_process()._replace(
        args=tuple(map(decode_text, arguments.rstrip(b"\0").split(b"\0"))),
        uid=uid,
        environment=select_packaging_variables({name: value for name, _, value in entries}),
        file_signature=format_file_signature(inode, file_size, change_time),
        is_stdin_socket=bool(is_stdin_socket),
    )
    return process, network_namespace, array_fields[:MAX_ANCESTORS]


def parse_ancestor_event(event: bytes) -> Ancestor:
    (script_path,) = _trim_buffers(_SCRIPT.unpack_from(event, _PROGRAM_END_OFFSET))
    return _parse_program(event)._replace(script_path=_decode_path(script_path))


def parse_socket_event(event: bytes) -> FlowKey:
    """Parse a `SOCKET_EVENT` or a `HANDOVER_EVENT`."""
    local_ip, remote_ip, local_port, remote_port, protocol, ip_version = _FLOW.unpack_from(event, EVENT_HEADER.size)
    return protocol, _format_ip(local_ip, ip_version), local_port, _format_ip(remote_ip, ip_version), remote_port


def parse_listener_event(event: bytes) -> tuple[int, int]:
    """Return the socket's inode and IP protocol number, from a `LISTEN_EVENT` or an `UNLISTEN_EVENT`."""
    inode, protocol = _LISTENER.unpack_from(event, EVENT_HEADER.size)
    return inode, protocol


def _parse_program(event: bytes) -> Ancestor:
    pid, link_count, name, *buffer_fields = _PROGRAM.unpack_from(event, EVENT_HEADER.size)
    path, cwd, origin, fuse_source, cgroup = _trim_buffers(buffer_fields)
    return Ancestor(
        pid=pid,
        path=_decode_path(path) + ("" if link_count else DELETED_SUFFIX),
        name=decode_c_string(name),
        cwd=_decode_path(cwd) or "/",
        origin=_decode_path(origin),
        fuse_source=decode_c_string(fuse_source),
        cgroup=_decode_path(cgroup) or "/",
    )


def _trim_buffers(fields: Sequence[Any]) -> list[bytes]:
    """Return the used part of each buffer. `fields` alternates between a used size and the buffer's data."""
    return [data[:used_size] for used_size, data in batched(fields, 2, strict=True)]


def _decode_path(components: bytes) -> str:
    """`components` holds a path's NUL-terminated components, last first."""
    return decode_text(b"/".join(reversed(components.split(b"\0"))))


def _format_ip(packed_ip: bytes, ip_version: int) -> str:
    return format_packed_address(packed_ip[:4] if ip_version == 4 else packed_ip.removeprefix(_IPV4_MAPPED_PREFIX))
