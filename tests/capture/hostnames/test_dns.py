import pytest
from scapy.layers.dns import DNS, DNSQR, DNSRR

from capture.decode.packet import wrap_payload
from capture.hostnames import dns
from capture.hostnames.resolved_names import MAX_NAMES
from sample_pcaps.synthesis import add_length_prefix
from tests.capture.payloads import DNS_RESPONSE, IPV4_HINT, build_https_response, replay_host_and_source
from tests.support.captures import REMOTE_IP, build_pcap, build_tcp_packet, build_udp_packet, replay_captures

RESPONSE_PACKET = build_udp_packet(DNS_RESPONSE, is_outbound=False, remote_port=53)
SYN_PACKET = build_tcp_packet("S")


def test_response_with_a_cname_names_the_address_with_the_queried_name():
    assert replay_host_and_source([RESPONSE_PACKET, SYN_PACKET]) == ("www.example.org", "dns")


def test_dns_connection_does_not_take_the_queried_name():
    query_packet = build_udp_packet(DNS(qd=[DNSQR(qname="www.example.org")]), remote_port=53)
    assert replay_host_and_source([query_packet, RESPONSE_PACKET], remote_port=53) == (None, None)


@pytest.mark.parametrize("split_offset", [1, 2, 30])
def test_response_split_over_two_tcp_segments_is_reassembled(split_offset):
    stream = add_length_prefix(2, DNS_RESPONSE)
    segments = [
        build_tcp_packet("A", stream[:split_offset], seq=1, is_outbound=False, remote_port=53),
        build_tcp_packet("A", stream[split_offset:], seq=1 + split_offset, is_outbound=False, remote_port=53),
    ]
    assert replay_host_and_source([*segments, SYN_PACKET]) == ("www.example.org", "dns")


def test_mdns_additional_record_names_its_address():
    message = DNS(qr=1, qd=[], ar=[DNSRR(rrname="Printer.local", rdata=REMOTE_IP)])
    announcement = build_udp_packet(message, is_outbound=False, remote_port=5353, local_port=5353)
    assert replay_host_and_source([announcement, SYN_PACKET]) == ("printer.local", "mdns")


def test_https_record_with_an_address_hint_names_the_address():
    response_packet = build_udp_packet(build_https_response(IPV4_HINT), is_outbound=False, remote_port=53)
    assert replay_host_and_source([response_packet, SYN_PACKET]) == ("www.example.org", "dns")


@pytest.mark.parametrize(
    ("aliases", "expected"),
    [
        ([("a", "b"), ("b", "c")], ("b", "c")),
        ([("b", "c"), ("a", "b")], ("b", "c")),
        ([("a", "b"), ("unrelated", "c")], ("b",)),
        ([("a", "b"), ("b", "a")], ("b", "a")),
    ],
    ids=["ordered", "unordered", "unrelated", "loop"],
)
def test_parse_response_follows_the_cname_chain_from_the_queried_name(aliases, expected):
    records = [DNSRR(rrname=owner, type="CNAME", rdata=target) for owner, target in aliases]
    message = DNS(qr=1, qd=[DNSQR(qname="a")], an=[*records, DNSRR(rrname="c", rdata=REMOTE_IP)])
    response = dns.parse_response(wrap_payload(bytes(message)))
    assert (response.name, response.cnames, response.addresses) == ("a", expected, [REMOTE_IP])


def test_parse_response_with_a_compression_pointer_loop_returns_none():
    assert dns.parse_response(wrap_payload(bytes.fromhex("0001 8180 0001 0001 0000 0000 c00c 0001 0001"))) is None


@pytest.mark.parametrize(
    ("interval_seconds", "expected"), [(0.001, ["host names dropped because too many came at once: 5"]), (1, [])]
)
def test_evicted_names_are_reported_only_if_they_were_recent(interval_seconds, expected):
    frame_without_address = bytes(RESPONSE_PACKET)[:-4]
    packets = [
        (interval_seconds * index, frame_without_address + (0x0B000000 + index).to_bytes(4))
        for index in range(MAX_NAMES + 5)
    ]
    _, summary = replay_captures(build_pcap(packets))
    assert summary.warnings == expected
