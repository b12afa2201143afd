"""Start or connect to the helper, and exchange messages with it.

A *route* is the way in which the helper obtains its privilege: "direct", "service", "sudo" or "pkexec".
"""

import os
import queue
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from capture.framing import MessageDecoder, encode_message
from capture.live.launch import build_python_command
from capture.live.messages import CaptureRequest, EnforceRequest, HelperMessage, Ping, RunRequest

PING_TIMEOUT_SECONDS = 60


def get_service_socket_path(uid: int) -> Path:
    return Path(f"/run/netappmine/{uid}.sock")


def select_route() -> str | None:
    """Return the available route that needs the least user interaction, or None if none is available."""
    if sys.platform != "linux":
        return "direct"
    from capture.live.privileges import can_capture  # Linux only

    if can_capture():
        return "direct"
    if get_service_socket_path(os.getuid()).is_socket():
        return "service"
    if shutil.which("sudo") and sys.stderr.isatty():
        return "sudo"
    if shutil.which("pkexec") and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return "pkexec"
    return None


def check_helper_responds(socket_path: Path) -> str:
    """Ping the helper at `socket_path`, which starts no capture. Return why that failed, or "" on success."""
    responses: queue.SimpleQueue[Ping | None] = queue.SimpleQueue()
    try:
        client = HelperClient(Ping(), socket_path, responses.put, Ping)
    except OSError as error:
        return str(error.strerror)
    try:
        return "" if responses.get(timeout=PING_TIMEOUT_SECONDS) else "it exited without responding"
    except queue.Empty:
        return f"it did not respond within {PING_TIMEOUT_SECONDS} s"
    finally:
        client.close_input()


def get_helper_target(route: str) -> Path | list[str]:
    """Return the socket path on which the helper listens for `route`, or else the command that starts it."""
    if route == "service":
        return get_service_socket_path(os.getuid())
    command = build_python_command("capture.live.helper")
    return command if route == "direct" else [route, *command]


class HelperClient:
    def __init__(
        self,
        request: CaptureRequest | EnforceRequest | RunRequest | Ping,
        target: Path | list[str],
        on_message: Callable[[Any], object],
        message_type: Any = HelperMessage,
        process_group: int | None = None,
    ) -> None:
        """Connect to the socket or run the command in `target`, and send `request`.

        A background thread calls `on_message` with each response of `message_type`, and with None once the
        helper has exited. `process_group` is that of `subprocess.Popen`.
        """
        self._on_message = on_message
        self._message_type = message_type
        self._send_lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._send_eof: Callable[[], object]
        if isinstance(target, Path):
            with socket.socket(socket.AF_UNIX) as helper_socket:
                helper_socket.connect(str(target))
                self._input: IO[bytes] = helper_socket.makefile("wb")
                output: IO[bytes] = helper_socket.makefile("rb")
            self._send_eof = lambda: helper_socket.shutdown(socket.SHUT_WR)
        else:
            self._process = subprocess.Popen(
                target, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=process_group
            )
            assert self._process.stdin and self._process.stdout
            self._input = self._process.stdin
            output = self._process.stdout
            self._send_eof = self._input.close
        self.send(request)
        threading.Thread(target=self._read_messages, args=(output,), daemon=True).start()

    def send(self, message: object) -> None:
        """Write errors are ignored, because the reading thread reports that the helper has exited."""
        with self._send_lock, suppress(OSError, ValueError):
            self._input.write(encode_message(message))
            self._input.flush()

    def close_input(self) -> None:
        """Close the helper's input, which makes it send its final report and exit."""
        with suppress(OSError):
            self._send_eof()

    def _read_messages(self, output: IO[bytes]) -> None:
        decoder = MessageDecoder[object](self._message_type)
        with output, suppress(ValueError, OSError):
            while message := decoder.read(output):
                self._on_message(message)
        with suppress(OSError):
            self._input.close()
        if self._process:
            self._process.wait()
        self._on_message(None)
