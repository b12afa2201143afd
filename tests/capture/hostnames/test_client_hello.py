"""Host names that a TCP client sends: in a TLS ClientHello, an HTTP request or a proxy request."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sample_pcaps.synthesis import add_length_prefix, build_client_hello, build_tls_record
from tests.capture.payloads import (
    CLIENT_HELLO,
    DNS_RESPONSE,
    ECH_CONFIG,
    HTTP_REQUEST,
    IPV4_HINT,
    SOCKS5_REQUEST,
    build_https_response,
    replay_host_and_source,
)
from tests.support.captures import build_tcp_packet, build_udp_packet

SYN_PACKET = build_tcp_packet("S", seq=0)
PROXY_PORT = 1080


def build_ech_hello(server_name):
    """Return a TLS record with a ClientHello that has two extensions: the server name and ECH."""
    server_name_list = add_length_prefix(2, b"\0", add_length_prefix(2, server_name.encode()))
    extensions = add_length_prefix(2, b"\0\0", add_length_prefix(2, server_name_list), b"\xfe\x0d\0\1\0")
    return build_tls_record(b"\1" + add_length_prefix(3, b"\3\3", bytes(33), b"\0\2\x13\1\1\0", extensions))


def test_tls_server_name_takes_precedence_over_dns():
    response_packet = build_udp_packet(DNS_RESPONSE, is_outbound=False, remote_port=53)
    hello_packet = build_tcp_packet(payload=build_tls_record(build_client_hello("other.example")))
    assert replay_host_and_source([response_packet, hello_packet]) == ("other.example", "tls")


@given(st.data(), st.sampled_from([(build_tls_record(CLIENT_HELLO), "tls"), (HTTP_REQUEST, "http")]))
def test_hello_with_any_segmentation_and_order_is_reassembled(data, stream_and_source):
    stream, expected_source = stream_and_source
    offsets = sorted({0, len(stream), *data.draw(st.lists(st.integers(1, len(stream)), max_size=5))})
    segments = [build_tcp_packet("A", stream[start:end], seq=1 + start) for start, end in pairwise(offsets)]
    packets = [SYN_PACKET, *data.draw(st.permutations(segments))]
    assert replay_host_and_source(packets) == ("www.example.org", expected_source)


def test_tls_hello_in_two_records_after_starttls_is_parsed():
    command = b"STARTTLS\r\n"
    records = build_tls_record(CLIENT_HELLO[:30]) + build_tls_record(CLIENT_HELLO[30:])
    packets = [SYN_PACKET, build_tcp_packet("A", command), build_tcp_packet("A", records, seq=1 + len(command))]
    assert replay_host_and_source(packets) == ("www.example.org", "tls")


def test_tls_application_data_without_a_lookup_has_no_host():
    assert replay_host_and_source([build_tcp_packet(payload=b"\x17\x03\x03 encrypted")]) == (None, None)


@pytest.mark.parametrize(
    ("server_name", "expected"), [("public.example", "www.example.org"), ("other.example", "other.example")]
)
def test_ech_hello_takes_the_resolved_name_only_for_a_public_name(server_name, expected):
    response_packet = build_udp_packet(build_https_response(IPV4_HINT, ECH_CONFIG), is_outbound=False, remote_port=53)
    hello_packet = build_tcp_packet("PA", build_ech_hello(server_name))
    host, _ = replay_host_and_source([response_packet, SYN_PACKET, hello_packet])
    assert host == expected


@pytest.mark.parametrize("header_value", [b"10.1.2.3", b"10.1.2.3:80", b"[::1]:80", b""])
def test_http_host_header_without_a_name_yields_no_host(header_value):
    packet = build_tcp_packet(payload=b"GET / HTTP/1.1\r\nHost: " + header_value + b"\r\n\r\n")
    assert replay_host_and_source([packet]) == (None, None)


@pytest.mark.parametrize(
    "messages",
    [
        [b"CONNECT www.example.org:443 HTTP/1.1\r\nHost: proxy.example\r\n\r\n"],
        [b"\5\1\0", SOCKS5_REQUEST],
        [b"\4\1\1\xbb\0\0\0\1user\0www.example.org\0"],
    ],
    ids=["http", "socks5", "socks4a"],
)
def test_proxy_request_names_the_target_host(messages):
    packets = [build_tcp_packet("S", seq=0, remote_port=PROXY_PORT)]
    sequence = 1
    for message in messages:
        packets.append(build_tcp_packet("PA", message, seq=sequence, remote_port=PROXY_PORT))
        sequence += len(message)
    assert replay_host_and_source(packets, PROXY_PORT) == ("www.example.org", "proxy")
