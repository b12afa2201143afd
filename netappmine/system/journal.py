"""Write structured entries to systemd's journal, by its native protocol (systemd.io/JOURNAL_NATIVE_PROTOCOL)."""

import socket
from collections.abc import Iterable
from pathlib import Path

JOURNAL_SOCKET_PATH = Path("/run/systemd/journal/socket")
SEND_TIMEOUT_SECONDS = 5
LENGTH_PREFIX_BYTES = 8


def is_journal_available() -> bool:
    return JOURNAL_SOCKET_PATH.exists()


def write_journal_entry(fields: Iterable[tuple[str, str]]) -> None:
    """Send one entry, in which a field name may repeat. Raise `OSError` if the journal does not accept it."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as journal_socket:
        journal_socket.settimeout(SEND_TIMEOUT_SECONDS)
        journal_socket.connect(str(JOURNAL_SOCKET_PATH))
        journal_socket.send(b"".join(_encode_field(name, value) for name, value in fields))


def _encode_field(name: str, value: str) -> bytes:
    """Every value has a length prefix, so a line feed in it cannot start another field."""
    data = value.encode(errors="backslashreplace")
    return b"%b\n%b%b\n" % (name.encode(), len(data).to_bytes(LENGTH_PREFIX_BYTES, "little"), data)
