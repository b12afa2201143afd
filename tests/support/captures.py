"""Build packets and capture files, and replay them in this process."""

import io
import struct
import tempfile
from pathlib import Path

from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.l2 import Ether

from capture.process import Process
from capture.replay import Replay
from netappmine.engine import sources
from sample_pcaps import synthesis

START_SECONDS = 1_767_571_200
"""Monday 2026-01-05 00:00 UTC, in seconds since the epoch."""
LOCAL_IP = "192.168.7.23"
REMOTE_IP = "198.51.100.9"
ETHERNET_HEADER = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
MAILER = Process(7, "/usr/bin/mailer")

# The file formats' constants are defined here again, so that a wrong value in the product fails a test.
LINKTYPE_RAW = 101
PCAP_MICROSECOND_MAGIC = 0xA1B2C3D4
PCAP_NANOSECOND_MAGIC = 0xA1B23C4D
PCAP_VERSION = (2, 4)
PCAP_SNAP_LENGTH = 1 << 18
PCAPNG_BYTE_ORDER_MAGIC = 0x1A2B3C4D
PCAPNG_VERSION = (1, 0)
PCAPNG_UNKNOWN_SECTION_LENGTH = -1
PCAPNG_BLOCK_OVERHEAD = 12
SECTION_HEADER_BLOCK = 0x0A0D0D0A
INTERFACE_BLOCK = 1
ENHANCED_PACKET_BLOCK = 6


def build_tcp_packet(flags="A", payload=b"", seq=1, is_outbound=True, remote_port=443, local_port=40000):
    return _build_ip_packet(TCP(flags=flags, seq=seq), is_outbound, local_port, remote_port) / payload


def build_udp_packet(payload=b"x", is_outbound=True, remote_port=443, local_port=40000):
    return _build_ip_packet(UDP(), is_outbound, local_port, remote_port) / payload


def _build_ip_packet(transport_header, is_outbound, local_port, remote_port):
    transport_header.sport = local_port if is_outbound else remote_port
    transport_header.dport = remote_port if is_outbound else local_port
    ip_header = IP(src=LOCAL_IP, dst=REMOTE_IP) if is_outbound else IP(src=REMOTE_IP, dst=LOCAL_IP)
    return ip_header / transport_header


def build_pcap(packets, link_type=LINKTYPE_RAW, byte_order="<", is_nanosecond=False):
    """Return a pcap file. Each of `packets` is a frame, or a pair of seconds after `START_SECONDS` and a frame."""
    magic = PCAP_NANOSECOND_MAGIC if is_nanosecond else PCAP_MICROSECOND_MAGIC
    ticks_per_second = 10**9 if is_nanosecond else 10**6
    data = bytearray(struct.pack(f"{byte_order}I2H4I", magic, *PCAP_VERSION, 0, 0, PCAP_SNAP_LENGTH, link_type))
    for packet in packets:
        offset_seconds, frame = packet if isinstance(packet, tuple) else (0, packet)
        frame = bytes(frame)
        seconds = START_SECONDS + int(offset_seconds)
        ticks = round(offset_seconds % 1 * ticks_per_second)
        data += struct.pack(f"{byte_order}4I", seconds, ticks, len(frame), len(frame)) + frame
    return bytes(data)


class PcapngBuilder:
    """Appends blocks to the pcapng file in `data`. Each `add_*` method returns the builder, for chaining.

    `options` are pairs of an option code and its value in bytes.
    """

    def __init__(self, byte_order="<"):
        self.byte_order = byte_order
        self.data = b""
        body = self.pack_values("IHHq", PCAPNG_BYTE_ORDER_MAGIC, *PCAPNG_VERSION, PCAPNG_UNKNOWN_SECTION_LENGTH)
        self.add_block(SECTION_HEADER_BLOCK, body)

    def pack_values(self, struct_format, *values):
        return struct.pack(self.byte_order + struct_format, *values)

    def add_block(self, block_type, body, options=()):
        body = _pad_to_word(body)
        for code, value in options:
            body += self.pack_values("HH", code, len(value)) + _pad_to_word(value)
        block_size = len(body) + PCAPNG_BLOCK_OVERHEAD
        self.data += self.pack_values("II", block_type, block_size) + body + self.pack_values("I", block_size)
        return self

    def add_interface(self, link_type=LINKTYPE_RAW, options=()):
        return self.add_block(INTERFACE_BLOCK, self.pack_values("HHI", link_type, 0, 0), options)

    def add_packet(self, frame, ticks=START_SECONDS * 10**6, interface=0, options=()):
        frame = bytes(frame)
        header = self.pack_values("5I", interface, *divmod(ticks, 1 << 32), len(frame), len(frame))
        return self.add_block(ENHANCED_PACKET_BLOCK, header + frame, options)


def _pad_to_word(data):
    return data + bytes(-len(data) % 4)


def synthesize_capture(planned_connections):
    """Return a pcapng file with the packets of `planned_connections`, which may be in any order."""
    file = io.BytesIO()
    ordered_connections = sorted(planned_connections, key=lambda planned: planned.start)
    synthesis.write_pcapng(file, synthesis.generate_frames(ordered_connections))
    return file.getvalue()


def replay_captures(*captures, local=(LOCAL_IP,), all_hosts=False):
    """Replay capture files that are given as bytes. Return the connections, oldest first, and the summary."""
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{index}.cap") for index in range(len(captures))]
        for path, data in zip(paths, captures, strict=True):
            path.write_bytes(data)
        with Replay(paths, local, all_hosts) as replay:
            connections = [connection for batch in replay for connection in batch]
            return sorted(connections, key=lambda connection: connection.start), replay.summary


def replay_connections(*captures, **options):
    return replay_captures(*captures, **options)[0]


def replay_single_connection(*captures, **options):
    (connection,) = replay_connections(*captures, **options)
    return connection


def store_planned_connections(planned_connections, target=None):
    """Replay `planned_connections` into the database at `target`, or into a temporary one.

    Return the engine's API. The caller must close its database.
    """
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "planned.pcapng")
        path.write_bytes(synthesize_capture(planned_connections))
        return sources.replay_captures([path], target).api
