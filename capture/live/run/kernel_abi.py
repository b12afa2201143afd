"""The constants and struct layouts of `run.bpf.c`. Actions and flow keys are those of the enforcer."""

import os
import re
import struct
from enum import IntFlag
from typing import NamedTuple

from capture.constants import TCP, UDP
from capture.live.enforcer import kernel_abi

DNS_EVENT = 7
HOLD_EVENT = 8
REJECT_MARK = 0x6E616D72
BPF_CGROUP_UNIX_CONNECT = 49
UNIX_CONNECT_KERNEL_VERSION = (6, 7)
"""The first version that has the attach type `BPF_CGROUP_UNIX_CONNECT`."""

SETTINGS = struct.Struct("=QII")  # cgroup id, network namespace, is confined
VERDICT = struct.Struct("=I")
TRAFFIC = struct.Struct("=5Q")
HOLD_EVENT_LAYOUT = struct.Struct("=8xQ40sQQ")  # cookie, packed flow key, process token, is inbound
DNS_EVENT_LAYOUT = struct.Struct("=8xQ40sI")  # cookie, packed flow key, size of the payload that follows


class TrafficFlags(IntFlag):
    IS_INBOUND = 1
    WAS_ACCEPTED = 2
    """The peer has answered the SYN."""
    HAS_SENT_FIN = 4
    HAS_RECEIVED_FIN = 8
    WAS_RESET = 16


class FlowTraffic(NamedTuple):
    last_packet_ns: int = 0
    """By `time.monotonic_ns`."""
    packet_count: int = 0
    bytes_out: int = 0
    bytes_in: int = 0
    flags: int = 0

    @property
    def is_closed(self) -> bool:
        both_fins = TrafficFlags.HAS_SENT_FIN | TrafficFlags.HAS_RECEIVED_FIN
        return bool(self.flags & TrafficFlags.WAS_RESET) or self.flags & both_fins == both_fins


def get_kernel_version() -> tuple[int, ...]:
    """Return the major and the minor version of the running Linux kernel."""
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


def pack_flow_key(packet: bytes) -> bytes:
    """Return the same bytes that the kernel's `parse_flow` derives from the outbound IP packet `packet`."""
    packed_key = kernel_abi.pack_flow_key(packet, is_outbound=True)
    local_ip, remote_ip, _, _, protocol, version = kernel_abi.PACKED_FLOW_KEY.unpack(packed_key)
    if protocol in (TCP, UDP):
        return packed_key
    return kernel_abi.PACKED_FLOW_KEY.pack(local_ip, remote_ip, b"", b"", protocol, version)
