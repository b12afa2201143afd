"""The stored DNS lookups, as the `connections` command lists and searches them."""

import pytest
from scapy.layers.dns import DNS, DNSQR

from tests.support.captures import LOCAL_IP, build_pcap, build_udp_packet
from tests.support.commands import read_json_rows

NOERROR = 0
NXDOMAIN = 3


def build_lookup_packets(name, rcode, transaction_id):
    query = DNS(id=transaction_id, qd=DNSQR(qname=name))
    response = DNS(id=transaction_id, qr=1, rcode=rcode, qd=DNSQR(qname=name))
    seconds = transaction_id / 100
    return [
        (seconds, build_udp_packet(bytes(query), remote_port=53)),
        (seconds, build_udp_packet(bytes(response), is_outbound=False, remote_port=53)),
    ]


def list_connections(directory, packets, *options):
    path = directory / "capture.pcap"
    path.write_bytes(build_pcap(packets))
    return read_json_rows("connections", path, "--local", LOCAL_IP, *options)


def test_search_matches_queried_names_and_lists_their_outcomes(tmp_path):
    packets = build_lookup_packets("mail.example", NOERROR, 1) + build_lookup_packets("typo.example", NXDOMAIN, 2)
    (row,) = list_connections(tmp_path, packets, "--search", "typo")
    assert row["asked"] == ["mail.example", "typo.example"]
    assert row["not_found"] == ["typo.example"]
    assert not list_connections(tmp_path, packets, "--search", "other")


@pytest.mark.parametrize(
    ("has_ntp_connection", "options", "expected_ports"),
    [(True, [], [123]), (True, ["--search", "udp"], [123]), (True, ["--search", "mail"], [53]), (False, [], [53])],
)
def test_fold_hides_lookups_unless_searched_for_or_nothing_else_matches(
    tmp_path, has_ntp_connection, options, expected_ports
):
    packets = build_lookup_packets("mail.example", NOERROR, 1)
    if has_ntp_connection:
        packets.append((1, build_udp_packet(remote_port=123)))
    assert [row["remote_port"] for row in list_connections(tmp_path, packets, "--fold", *options)] == expected_ports
