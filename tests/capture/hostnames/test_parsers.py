"""The payload parsers must not raise an exception or return an unbounded name on corrupted input."""

from hypothesis import given
from hypothesis import strategies as st

from capture.decode.packet import wrap_payload
from capture.hostnames import dns, http, quic, socks, tls
from sample_pcaps.synthesis import build_tls_record
from tests.capture.payloads import (
    CLIENT_HELLO,
    DNS_RESPONSE,
    ECH_CONFIG,
    HTTP_REQUEST,
    IPV4_HINT,
    SOCKS5_REQUEST,
    build_crypto_frame,
    build_https_response,
    build_quic_initial,
)

MAX_ESCAPED_NAME_LENGTH = 1100
"""A name has up to 253 bytes, and an escaped byte takes 4 characters."""
QUIC_INITIAL = build_quic_initial(1, build_crypto_frame(0, len(CLIENT_HELLO)))


def overwrite_bytes(message, offset, replacement):
    return message[:offset] + replacement + message[offset + len(replacement) :]


def assert_names_are_bounded(names):
    assert all(name is None or 0 < len(name) < MAX_ESCAPED_NAME_LENGTH for name in names)


@given(st.data(), st.sampled_from([DNS_RESPONSE, build_tls_record(CLIENT_HELLO), HTTP_REQUEST, QUIC_INITIAL]))
def test_parsers_with_a_truncated_and_corrupted_message_return_bounded_names(data, message):
    message = message[: data.draw(st.integers(1, len(message)))]
    for _ in range(3):
        offset = data.draw(st.integers(0, len(message) - 1))
        message = overwrite_bytes(message, offset, data.draw(st.binary(min_size=1, max_size=1)))
    quic_stream = quic.InitialStream()
    quic_stream.add_datagram(message)
    names = [
        tls.parse_records(message).host,
        http.parse_request(message).host,
        tls.parse_client_hello(quic_stream.data, "quic").host,
        *(name for _, name in dns.parse_announcement(wrap_payload(message))),
    ]
    if response := dns.parse_response(wrap_payload(message)):
        names += [response.name, *response.cnames]
    assert_names_are_bounded(names)


@given(st.integers(0, 140), st.binary(max_size=4))
def test_dns_parser_with_a_corrupted_https_record_returns_bounded_names(offset, replacement):
    message = overwrite_bytes(build_https_response(IPV4_HINT, ECH_CONFIG), offset, replacement)
    if response := dns.parse_response(wrap_payload(message)):
        assert_names_are_bounded([response.name, *response.ech_public_names])


@given(st.integers(0, len(SOCKS5_REQUEST) - 1), st.binary(max_size=4))
def test_socks_parser_with_a_corrupted_request_returns_a_bounded_name(offset, replacement):
    assert_names_are_bounded([socks.parse_requested_host(overwrite_bytes(SOCKS5_REQUEST, offset, replacement))])
