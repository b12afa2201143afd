"""Run `scanner` as a child process, and send it requests."""

import subprocess

from capture.framing import MessageDecoder, encode_message
from capture.live.flow_key import FlowKey
from capture.live.launch import build_python_command
from capture.live.socket_owners.socket_table import SocketTable
from capture.process import Process

SocketsByProcess = list[tuple[Process, list[FlowKey]]]


class ScannerClient:
    def __init__(self, uid: int | None = None) -> None:
        """The scanner runs as `uid`. With None or 0, it keeps this process's current privileges."""
        command = build_python_command("capture.live.socket_owners.scanner")
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._decoder = MessageDecoder[SocketsByProcess](SocketsByProcess)
        self._send_message(uid)

    def request_sockets(self, query: FlowKey | str | None) -> SocketTable:
        """The first `query` is a cgroup or None, and returns all sockets. Each later one is a flow to search for."""
        assert self._process.stdout
        self._send_message((query,))
        response = self._decoder.read(self._process.stdout) or []
        return SocketTable((flow_key, process) for process, flow_keys in response for flow_key in flow_keys)

    def close(self) -> None:
        self._process.communicate()

    def _send_message(self, message: object) -> None:
        assert self._process.stdin
        self._process.stdin.write(encode_message(message))
        self._process.stdin.flush()
