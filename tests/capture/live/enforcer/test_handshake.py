import random

import pytest

from capture.live.enforcer.handshake import Handshake, HandshakeState
from sample_pcaps.synthesis import build_client_hello

HELLO = build_client_hello("news.example")
TLS_RECORD = b"\x16\3\1" + len(HELLO).to_bytes(2) + HELLO
SOCKS_NEGOTIATION = b"\5\2\0\2"
SOCKS_PASSWORD = b"\1\1u\2pw"
SOCKS_DOMAIN_REQUEST = b"\5\1\0\3\x0cnews.example\1\xbb"
SOCKS_ADDRESS_REQUEST = b"\5\1\0\1\x2d\x09\1\1\1\xbb"


def read_segments(segments, sequence=(1 << 32) - 3):
    handshake = Handshake()
    for segment in (b"", *segments):
        handshake.add_segment(sequence % (1 << 32), segment)
        sequence += len(segment)
    return handshake


@pytest.mark.parametrize(
    ("segments", "state", "host", "is_proxied", "proxied_ip"),
    [
        ([], HandshakeState.EMPTY, None, False, None),
        ([b"hello"], HandshakeState.COMPLETE, None, False, None),
        ([TLS_RECORD[:20]], HandshakeState.PARTIAL, None, False, None),
        ([TLS_RECORD[:20], TLS_RECORD[20:]], HandshakeState.COMPLETE, "news.example", False, None),
        ([b"GET / HTTP/1.1\r\n", b"Host: news.example\r\n"], HandshakeState.COMPLETE, "news.example", False, None),
        ([b"GET http://news.example/ HTTP/1.1\r\n\r\n"], HandshakeState.COMPLETE, "news.example", True, None),
        ([b"CONNECT news.example:443 HTTP/1.1\r\n\r\n"], HandshakeState.COMPLETE, "news.example", True, None),
        ([b"CONNECT [2a00::1]:443 HTTP/1.1\r\n\r\n"], HandshakeState.TUNNELED, None, True, "2a00::1"),
        ([SOCKS_NEGOTIATION, SOCKS_PASSWORD], HandshakeState.EMPTY, None, False, None),
        ([SOCKS_NEGOTIATION, SOCKS_PASSWORD, SOCKS_PASSWORD], HandshakeState.COMPLETE, None, False, None),
        (
            [SOCKS_NEGOTIATION, SOCKS_PASSWORD, SOCKS_DOMAIN_REQUEST],
            HandshakeState.COMPLETE,
            "news.example",
            True,
            None,
        ),
        ([SOCKS_NEGOTIATION + SOCKS_DOMAIN_REQUEST + TLS_RECORD], HandshakeState.COMPLETE, "news.example", True, None),
        ([SOCKS_NEGOTIATION, SOCKS_DOMAIN_REQUEST[:9]], HandshakeState.PARTIAL, None, False, None),
        ([SOCKS_NEGOTIATION, SOCKS_ADDRESS_REQUEST], HandshakeState.TUNNELED, None, True, "45.9.1.1"),
        (
            [SOCKS_NEGOTIATION, SOCKS_ADDRESS_REQUEST, TLS_RECORD],
            HandshakeState.COMPLETE,
            "news.example",
            True,
            "45.9.1.1",
        ),
        ([b"\4\1\1\xbb\0\0\0\1u\0news.example\0"], HandshakeState.COMPLETE, "news.example", True, None),
        ([b"\4\1\1\xbb\x2d\x09\1\1u\0"], HandshakeState.TUNNELED, None, True, "45.9.1.1"),
    ],
)
def test_handshake_reports_destination(segments, state, host, is_proxied, proxied_ip):
    handshake = read_segments(segments)
    actual = handshake.state, handshake.host, handshake.is_proxied, handshake.proxied_ip
    assert actual == (state, host, is_proxied, proxied_ip)


def test_retransmitted_socks_negotiation_changes_nothing():
    handshake = read_segments([SOCKS_NEGOTIATION], sequence=100)
    handshake.add_segment(100, SOCKS_NEGOTIATION)
    assert (handshake.state, handshake.next_sequence) == (HandshakeState.EMPTY, 100 + len(SOCKS_NEGOTIATION))


def test_segment_after_skipped_bytes_is_not_partial():
    handshake = read_segments([], sequence=100)
    handshake.skip_stream()
    handshake.add_segment(5000, b"more data")
    assert handshake.state is HandshakeState.COMPLETE


def test_host_is_found_however_the_stream_is_segmented():
    generator = random.Random(1)
    for stream in (TLS_RECORD, SOCKS_NEGOTIATION + SOCKS_PASSWORD + SOCKS_DOMAIN_REQUEST):
        for _ in range(200):
            offsets = sorted(generator.sample(range(1, len(stream)), 4))
            segments = [stream[start:end] for start, end in zip([0, *offsets], [*offsets, None], strict=True)]
            assert read_segments(segments).host == "news.example"
