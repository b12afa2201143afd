"""Parse and write the annotations with which capture files name a packet's process."""

import json
import re
import struct
from functools import lru_cache

from capture.constants import PKTAP_FLAG_V2
from capture.process import Ancestor, Process, decode_c_string, decode_text

OwnerPair = tuple[Process | None, Process | None]
"""The processes that sent and received a packet. NetAppMine's own recordings state them in a packet comment."""

OWNER_PAIR_PREFIX = b"NetAppMine: "
MAX_COMMENT_SIZE = 16_384
"""Size to which a ptcpdump-style comment is truncated, when it is written or parsed."""
MAX_OPTION_SIZE = 0xFFFF
"""The limit that pcapng's 16-bit length field sets on any comment."""
PKTAP_NAME_SIZE = 17

_ETL2PCAPNG_PID = re.compile(r"PID=(\d{1,10})\b")
_QUOTED_OR_WORD = re.compile(r'"([^"]*)"|(\S+)')


def select_user_process(*candidates: Process | None) -> Process | None:
    """Return the first candidate with a positive PID. Apple's systems give PID 0 to what the kernel sends."""
    for process in candidates:
        if process is not None and (process.pid or 0) > 0:
            return process
    return None


def parse_pktap_process(header: bytes) -> Process | None:
    """Return the process in Apple's PKTAP header, or its effective process if the first is the kernel."""
    header = header.ljust(108, b"\0")
    if struct.unpack_from("<I", header, 36)[0] & PKTAP_FLAG_V2:
        pids = struct.unpack_from("<ii", header, 28)
        name_offsets = (header[4], header[5])
    else:
        pids = struct.unpack_from("<i28xi", header, 52)
        name_offsets = (56, 88)
    names = [decode_c_string(header[offset : offset + PKTAP_NAME_SIZE]) if offset else "" for offset in name_offsets]
    return select_user_process(*(Process(pid, name=name) for pid, name in zip(pids, names, strict=True)))


def parse_pcapdroid_process(trailer: bytes) -> Process | None:
    """Parse PCAPdroid's frame trailer: a magic number, a user ID, 20 bytes of the application's name, and a CRC."""
    uid, raw_name = struct.unpack_from("!i20s", trailer, 4)
    name = decode_c_string(raw_name)
    return Process(name=name, uid=uid) if uid >= 0 and name else None


def encode_process_comment(process: Process) -> bytes:
    """Return a packet comment in ptcpdump's format, which `parse_process_comments` reads."""
    fields = {
        "PID": process.pid,
        "Cmd": process.path,
        "Args": " ".join(process.args),
        "UserId": process.uid,
        "ParentPID": process.parent_pid,
        "ParentCmd": process.parent_path,
        "ParentArgs": " ".join(process.ancestors[0].args) if process.ancestors else None,
    }
    lines = [f"{key}: {value}".replace("\n", " ") for key, value in fields.items() if value is not None]
    truncated = "\n".join(lines).encode()[:MAX_COMMENT_SIZE]
    return truncated.decode(errors="ignore").encode()  # Drops an incomplete UTF-8 sequence at the end.


def encode_owner_pair(owners: OwnerPair) -> bytes:
    """Return a packet comment with `owners` as JSON. The unbounded fields are omitted if it would not fit pcapng."""
    comment = OWNER_PAIR_PREFIX + json.dumps(owners, ensure_ascii=False).encode()
    if len(comment) > MAX_OPTION_SIZE:
        return encode_owner_pair((_clear_unbounded_fields(owners[0]), _clear_unbounded_fields(owners[1])))
    return comment


def _clear_unbounded_fields(process: Process | None) -> Process | None:
    return process and process._replace(args=(), environment=(), ancestors=())


def parse_owner_pair(comment: bytes) -> OwnerPair:
    """Parse a comment from `encode_owner_pair`. Return (None, None) if it is malformed."""
    import msgspec  # Deferred: it takes 25 ms, which would delay the start of every replay's worker process.

    try:
        sender, receiver = msgspec.json.decode(comment.removeprefix(OWNER_PAIR_PREFIX), type=OwnerPair)
    except ValueError, RecursionError:
        return None, None
    return _reject_invalid_ids(sender), _reject_invalid_ids(receiver)


def _reject_invalid_ids(process: Process | None) -> Process | None:
    """Return `process`, or None if a process ID or its user ID is not an unsigned 32-bit integer."""
    ids = (process.pid, process.uid, process.parent_pid) if process else ()
    return process if all(0 <= (value or 0) < 1 << 32 for value in ids) else None


def parse_process_comments(comments: bytes) -> Process | None:
    """Parse a packet's comments, joined by newlines: ptcpdump's `Key: value` lines, or etl2pcapng's `PID=123`."""
    return _parse_comment_lines(comments[:MAX_COMMENT_SIZE]) if b"PID" in comments else None


@lru_cache(maxsize=256)
def _parse_comment_lines(comments: bytes) -> Process | None:
    lines = decode_text(comments).split("\n")
    fields: dict[str, str] = {}
    for line in lines:
        key, _, value = line.rstrip("\r\0").partition(": ")
        fields.setdefault(key, value)  # A repeated key may be part of a multi-line argument.
    if "PID" not in fields:
        match = _ETL2PCAPNG_PID.match(lines[0])
        return Process(int(match[1])) if match else None
    path = fields.get("Cmd", "")
    parent_path = fields.get("ParentCmd", "")
    parent_pid = _parse_id(fields.get("ParentPID", ""))
    parent_args = _split_arguments(fields.get("ParentArgs", ""), parent_path)
    return Process(
        pid=_parse_id(fields["PID"]),
        path=path,
        args=_split_arguments(fields.get("Args", ""), path),
        uid=_parse_id(fields.get("UserId", "")),
        parent_pid=parent_pid,
        parent_path=parent_path,
        container=fields.get("ContainerName") or fields.get("ContainerId", "")[:12],
        ancestors=(Ancestor(parent_pid or 0, parent_path, args=parent_args),) if parent_path else (),
    )


def _parse_id(value: str) -> int | None:
    return int(value) if value.isdecimal() and len(value) <= 10 else None


def _split_arguments(command_line: str, path: str) -> tuple[str, ...]:
    """Split arguments that were joined with spaces. A leading `path` and double-quoted strings stay whole."""
    executable = (path,) if path and f"{command_line} ".startswith(f"{path} ") else ()
    remainder = command_line.removeprefix(path) if executable else command_line
    return (*executable, *(quoted or word for quoted, word in _QUOTED_OR_WORD.findall(remainder)))
