"""A Linux packet socket on all present and future interfaces, with a filter and a receive ring. See packet(7)."""

import ctypes
import mmap
import socket
import struct
import subprocess
from typing import NamedTuple

from capture.errors import CaptureError
from capture.live.launch import build_python_command

RING_SIZE = 4 << 20
HANDSHAKE_SNAP_LENGTH = 4096
"""Bytes captured of a packet that may contain a host name."""
HEADER_SNAP_LENGTH = 160
"""Bytes captured of a web server's packets, which are most of the traffic and contain no host name that we read."""

# linux/if_packet.h, linux/if_ether.h and linux/if_arp.h
SOL_PACKET = 263
SO_ATTACH_FILTER = 26
PACKET_RX_RING = 5
PACKET_STATISTICS = 6
PACKET_VERSION = 10
PACKET_OUTGOING = 4
TPACKET_V3 = 2
ETH_P_ALL = 0x0003
ETH_P_IP = 0x0800
ETH_P_IPV6 = 0x86DD
ARPHRD_LOOPBACK = 772

# Classic BPF, from linux/filter.h. A is the accumulator, X the index register, and k the operand.
LOAD_WORD = 0x20  # A = the 32 bits at k
LOAD_HALF_INDEXED = 0x48  # A = the 16 bits at X + k
LOAD_X_CONSTANT = 0x01  # X = k
LOAD_X_IPV4_HEADER_SIZE = 0xB1  # X = the size of the IPv4 header at k
JUMP_IF_EQUAL = 0x15  # compare A with k
RETURN = 0x06  # capture k bytes of the packet
SKF_AD_PROTOCOL = -0x1000
SKF_AD_PKTTYPE = SKF_AD_PROTOCOL + 4
SKF_AD_HATYPE = SKF_AD_PROTOCOL + 28
SKF_NET_OFF = -0x100000

IPV6_HEADER_SIZE = 40
HTTP_PORT = 80
HTTPS_PORT = 443
ALL_INTERFACES = 0

_INSTRUCTION = struct.Struct("HBBi")  # struct sock_filter
_FILTER_PROGRAM = struct.Struct("HP")  # struct sock_fprog
_RING_REQUEST = struct.Struct("5I8x")  # struct tpacket_req3: block size and count, frame size and count, timeout
_LINK_ADDRESS = struct.Struct("HHi12x")  # struct sockaddr_ll: family, EtherType, interface index
_STATISTICS = struct.Struct("3I")  # struct tpacket_stats_v3: packets, drops, queue freezes


class Instruction(NamedTuple):
    opcode: int
    operand: int
    skip_if_true: int = 0
    skip_if_false: int = 0


DISCARD_PACKET = Instruction(RETURN, 0)
CAPTURE_FILTER = (
    # Loopback shows each packet as it leaves and again as it arrives. Discard the first copy.
    Instruction(LOAD_WORD, SKF_AD_HATYPE),
    Instruction(JUMP_IF_EQUAL, ARPHRD_LOOPBACK, skip_if_false=2),
    Instruction(LOAD_WORD, SKF_AD_PKTTYPE),
    Instruction(JUMP_IF_EQUAL, PACKET_OUTGOING, skip_if_true=10),
    # Set X to the size of the IP header, and discard other protocols than IP.
    Instruction(LOAD_WORD, SKF_AD_PROTOCOL),
    Instruction(LOAD_X_CONSTANT, IPV6_HEADER_SIZE),
    Instruction(JUMP_IF_EQUAL, ETH_P_IPV6, skip_if_true=2),
    Instruction(JUMP_IF_EQUAL, ETH_P_IP, skip_if_false=6),
    Instruction(LOAD_X_IPV4_HEADER_SIZE, SKF_NET_OFF),
    # Choose the snap length by the source port.
    Instruction(LOAD_HALF_INDEXED, SKF_NET_OFF),
    Instruction(JUMP_IF_EQUAL, HTTPS_PORT, skip_if_true=2),
    Instruction(JUMP_IF_EQUAL, HTTP_PORT, skip_if_true=1),
    Instruction(RETURN, HANDSHAKE_SNAP_LENGTH),
    Instruction(RETURN, HEADER_SNAP_LENGTH),
    DISCARD_PACKET,
)


class PacketSocket:
    def __init__(self, block_size: int, block_timeout_ms: int) -> None:
        """The kernel delivers a block of the ring when it is full, or `block_timeout_ms` after it was opened."""
        self.socket = _open_packet_socket()
        self.set_paused(False)
        block_count = RING_SIZE // block_size
        ring_request = _RING_REQUEST.pack(block_size, block_count, block_size, block_count, block_timeout_ms)
        self.socket.setsockopt(SOL_PACKET, PACKET_VERSION, TPACKET_V3)
        self.socket.setsockopt(SOL_PACKET, PACKET_RX_RING, ring_request)
        self.ring = mmap.mmap(self.socket.fileno(), RING_SIZE)
        # `socket.bind` takes an interface name, and so cannot bind to all interfaces.
        address = _LINK_ADDRESS.pack(socket.AF_PACKET, socket.htons(ETH_P_ALL), ALL_INTERFACES)
        if ctypes.CDLL(None, use_errno=True).bind(self.socket.fileno(), address, len(address)):
            raise OSError(ctypes.get_errno(), "cannot bind the packet socket")

    def set_paused(self, is_paused: bool) -> None:
        """While paused, the kernel discards every packet before it reaches the ring."""
        instructions = (DISCARD_PACKET,) if is_paused else CAPTURE_FILTER
        bytecode = ctypes.create_string_buffer(b"".join(map(_encode_instruction, instructions)))
        program = _FILTER_PROGRAM.pack(len(instructions), ctypes.addressof(bytecode))
        self.socket.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)

    def read_drop_count(self) -> int:
        """Return the kernel's count of dropped packets, which this call resets."""
        _, drop_count, _ = _STATISTICS.unpack(self.socket.getsockopt(SOL_PACKET, PACKET_STATISTICS, _STATISTICS.size))
        return int(drop_count)


def _encode_instruction(instruction: Instruction) -> bytes:
    opcode, operand, skip_if_true, skip_if_false = instruction
    return _INSTRUCTION.pack(opcode, skip_if_true, skip_if_false, operand)


def _open_packet_socket() -> socket.socket:
    parent_socket, child_socket = socket.socketpair()
    with parent_socket, child_socket:
        command = build_python_command("capture.live.sources.socket_opener")
        result = subprocess.run(command, stdin=child_socket.fileno(), capture_output=True, text=True)
        if result.returncode:
            last_error_line = result.stderr.strip().rpartition("\n")[2]
            raise CaptureError(f"cannot open a packet socket: {last_error_line}")
        _, descriptors, _, _ = socket.recv_fds(parent_socket, 1, 1)
        return socket.socket(fileno=descriptors[0])
