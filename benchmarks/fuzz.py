"""Fuzz the parsers with mutated samples, under limits on memory and time. There is no coverage guidance.

Usage: python -m benchmarks.fuzz [MINUTES [SEED]]

MINUTES defaults to 20. The first input that raises an unexpected exception or times out is saved, and ends the run.
"""

import gzip
import io
import json
import random
import resource
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from scapy.layers.inet import fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrFragment, IPv6ExtHdrHopByHop

from benchmarks.support.measurement import Row, print_table
from benchmarks.support.paths import get_cache_path
from capture.constants import OUTBOUND
from capture.decode.packet import wrap_payload
from capture.errors import CaptureError
from capture.files import pcapng_constants as pcapng
from capture.framing import LENGTH_PREFIX_SIZE, MessageDecoder, encode_message
from capture.hostnames import dns, http, quic, tls
from capture.live.messages import CaptureReport, CaptureRequest, EnforceRequest, HelperMessage
from netappmine.concepts.dns import DNS_PORT
from netappmine.daemon.ipc.monitor_protocol import EraseHistory, MonitorCommand, SetPaused, SetRecording
from netappmine.engine import sources
from netappmine.enrichment.list_builder import build_list_file
from netappmine.enrichment.list_matcher import ListMatcher
from netappmine.model.applications import ALL_APPS
from netappmine.model.errors import UserError
from netappmine.model.lists import ListInfo
from netappmine.model.time_periods import Period
from netappmine.model.traffic import QueryScope
from netappmine.presentation.rule_file import decode_rules
from netappmine.presentation.verdict_file import decode_verdicts
from sample_pcaps import make_samples, synthesis
from tests.capture.link_frames import LINK_FRAMES
from tests.capture.payloads import CLIENT_HELLO, DNS_RESPONSE, HTTP_REQUEST, build_crypto_frame, build_quic_initial
from tests.netappmine.attribution.client_hellos import build_chrome_hello
from tests.support.captures import (
    LINKTYPE_RAW,
    MAILER,
    REMOTE_IP,
    START_SECONDS,
    PcapngBuilder,
    build_pcap,
    build_tcp_packet,
    build_udp_packet,
    replay_captures,
    replay_single_connection,
    synthesize_capture,
)

MAX_ADDRESS_SPACE_BYTES = 2 << 30
INPUT_TIMEOUT_SECONDS = 10
PACKETS_PER_CAPTURE = 300
CONNECTIONS_PER_CAPTURE = 20
BOUNDARY_VALUES = [bytes([value]) * size for value in (0, 1, 0x7F, 0x80, 0xC0, 0xFF) for size in (1, 2, 4, 8)]

DNS_LOOKUP = synthesis.plan_dns_lookup(MAILER, START_SECONDS, "www.example.org", REMOTE_IP)
TLS_RECORD = synthesis.build_tls_record(CLIENT_HELLO)
QUIC_DATAGRAM = build_quic_initial(1, build_crypto_frame(0, len(CLIENT_HELLO)))
QUIC_ACK_FRAME = b"\2\0\0\0\0"
REORDERED_QUIC_FRAMES = QUIC_ACK_FRAME + build_crypto_frame(20, len(CLIENT_HELLO)) + build_crypto_frame(0, 20)
MAX_QUIC_PAYLOAD_SIZE = 1300
HTTP_REQUEST_WITH_USER_AGENT = HTTP_REQUEST.removesuffix(b"\r\n") + b"User-Agent: a/1\r\n\r\n"
PROXY_REQUESTS = (
    b"CONNECT www.example.org:443 HTTP/1.1\r\n\r\n",
    b"GET http://user@www.example.org/a HTTP/1.1\r\n\r\n",
    b"\5\1\0\3\x0bexample.org\1\xbb",  # SOCKS5
    b"\4\1\1\xbb\0\0\0\1user\0example.org\0",  # SOCKS4a
)
LIST_INFO = ListInfo(name="sample", kind="threat", source="sample.txt")
LIST_TEXT = "0.0.0.0 ads.example # a\n||t.example^$3p\n@@||t.org^\n203.0.113.0/24\nfd00::/8\n*.bü.de\n"
RULE_FILE = (
    b'[[rule]]\napp = "a"\nto = "10.0.0.0/8"\nport = 1\nuntil = 2030-01-01T00:00:00Z\n'
    b'[[rule]]\napp = "b"\nallowed = ["a.example"]\n'
)
VERDICT_FILE = b'[[verdict]]\nanswer = "accepted"\napp = "a"\nkinds = ["upload"]\ntime = 2030-01-01T00:00:00\n'


class FuzzTarget(NamedTuple):
    title: str
    generate_input: Callable[[], bytes]
    parse_input: Callable[[bytes], object]
    """Suppresses only the exceptions with which its parser rejects invalid input."""


def mutate_bytes(rng: random.Random, sample: bytes) -> bytes:
    """Return `sample` after one or more random edits."""
    data = bytearray(sample)
    for _ in range(1 + int(rng.expovariate(0.4))):
        offset = rng.randrange(len(data) + 1)
        size = 1 + int(rng.expovariate(0.1))
        match rng.choice(("randomize", "randomize", "boundary", "boundary", "increment", "delete", "duplicate")):
            case "randomize":
                data[offset : offset + 1] = rng.randbytes(1)
            case "boundary":
                value = rng.choice(BOUNDARY_VALUES)
                data[offset : offset + len(value)] = value
            case "increment" if offset < len(data):
                data[offset] = (data[offset] + rng.choice((-4, -1, 1, 4))) % 256
            case "delete":
                end = offset + size if rng.random() < 0.8 else len(data)
                del data[offset:end]
            case "duplicate":
                source_offset = rng.randrange(len(data) + 1)
                data[offset:offset] = data[source_offset : source_offset + size] * rng.choice((1, 1, 50))
    return bytes(data)


def build_annotated_pcapng(byte_order: str) -> bytes:
    """Return a pcapng file with process annotations, timestamp options and a simple packet block."""
    builder = PcapngBuilder(byte_order)
    builder.add_interface(
        options=[
            (pcapng.OPTION_TIMESTAMP_RESOLUTION, b"\x09"),
            (pcapng.OPTION_TIMESTAMP_OFFSET, bytes(8)),
            (pcapng.OPTION_IPV4_ADDRESS, bytes(8)),
        ]
    )
    process_options = [(pcapng.OPTION_APPLE_PROCESS_NAME, b"name"), (pcapng.OPTION_APPLE_PROCESS_PATH, b"/bin/name")]
    builder.add_block(pcapng.BLOCK_APPLE_PROCESS, builder.pack_values("I", MAILER.pid), process_options)
    packet_option_lists = (
        [(pcapng.OPTION_APPLE_OWNER, bytes(4)), (pcapng.OPTION_FLAGS, builder.pack_values("I", OUTBOUND))],
        [(pcapng.OPTION_COMMENT, b"NetAppMine: " + json.dumps([MAILER, None]).encode())],
        [(pcapng.OPTION_PROCESS_ID, b"\1" * 8)],
    )
    for local_port, options in enumerate(packet_option_lists, 40001):
        builder.add_packet(build_tcp_packet("S", local_port=local_port), options=options)
    packet = bytes(build_tcp_packet())
    builder.add_block(pcapng.BLOCK_SIMPLE_PACKET, builder.pack_values("I", len(packet)) + packet)
    return bytes(builder.data)


def build_sample_captures() -> list[bytes]:
    """Return the first 30 frames of each sample in both file formats, two annotated files and one gzipped file."""
    captures = []
    for plan_traffic in (make_samples.plan_office_week, make_samples.plan_proxy_session, make_samples.plan_television):
        connections = sorted(plan_traffic(random.Random(1)), key=lambda connection: connection.start)
        for write_frames in (synthesis.write_pcap, synthesis.write_pcapng):
            file = io.BytesIO()
            write_frames(file, islice(synthesis.generate_frames(connections), 30))
            captures.append(file.getvalue())
    return [*captures, build_annotated_pcapng("<"), build_annotated_pcapng(">"), gzip.compress(captures[0])]


def build_sample_frames() -> list[tuple[int, list[bytes]]]:
    """Return (link type, frames) pairs. The raw IP packets, which reach the most parsers, are repeated for weight."""
    quic_packet = build_udp_packet(QUIC_DATAGRAM)
    tcp_dns_response = synthesis.add_length_prefix(2, DNS_RESPONSE)
    ipv6_headers = IPv6(src="fd00::1", dst="fd00::2") / IPv6ExtHdrHopByHop() / IPv6ExtHdrFragment(m=1)
    ip_packets = [
        build_tcp_packet("A", TLS_RECORD),
        build_tcp_packet("A", HTTP_REQUEST),
        build_udp_packet(DNS_RESPONSE, is_outbound=False, remote_port=DNS_PORT),
        quic_packet,
        build_tcp_packet("A", tcp_dns_response, is_outbound=False, remote_port=DNS_PORT),
        ipv6_headers / build_udp_packet().payload,
        *fragment(quic_packet, 400),
    ]
    link_frames = [(link_type, [bytes(frame)]) for link_type, frame in LINK_FRAMES.values()]
    return link_frames + [(LINKTYPE_RAW, list(map(bytes, ip_packets)))] * 10


def build_sample_report() -> CaptureReport:
    report = CaptureReport(timestamp=1, interfaces=["wire"], ended_serials=[3])
    report.pack_updates([(1, replay_single_connection(synthesize_capture([DNS_LOOKUP]))), (2, None)])
    return report


def encode_message_body(message: object) -> bytes:
    return encode_message(message)[LENGTH_PREFIX_SIZE:]


def build_dns_packet(payload: bytes, local_port: int) -> object:
    """Packets from even ports are outbound, and the others inbound."""
    return build_udp_packet(payload, is_outbound=local_port % 2 == 0, remote_port=DNS_PORT, local_port=local_port)


def build_proxy_packet(payload: bytes, local_port: int) -> object:
    return build_tcp_packet("A", payload, local_port=local_port)


def replay_capture(data: bytes) -> None:
    with suppress(CaptureError):
        replay_captures(data, local=())


def analyze_capture(data: bytes) -> None:
    """Replay the capture `data` into a database, and run the main queries and detection on it."""
    with tempfile.TemporaryDirectory() as directory, suppress(UserError):
        path = Path(directory, "capture")
        path.write_bytes(data)
        with sources.replay_captures([path]).api as api:
            api.queries.read_summary(QueryScope())
            api.queries.read_profile(QueryScope(), ALL_APPS)
            api.findings.get_review(QueryScope())
            list(api.queries.iter_connections())


def parse_dns_message(data: bytes) -> None:
    dns.parse_response(wrap_payload(data))
    dns.parse_announcement(wrap_payload(data))


def parse_http_request(data: bytes) -> None:
    http.parse_request(data)
    http.redact_request(data)


def parse_quic_datagram(data: bytes) -> None:
    quic.InitialStream().add_datagram(data)


def parse_quic_frames(data: bytes) -> None:
    """Encrypt `data` as the frames of an Initial packet, so that the mutations get past its authentication."""
    stream = quic.InitialStream()
    stream.add_datagram(build_quic_initial(1, data[:MAX_QUIC_PAYLOAD_SIZE]) + data[MAX_QUIC_PAYLOAD_SIZE:])
    tls.parse_client_hello(stream.data, "quic")


def parse_list_text(data: bytes) -> None:
    build_list_file(LIST_INFO, [data.decode("utf-8-sig", "replace")])


def query_list_file(data: bytes) -> None:
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, f"{LIST_INFO.name}.list").write_bytes(data)
        ListMatcher(Path(directory)).get_matching_lists("www.ads.example", "203.0.113.9")


def decode_message_body(message_type: object, data: bytes) -> None:
    with suppress(ValueError):
        MessageDecoder(message_type).feed(len(data).to_bytes(LENGTH_PREFIX_SIZE) + data)


def decode_toml_files(data: bytes) -> None:
    for decode_file in (decode_rules, decode_verdicts):
        with suppress(ValueError):
            decode_file(data.decode(errors="replace"), 0)


def build_targets(rng: random.Random) -> list[FuzzTarget]:
    captures = build_sample_captures()
    sample_frames = build_sample_frames()
    list_file = b"".join(build_list_file(LIST_INFO, [LIST_TEXT])[1])
    chrome_record = synthesis.build_tls_record(build_chrome_hello())
    monitor_commands = (EraseHistory(Period(1, 2), ["a"]), SetRecording("/a"), SetPaused())
    helper_requests = (CaptureRequest(interfaces=("wire",), cgroup="/a"), EnforceRequest(cgroup="/a"))

    def mutate_sample(*samples: bytes) -> bytes:
        return mutate_bytes(rng, rng.choice(samples))

    def generate_frame_capture() -> bytes:
        """Return a valid pcap file of mutated frames."""
        link_type, frames = rng.choice(sample_frames)
        return bytes(build_pcap([mutate_sample(*frames) for _ in range(PACKETS_PER_CAPTURE)], link_type))

    def generate_payload_capture(build_packet: Callable[[bytes, int], object], *payloads: bytes) -> bytes:
        """Return a pcap file of valid packets with mutated payloads, each in its own connection."""
        local_ports = range(40000, 40000 + CONNECTIONS_PER_CAPTURE)
        return bytes(build_pcap([build_packet(mutate_sample(*payloads), port) for port in local_ports]))

    def build_target(title: str, parse_input: Callable[[bytes], object], *samples: bytes) -> FuzzTarget:
        return FuzzTarget(title, partial(mutate_sample, *samples), parse_input)

    def build_message_target(title: str, message_type: object, *messages: object) -> FuzzTarget:
        return build_target(title, partial(decode_message_body, message_type), *map(encode_message_body, messages))

    return [
        build_target("Capture files", replay_capture, *captures),
        build_target("Capture files, with queries and detection", analyze_capture, *captures),
        FuzzTarget(f"Packets, {PACKETS_PER_CAPTURE} per input", generate_frame_capture, replay_capture),
        build_target("DNS", parse_dns_message, DNS_RESPONSE),
        FuzzTarget(
            f"DNS lookups, {CONNECTIONS_PER_CAPTURE} per input, with queries and detection",
            partial(generate_payload_capture, build_dns_packet, DNS_RESPONSE, DNS_LOOKUP.request or b""),
            analyze_capture,
        ),
        FuzzTarget(
            f"Proxy requests, {CONNECTIONS_PER_CAPTURE} per input",
            partial(generate_payload_capture, build_proxy_packet, *PROXY_REQUESTS),
            replay_capture,
        ),
        build_target("Lists", parse_list_text, LIST_TEXT.encode()),
        build_target("Stored lists", query_list_file, list_file),
        build_message_target("Commands to the monitor", MonitorCommand, *monitor_commands),
        build_message_target("Requests to the helper", CaptureRequest | EnforceRequest, *helper_requests),
        build_message_target("Reports from the helper", HelperMessage, build_sample_report()),
        build_target("Rules and verdicts, as TOML", decode_toml_files, RULE_FILE, VERDICT_FILE),
        build_target("TLS", tls.parse_records, TLS_RECORD, chrome_record),
        build_target("QUIC datagrams", parse_quic_datagram, QUIC_DATAGRAM),
        build_target("QUIC frames", parse_quic_frames, REORDERED_QUIC_FRAMES),
        build_target("HTTP", parse_http_request, HTTP_REQUEST_WITH_USER_AGENT),
    ]


def fuzz_target(target: FuzzTarget, duration_seconds: float) -> int:
    """Return the number of inputs that `target` parsed in `duration_seconds`. Save a failing input, and re-raise."""
    input_count = 0
    deadline = time.monotonic() + duration_seconds
    while time.monotonic() < deadline:
        data = target.generate_input()
        signal.alarm(INPUT_TIMEOUT_SECONDS)
        try:
            target.parse_input(data)
        except BaseException:
            path = get_cache_path("failing-input.bin")
            path.write_bytes(data)
            print(f"{target.title}: the failing input is in {path}", file=sys.stderr)
            raise
        finally:
            signal.alarm(0)
        input_count += 1
    return input_count


def fuzz_all_targets(duration_minutes: float, seed: float) -> Iterator[Row]:
    targets = build_targets(random.Random(seed))
    for target in targets:
        yield target.title, f"{fuzz_target(target, 60 * duration_minutes / len(targets)):,}"


def main(duration_minutes: float = 20, seed: float = 1) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MAX_ADDRESS_SPACE_BYTES, MAX_ADDRESS_SPACE_BYTES))
    # A timeout raises KeyboardInterrupt, which `except Exception` does not catch, and whose traceback locates the hang.
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    print_table("Fuzzing", ("Parser", "Inputs without a failure"), fuzz_all_targets(duration_minutes, seed))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
