"""Which connections count as refused, and for how long."""

import pytest

from netappmine.engine.queries.refusals import REFUSAL_WINDOW, RefusalLog, is_refused_by_peer
from tests.support.captures import build_pcap, build_tcp_packet, replay_single_connection

SYN = build_tcp_packet("S")
SYN["TCP"].options = [("MSS", 1460)]
SYN_ACK = build_tcp_packet("SA", is_outbound=False)
SYN_ACK["TCP"].options = [("MSS", 1460)]
RESET = build_tcp_packet("RA", is_outbound=False)


def replay_connection(packets):
    return replay_single_connection(build_pcap(packets))


@pytest.mark.parametrize(
    ("packets", "expected"),
    [
        ([SYN, RESET], True),
        ([SYN, SYN, RESET], True),
        ([SYN, SYN], False),
        ([SYN, SYN_ACK], False),
        ([SYN, SYN_ACK, build_tcp_packet("R")], False),
        ([SYN, SYN_ACK, build_tcp_packet("A"), RESET], False),
        ([build_tcp_packet("PA", bytes(300)), RESET], False),
    ],
)
def test_only_a_reset_in_reply_to_a_syn_is_a_refusal(packets, expected):
    assert is_refused_by_peer(replay_connection(packets)) == expected


def test_refusal_is_listed_once_until_its_window_ends():
    connection = replay_connection([SYN, RESET])
    log = RefusalLog()
    log.add_updates([(1, connection), (1, connection), (2, None)], now=5)
    assert [refusal.rule_id for refusal in log.list_recent(REFUSAL_WINDOW)] == [None]
    log.add_blocked_connection(connection, rule_id=7, now=5)
    assert [refusal.rule_id for refusal in log.list_recent(REFUSAL_WINDOW)] == [7]
    assert log.list_recent(REFUSAL_WINDOW + 5) == []
