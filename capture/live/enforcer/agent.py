"""The privileged half of the enforcer. It executes fixed-size commands from the gate, and reads no packet."""

import select
import socket
import struct
import time
from enum import IntEnum
from itertools import batched

from capture.live.bpf.libbpf import BpfObject
from capture.live.enforcer import kernel_abi
from capture.live.enforcer.netfilter import PacketQueue
from capture.live.enforcer.socket_diag import abort_tcp_socket

LEASE_SECONDS = 1.5
"""How long the kernel enforces rules after the monitor's last response."""
MAX_BATCH_SIZE = 1024

_COMMAND = struct.Struct("=B3xI48s24s")  # opcode, operand (a packet id or a generation), map key, map value
_GENERATION = struct.Struct("=I")


class Opcode(IntEnum):
    KEEP_ALIVE = 0
    RENEW_LEASE = 1
    SET_PROCESS_VERDICT = 2
    SET_FLOW_VERDICT = 3
    RETRY_PACKET = 4
    DROP_PACKET = 5
    ABORT_SOCKET = 6


class Agent:
    def __init__(self, bpf_object: BpfObject, uid: int | None, network_namespace: int) -> None:
        """Regardless of the gate's commands, the kernel blocks only the processes of `uid`. None means all users."""
        self._bpf_object = bpf_object
        self._uid = uid
        self._network_namespace = network_namespace
        self._settings_map = bpf_object.get_map_fd("settings")
        self._verdict_maps = {
            Opcode.SET_PROCESS_VERDICT: bpf_object.get_map_fd("process_verdicts"),
            Opcode.SET_FLOW_VERDICT: bpf_object.get_map_fd("flow_verdicts"),
        }
        self._write_settings(lease_deadline=0, generation=0)

    def serve_gate(self, gate: socket.socket, queue: PacketQueue) -> None:
        """Return when the gate has exited, or has sent nothing for `LEASE_SECONDS`."""
        while select.select([gate], [], [], LEASE_SECONDS)[0]:
            if not (commands := gate.recv(MAX_BATCH_SIZE * _COMMAND.size)):
                return
            for opcode, operand, key, value in _COMMAND.iter_unpack(commands):
                if opcode in self._verdict_maps:  # the kernel reads only as many bytes as the map's types have
                    self._bpf_object.update_map(self._verdict_maps[opcode], key, value)
                elif opcode == Opcode.RETRY_PACKET:
                    queue.retry_packet(operand)
                elif opcode == Opcode.DROP_PACKET:
                    queue.drop_packet(operand)
                elif opcode == Opcode.ABORT_SOCKET:
                    cookie, packed_key = kernel_abi.VERDICT_KEY.unpack(key)
                    abort_tcp_socket(packed_key, cookie, self._uid)
                elif opcode == Opcode.RENEW_LEASE:
                    self._write_settings(time.monotonic_ns() + int(LEASE_SECONDS * 1e9), operand)
                    gate.send(_GENERATION.pack(operand))

    def _write_settings(self, lease_deadline: int, generation: int) -> None:
        uid = kernel_abi.ANY_UID if self._uid is None else self._uid
        settings = kernel_abi.SETTINGS.pack(lease_deadline, generation, uid, self._network_namespace)
        self._bpf_object.update_map(self._settings_map, kernel_abi.SETTINGS_KEY, settings)


class AgentClient:
    """The gate's end of the socket. Commands are buffered until `flush`, and are executed in order."""

    def __init__(self, agent: socket.socket) -> None:
        self._agent = agent
        self._commands: list[bytes] = []

    def fileno(self) -> int:
        return self._agent.fileno()

    def add_command(self, opcode: Opcode, operand: int = 0, key: bytes = b"", value: bytes = b"") -> None:
        self._commands.append(_COMMAND.pack(opcode, operand, key, value))

    def flush(self) -> None:
        for batch in batched(self._commands, MAX_BATCH_SIZE, strict=False):
            self._agent.send(b"".join(batch))
        self._commands = []

    def read_leased_generation(self) -> int:
        """Return the generation that a `RENEW_LEASE` has put in force. Raise `EOFError` if the agent exited."""
        if not (reply := self._agent.recv(_GENERATION.size)):
            raise EOFError
        return int(_GENERATION.unpack(reply)[0])
