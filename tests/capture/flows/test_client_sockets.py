import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6

from tests.support.captures import LOCAL_IP, REMOTE_IP, build_pcap, replay_connections

DEVICE_IP = "192.168.7.40"
LOCAL_IPV6 = "fd07::23"
SSDP_GROUP = ("239.255.255.250", 1900)


def build_datagram(source_ip, source_port, destination_ip, destination_port):
    layer = IPv6 if ":" in source_ip else IP
    return layer(src=source_ip, dst=destination_ip) / UDP(sport=source_port, dport=destination_port) / b"x"


def get_last_direction(*packets):
    return replay_connections(build_pcap(packets), local=(LOCAL_IP, LOCAL_IPV6))[-1].direction


@pytest.mark.parametrize(
    ("local_ip", "query_destination", "reply_source"),
    [
        (LOCAL_IP, SSDP_GROUP, (DEVICE_IP, 1900)),
        (LOCAL_IP, SSDP_GROUP, (DEVICE_IP, 61500)),
        (LOCAL_IP, ("255.255.255.255", 9999), (DEVICE_IP, 9999)),
        (LOCAL_IP, (REMOTE_IP, 3478), ("198.51.100.10", 3479)),
        (LOCAL_IP, (REMOTE_IP, 69), (REMOTE_IP, 52000)),
        (LOCAL_IPV6, ("ff02::c", 3702), ("fd07::40", 3702)),
    ],
    ids=["ssdp", "ssdp-ephemeral", "broadcast", "stun", "tftp", "ws-discovery"],
)
def test_reply_from_another_endpoint_is_outbound(local_ip, query_destination, reply_source):
    query = build_datagram(local_ip, 40000, *query_destination)
    reply = build_datagram(*reply_source, local_ip, 40000)
    _, connection = replay_connections(build_pcap([query, (3, reply)]), local=[local_ip])
    assert (connection.direction, connection.remote_ip, connection.remote_port) == ("out", *reply_source)
    assert (connection.local_port, connection.bytes_out, connection.bytes_in) == (40000, 0, len(reply))


@pytest.mark.parametrize(
    ("local_port", "remote_port", "reply_port", "delay_seconds"),
    [(40000, 9999, 40000, 31), (40000, 9999, 40001, 1), (27015, 9999, 27015, 1), (51820, 51820, 51820, 1)],
    ids=["late", "other-socket", "fixed-port", "equal-ports"],
)
def test_unsolicited_datagram_is_inbound(local_port, remote_port, reply_port, delay_seconds):
    query = build_datagram(LOCAL_IP, local_port, REMOTE_IP, remote_port)
    assert get_last_direction(query, (delay_seconds, build_datagram(DEVICE_IP, 50000, LOCAL_IP, reply_port))) == "in"


def test_repeated_query_renews_the_timeout():
    queries = [(seconds, build_datagram(LOCAL_IP, 40000, *SSDP_GROUP)) for seconds in range(0, 200, 50)]
    assert get_last_direction(*queries, (152, build_datagram(DEVICE_IP, 61500, LOCAL_IP, 40000))) == "out"


def test_request_to_a_server_that_also_opens_flows_is_inbound():
    packets = [
        build_datagram(DEVICE_IP, 50000, LOCAL_IP, 45000),
        build_datagram(LOCAL_IP, 45000, DEVICE_IP, 50000),
        build_datagram(LOCAL_IP, 45000, REMOTE_IP, 3478),
        build_datagram("192.168.7.41", 50001, LOCAL_IP, 45000),
    ]
    assert get_last_direction(*enumerate(packets)) == "in"


def test_local_reply_from_an_ephemeral_port_is_outbound():
    request = build_datagram(DEVICE_IP, 50000, LOCAL_IP, 69)
    assert get_last_direction(request, (1, build_datagram(LOCAL_IP, 40000, DEVICE_IP, 50000))) == "out"


def test_reply_after_many_other_client_sockets_is_still_outbound():
    other_ports = [port for port in range(32768, 65536, 17) if port != 40000]
    other_queries = [(1, build_datagram(LOCAL_IP, port, REMOTE_IP, 9999)) for port in other_ports]
    query = build_datagram(LOCAL_IP, 40000, *SSDP_GROUP)
    assert get_last_direction(query, *other_queries, (2, build_datagram(DEVICE_IP, 61500, LOCAL_IP, 40000))) == "out"
