"""The privileged half of a run's helper. It executes fixed-size commands from the gate, and reads no packet."""

import socket
import struct
from enum import IntEnum

from capture.live.bpf.libbpf import BpfObject
from capture.live.enforcer.kernel_abi import VERDICT_KEY, Action
from capture.live.enforcer.netfilter import PacketQueue
from capture.live.enforcer.socket_diag import abort_tcp_socket
from capture.live.run.kernel_abi import REJECT_MARK, TRAFFIC, VERDICT, FlowTraffic

FINISH_MESSAGE = b"."
"""The agent sends this when the run's cgroup is empty."""

_COMMAND = struct.Struct("=II48s")  # opcode, operand (a packet id or an action), map key


class Opcode(IntEnum):
    SET_VERDICT = 0
    ACCEPT_PACKET = 1
    RETRY_PACKET = 2
    DROP_PACKET = 3
    ABORT_SOCKET = 4
    READ_TRAFFIC = 5
    DELETE_FLOW = 6
    REJECT_PACKET = 7


class RunAgent:
    def __init__(self, bpf_object: BpfObject, queue: PacketQueue, gate: socket.socket, uid: int | None) -> None:
        """Only the sockets of `uid` can be aborted. None means those of all users."""
        self._bpf_object = bpf_object
        self._queue = queue
        self._gate = gate
        self._uid = uid
        self._verdict_map = bpf_object.get_map_fd("verdicts")
        self._traffic_map = bpf_object.get_map_fd("traffic")

    def execute_command(self) -> None:
        """Wait for one command. Raise `EOFError` if the gate has exited, or has sent a message of another size."""
        if len(command := self._gate.recv(_COMMAND.size)) != _COMMAND.size:
            raise EOFError
        opcode, operand, key = _COMMAND.unpack(command)
        match opcode:
            case Opcode.SET_VERDICT:
                self._bpf_object.update_map(self._verdict_map, key, VERDICT.pack(operand))
            case Opcode.ACCEPT_PACKET:
                self._queue.accept_packet(operand)
            case Opcode.RETRY_PACKET:
                self._queue.retry_packet(operand)
            case Opcode.REJECT_PACKET:
                self._queue.retry_packet(operand, REJECT_MARK)
            case Opcode.DROP_PACKET:
                self._queue.drop_packet(operand)
            case Opcode.ABORT_SOCKET:
                cookie, packed_key = VERDICT_KEY.unpack(key)
                abort_tcp_socket(packed_key, cookie, self._uid)
            case Opcode.READ_TRAFFIC:
                self._gate.send(self._bpf_object.read_map(self._traffic_map, key, TRAFFIC.size))
            case Opcode.DELETE_FLOW:
                self._bpf_object.delete_from_map(self._verdict_map, key)
                self._bpf_object.delete_from_map(self._traffic_map, key)


class RunAgentClient:
    """The gate's end of the socket. Commands are executed in order."""

    def __init__(self, agent: socket.socket) -> None:
        self.is_finishing = False
        """Whether the agent has sent `FINISH_MESSAGE`."""
        self._agent = agent

    def fileno(self) -> int:
        return self._agent.fileno()

    def send_command(self, opcode: Opcode, operand: int = 0, key: bytes = b"") -> None:
        self._agent.send(_COMMAND.pack(opcode, operand, key))

    def set_verdict(self, key: bytes, action: Action) -> None:
        self.send_command(Opcode.SET_VERDICT, action, key)

    def read_traffic(self, key: bytes) -> FlowTraffic:
        self.send_command(Opcode.READ_TRAFFIC, key=key)
        while (message := self.receive_message()) == FINISH_MESSAGE:
            pass
        return FlowTraffic._make(TRAFFIC.unpack(message))

    def receive_message(self) -> bytes:
        """Raise `EOFError` if the agent has exited."""
        if not (message := self._agent.recv(TRAFFIC.size)):
            raise EOFError
        self.is_finishing |= message == FINISH_MESSAGE
        return message
