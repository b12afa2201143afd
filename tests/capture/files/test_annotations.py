import struct

import pytest

from capture.files.annotations import encode_owner_pair, encode_process_comment, parse_owner_pair
from capture.process import Ancestor, Process
from tests.capture.link_frames import (
    LINKTYPE_ETHERNET,
    LINKTYPE_PKTAP,
    LINKTYPE_RAW,
    build_pktap_frame,
    build_pktap_v2_frame,
)
from tests.support.captures import (
    ETHERNET_HEADER,
    PcapngBuilder,
    build_pcap,
    build_udp_packet,
    replay_connections,
    replay_single_connection,
)

PACKET = build_udp_packet()

BLOCK_APPLE_PROCESS = 0x80000001
OPTION_APPLE_PROCESS_NAME = 2
OPTION_APPLE_PROCESS_PATH = 3
OPTION_COMMENT = 1
OPTION_PROCESS_ID = 8
OPTION_APPLE_OWNER = 0x8001
OPTION_APPLE_EFFECTIVE_OWNER = 0x8003
PCAPDROID_MAGIC = 0x01072021


def replay_process(packet_options):
    capture = PcapngBuilder().add_interface().add_packet(PACKET, options=packet_options)
    return replay_single_connection(capture.data).process


def add_apple_process(capture, pid, name, path=b""):
    options = [(OPTION_APPLE_PROCESS_NAME, name), (OPTION_APPLE_PROCESS_PATH, path)]
    capture.add_block(BLOCK_APPLE_PROCESS, capture.pack_values("I", pid), options)


def test_owner_pair_with_every_field_keeps_the_encoding_of_existing_recordings():
    ancestor = Ancestor(
        pid=2,
        path="/bin/sh",
        name="sh",
        args=("sh", "job.sh"),
        cwd="/srv",
        origin="/usr/bin/dash",
        fuse_source="shell.img",
        cgroup="/cron",
        script_path="/srv/job.sh",
    )
    process = Process(
        pid=3,
        path="/bin/tool",
        name="tool",
        args=("tool", "-v"),
        cwd="/home",
        uid=1000,
        parent_pid=2,
        parent_path="/bin/sh",
        environment=(("APPIMAGE", "/opt/tool"),),
        file_signature="7:8:9",
        is_tunnel=True,
        unknown_because="reason",
        origin="/usr/bin/tool",
        fuse_source="tool.img",
        cgroup="/user",
        container="web",
        ancestors=(ancestor,),
        is_stdin_socket=False,
    )
    comment = (
        b'NetAppMine: [[3, "/bin/tool", "tool", ["tool", "-v"], "/home", 1000, 2, "/bin/sh", '
        b'[["APPIMAGE", "/opt/tool"]], "7:8:9", true, "reason", "/usr/bin/tool", "tool.img", "/user", "web", '
        b'[[2, "/bin/sh", "sh", ["sh", "job.sh"], "/srv", "/usr/bin/dash", "shell.img", "/cron", "/srv/job.sh"]], '
        b"false], null]"
    )
    assert encode_owner_pair((process, None)) == comment
    assert parse_owner_pair(comment) == (process, None)


def test_new_pcapng_section_resets_the_interfaces_and_processes():
    data = b""
    for byte_order, link_type, frame, name in (
        ("<", LINKTYPE_ETHERNET, ETHERNET_HEADER / PACKET, b"first"),
        (">", LINKTYPE_RAW, build_udp_packet(local_port=1), b"second\0"),
    ):
        section = PcapngBuilder(byte_order).add_interface(link_type)
        add_apple_process(section, 9, name)
        data += section.add_packet(frame, options=[(OPTION_APPLE_OWNER, bytes(4))]).data
    assert [connection.process.name for connection in replay_connections(data)] == ["first", "second"]


def test_apple_effective_process_replaces_the_kernel():
    capture = PcapngBuilder().add_interface()
    add_apple_process(capture, 0, b"kernel_task")
    add_apple_process(capture, 77, b"Mail", b"/bin/Mail")
    kernel_option = (OPTION_APPLE_OWNER, capture.pack_values("I", 0))
    capture.add_packet(PACKET, options=[kernel_option])
    capture.add_packet(PACKET, options=[kernel_option, (OPTION_APPLE_EFFECTIVE_OWNER, capture.pack_values("I", 1))])
    assert replay_single_connection(capture.data).process == Process(77, "/bin/Mail", "Mail")


@pytest.mark.parametrize(
    "frame",
    [
        build_pktap_frame(41, b"curl"),
        build_pktap_frame(0, b"kernel_task", effective_pid=41, effective_name=b"curl"),
        build_pktap_v2_frame(41, b"curl"),
    ],
    ids=["version 1", "effective process", "version 2"],
)
def test_pktap_header_names_the_process(frame):
    process = replay_single_connection(build_pcap([frame], LINKTYPE_PKTAP)).process
    assert (process.pid, process.name) == (41, "curl")


def test_pcapdroid_trailer_names_the_application():
    trailer = struct.pack("!Ii20sI", PCAPDROID_MAGIC, 10123, b"Tide Tables", 0)
    capture = build_pcap([bytes(ETHERNET_HEADER / PACKET) + trailer], LINKTYPE_ETHERNET)
    process = replay_single_connection(capture).process
    assert (process.name, process.uid) == ("Tide Tables", 10123)


def test_ptcpdump_comments_are_matched_by_whole_keys():
    comments = [b"ParentPID: 1\nParentCmd: /bin/sh", b"PID: 22\nCmd: /opt/my tool\nArgs: /opt/my tool -v", b"UserId: 5"]
    assert replay_process([(OPTION_COMMENT, comment) for comment in comments]) == Process(
        pid=22,
        path="/opt/my tool",
        args=("/opt/my tool", "-v"),
        uid=5,
        parent_pid=1,
        parent_path="/bin/sh",
        ancestors=(Ancestor(1, "/bin/sh"),),
    )


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ((OPTION_PROCESS_ID, (31).to_bytes(4, "little") + bytes(4)), Process(31)),
        ((OPTION_PROCESS_ID, bytes(8)), None),
        ((OPTION_COMMENT, b"PID=31 TID=2"), Process(31)),
        ((OPTION_COMMENT, b"look at this PID: it is odd"), None),
    ],
)
def test_option_with_only_a_pid_yields_a_process_if_the_pid_is_valid(option, expected):
    assert replay_process([option]) == expected


@pytest.mark.parametrize("padding", ["", "x"])
def test_long_process_comment_is_truncated_at_a_character_boundary(padding):
    process = Process(1, "/bin/x", args=(padding + "é" * 20_000,))
    assert encode_process_comment(process).decode().endswith("é")
