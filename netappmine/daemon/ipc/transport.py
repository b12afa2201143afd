"""Exchange typed MessagePack messages between processes of one user.

The transport is a Unix socket with mode 0600. On Windows it is a named pipe, and both ends authenticate with a key
that is stored in the user's own directory.
"""

import os
import sys
import tempfile
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from typing import Any, Self

import msgspec

from netappmine.model.errors import UserError

MAX_MESSAGE_BYTES = 64 << 20
MAX_SOCKET_PATH_BYTES = 100
"""`sockaddr_un.sun_path` holds 104 bytes on macOS and 108 on Linux."""
AUTH_KEY_BYTES = 32


class Channel[Incoming, Outgoing]:
    """One end of a connection. Received messages are validated against `incoming_type`."""

    def __init__(self, connection: Connection, incoming_type: Any) -> None:
        self._connection = connection
        self._decoder: msgspec.msgpack.Decoder[Incoming] = msgspec.msgpack.Decoder(incoming_type)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def send(self, message: Outgoing) -> bool:
        """Send `message`. Return False if the peer has disconnected."""
        try:
            self._connection.send_bytes(msgspec.msgpack.encode(message))
        except OSError:
            return False
        return True

    def receive(self, timeout_seconds: float | None = None) -> Incoming | None:
        """Return the next message, or None on a disconnection, a timeout or an invalid message."""
        with suppress(OSError, EOFError, ValueError, RecursionError):
            if timeout_seconds is None or self._connection.poll(timeout_seconds):
                return self._decoder.decode(self._connection.recv_bytes(MAX_MESSAGE_BYTES))
        return None


class ChannelServer[Incoming, Outgoing]:
    """Listens at `path`, and calls `serve_client` on a new thread for each connection.

    It replaces any existing socket file, so the caller must ensure that no other server uses `path`.
    """

    def __init__(
        self, path: Path, incoming_type: Any, serve_client: Callable[[Channel[Incoming, Outgoing]], object]
    ) -> None:
        self._path = path
        self._incoming_type = incoming_type
        self._serve_client = serve_client
        self._is_closed = False
        previous_umask = os.umask(0o177)
        try:
            if sys.platform == "win32":
                path.write_bytes(os.urandom(AUTH_KEY_BYTES))  # importing `secrets` would load OpenSSL
            else:
                Path(_resolve_address(path)).unlink(missing_ok=True)
            self._listener = Listener(_resolve_address(path), authkey=_read_auth_key(path), backlog=16)
        except OSError as error:
            raise UserError(f"cannot listen at {path}: {error.strerror}") from error
        finally:
            os.umask(previous_umask)
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def is_reachable(self) -> bool:
        """Return False if the socket file, or the key file on Windows, has been deleted."""
        return (self._path if sys.platform == "win32" else Path(_resolve_address(self._path))).exists()

    def close(self) -> None:
        self._is_closed = True
        with suppress(OSError):
            _open_connection(self._path).close()  # wakes the thread that is blocked in accept()
        with suppress(OSError):
            self._listener.close()

    def _accept_connections(self) -> None:
        while not self._is_closed:
            with suppress(OSError, EOFError, AuthenticationError):
                channel = Channel[Incoming, Outgoing](self._listener.accept(), self._incoming_type)
                threading.Thread(target=self._serve_and_close, args=(channel,), daemon=True).start()

    def _serve_and_close(self, channel: Channel[Incoming, Outgoing]) -> None:
        with channel:
            self._serve_client(channel)


def connect_channel(path: Path, incoming_type: Any) -> Channel[Any, Any] | None:
    """Connect to the server at `path`. Return None if no server is listening."""
    try:
        return Channel(_open_connection(path), incoming_type)
    except OSError, EOFError, AuthenticationError:
        return None


def _open_connection(path: Path) -> Connection:
    return Client(_resolve_address(path), authkey=_read_auth_key(path))


def _read_auth_key(path: Path) -> bytes | None:
    return path.read_bytes() if sys.platform == "win32" else None


def _resolve_address(path: Path) -> str:
    """Return the pipe name or socket path for `path`. An overlong path maps to a private temporary directory."""
    path_checksum = f"{zlib.crc32(os.fsencode(path)):08x}"
    if sys.platform == "win32":
        return rf"\\.\pipe\netappmine-{path_checksum}"
    if len(os.fsencode(path)) <= MAX_SOCKET_PATH_BYTES:
        return str(path)
    directory = Path("/tmp" if sys.platform == "linux" else tempfile.gettempdir(), f"netappmine-{os.getuid()}")
    with suppress(FileExistsError):
        directory.mkdir()
        directory.chmod(0o700)
    stat_result = directory.lstat()
    if stat_result.st_uid != os.getuid() or stat_result.st_mode & 0o077:
        raise PermissionError(0, f"{directory} is accessible to other users")
    return str(directory / path_checksum)
