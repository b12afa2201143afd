"""Which program's DNS lookup supplies the host name of a connection, and the limit on incomplete handshakes."""

import pytest
from scapy.layers.dns import DNS, DNSRR

from capture.constants import INBOUND, OUTBOUND, SECOND
from capture.files.annotations import encode_process_comment
from capture.files.pcapng_constants import OPTION_COMMENT, OPTION_FLAGS
from capture.hostnames.extractor import MAX_STREAMS
from capture.process import Process
from sample_pcaps.synthesis import build_client_hello, build_tls_record
from tests.capture.payloads import CLIENT_HELLO, RESOLVER, build_dns_response
from tests.support.captures import (
    MAILER,
    REMOTE_IP,
    START_SECONDS,
    PcapngBuilder,
    build_pcap,
    build_tcp_packet,
    build_udp_packet,
    replay_captures,
    replay_connections,
)

BROWSER = Process(8, "/usr/bin/browser")
OTHER_PROGRAM = Process(10, "/usr/bin/other")


class AnnotatedCapture:
    """Builds a capture of packets that are 0.1 s apart. Each has a direction, and optionally a process."""

    def __init__(self):
        self._builder = PcapngBuilder().add_interface()
        self._packet_count = 0

    def add_packet(self, process, frame, direction=OUTBOUND):
        self._packet_count += 1
        options = [(OPTION_FLAGS, self._builder.pack_values("I", direction))]
        if process:
            options.append((OPTION_COMMENT, encode_process_comment(process)))
        self._builder.add_packet(frame, START_SECONDS * SECOND + self._packet_count * SECOND // 10, options=options)
        return self

    def add_lookup(self, process, name, *cname_targets):
        response = build_dns_response(name, *cname_targets)
        packet = build_udp_packet(response, is_outbound=False, remote_port=53, local_port=20000 + self._packet_count)
        return self.add_packet(process, packet, INBOUND)

    def add_connection(self, process, payload=b""):
        return self.add_packet(process, build_tcp_packet("PA", payload, local_port=40000 + self._packet_count))

    def get_tcp_connections(self):
        return [connection for connection in replay_connections(self._builder.data) if connection.proto == "tcp"]

    def get_hosts(self):
        return [connection.host for connection in self.get_tcp_connections()]


def test_connection_to_a_shared_address_takes_the_name_that_its_program_resolved():
    capture = AnnotatedCapture().add_lookup(MAILER, "mail.example").add_lookup(BROWSER, "news.example")
    for process in (MAILER, MAILER._replace(pid=70), BROWSER, OTHER_PROGRAM, None):
        capture.add_connection(process)
    assert capture.get_hosts() == ["mail.example", "mail.example", "news.example", None, "news.example"]


def test_scripts_of_one_interpreter_do_not_share_names():
    first, second = (Process(1, "/usr/bin/python3", args=("python3", "-u", name)) for name in ("a.py", "b.py"))
    capture = AnnotatedCapture().add_lookup(first, "a.example").add_connection(first).add_connection(second)
    assert capture.get_hosts() == ["a.example", None]


@pytest.mark.parametrize("requester", [RESOLVER, None])
def test_shared_answer_after_relay_to_a_program_stops_being_shared(requester):
    capture = AnnotatedCapture().add_lookup(requester, "news.example").add_connection(MAILER)
    capture.add_lookup(BROWSER, "news.example").add_connection(MAILER).add_connection(BROWSER)
    assert capture.get_hosts() == ["news.example", None, "news.example"]


def test_mdns_announcement_names_the_connections_of_every_program():
    message = DNS(qr=1, qd=[], an=[DNSRR(rrname="printer.local", rdata=REMOTE_IP)])
    announcement = build_udp_packet(message, is_outbound=False, remote_port=5353, local_port=5353)
    capture = AnnotatedCapture().add_packet(BROWSER, announcement, INBOUND)
    assert capture.add_connection(MAILER).get_hosts() == ["printer.local"]


@pytest.mark.parametrize(("owner", "expected"), [(MAILER, "mail.example"), (OTHER_PROGRAM, None)])
def test_provisional_name_is_replaced_when_the_owner_becomes_known(owner, expected):
    capture = AnnotatedCapture().add_lookup(MAILER, "mail.example").add_lookup(BROWSER, "news.example")
    capture.add_packet(None, build_tcp_packet("S")).add_packet(owner, build_tcp_packet("A", seq=2))
    assert capture.get_hosts() == [expected]


def test_connection_with_a_server_name_takes_the_cnames_of_that_name():
    capture = AnnotatedCapture().add_lookup(BROWSER, "a.example", "a.cdn.example", "edge.cdn.example")
    capture.add_lookup(BROWSER, "b.example", "b.cdn.example").add_connection(BROWSER)
    for host in ("a.example", "b.example", "c.example"):
        capture.add_connection(BROWSER, build_tls_record(build_client_hello(host)))
    assert [(connection.host, connection.cnames) for connection in capture.get_tcp_connections()] == [
        ("b.example", ("b.cdn.example",)),
        ("a.example", ("a.cdn.example", "edge.cdn.example")),
        ("b.example", ("b.cdn.example",)),
        ("c.example", ()),
    ]


def test_incomplete_hellos_above_the_limit_evict_the_oldest():
    record = build_tls_record(CLIENT_HELLO)
    ports = range(40000, 40000 + MAX_STREAMS + 1)
    first_segments = [build_tcp_packet("A", record[:20], seq=1, local_port=port) for port in ports]
    last_segments = [build_tcp_packet("A", record[20:], seq=21, local_port=port) for port in ports]
    connections, summary = replay_captures(build_pcap(first_segments + last_segments))
    assert [connection.local_port for connection in connections if connection.host is None] == [ports[0]]
    assert summary.warnings == ["handshakes left unread because too many were incomplete: 1"]
