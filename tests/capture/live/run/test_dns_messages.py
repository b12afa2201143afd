"""The strict DNS parser of a run."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.dns import DNS, DNSQR, DNSRROPT

from capture.live.run.dns_messages import DnsStream, parse_plain_query

QUESTION = DNSQR(qname="WWW.Example.org")
QUERY = bytes(DNS(qd=[QUESTION]))
EDNS_QUERY = bytes(DNS(qd=[QUESTION], ar=[DNSRROPT()]))


@pytest.mark.parametrize("message", [QUERY, EDNS_QUERY])
def test_plain_query_gives_its_name_but_not_if_cut_or_extended(message):
    assert parse_plain_query(message) == "www.example.org"
    assert {parse_plain_query(message[:size]) for size in range(len(message))} == {None}
    assert parse_plain_query(message + b"\0") is None


@pytest.mark.parametrize(
    "message",
    [
        bytes(DNS(qd=[QUESTION, DNSQR(qname="secret.example")])),
        bytes(DNS(qd=[QUESTION], qr=1)),
        bytes(DNS(qd=[QUESTION], opcode=5)),
        bytes(DNS(qd=[DNSQR(qname="example.org:secret.example")])),
        QUERY.replace(b"\3WWW\7Example", b"\13WWW.Example"),
        QUERY.replace(b"\3org\0", b"\xc0\x0c"),
    ],
)
def test_message_that_could_name_another_host_is_opaque(message):
    assert parse_plain_query(message) is None


@given(st.integers(0, len(EDNS_QUERY) - 1), st.binary(max_size=3))
def test_damaged_query_is_opaque_or_agrees_with_scapy(offset, replacement):
    message = EDNS_QUERY[:offset] + replacement + EDNS_QUERY[offset + 1 :]
    if name := parse_plain_query(message):
        assert [question.qname.lower() for question in DNS(message).qd] == [f"{name}.".encode()]


@given(st.lists(st.binary(max_size=20), min_size=1), st.lists(st.integers(0, 200)), st.integers(0, 5))
def test_stream_gives_each_message_once_across_retransmissions_and_wraparound(messages, cuts, overlap):
    data = b"".join(len(message).to_bytes(2) + message for message in messages)
    stream = DnsStream()
    actual = []
    for start, end in pairwise(sorted({0, len(data), *(cut for cut in cuts if cut < len(data))})):
        resent_start = max(0, start - overlap)
        actual += stream.add_segment((resent_start - 9) % 2**32, data[resent_start:end])
        assert stream.add_segment((end + 1 - 9) % 2**32, b"after a gap") is None
        assert stream.add_segment(2**32 - 10, b"before the start") is None
    assert actual == messages
