import socket

import pytest
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import ARP, CookedLinux, Ether

from capture.files.pcapng_constants import OPTION_IPV4_ADDRESS, OPTION_IPV6_ADDRESS
from capture.zones import NO_PREFIXES
from tests.capture.link_frames import LINKTYPE_ETHERNET, LINKTYPE_LINUX_SLL, PACKET_BROADCAST
from tests.support.captures import PcapngBuilder, build_pcap, replay_connections

LOCAL_MAC = "02:00:00:00:00:01"
GATEWAY_MAC = "02:00:00:00:00:02"
NEIGHBOR_MAC = "02:00:00:00:00:03"
BROADCAST_MAC = "ff:ff:ff:ff:ff:ff"
PRIVATE_IP = "10.0.0.7"
PUBLIC_IP = "131.111.8.7"
GLOBAL_IP = "2a02:8070:1:2::7"


def build_datagram(source_ip, destination_ip, source_port=40000, destination_port=9999):
    layer = IPv6 if ":" in source_ip else IP
    return layer(src=source_ip, dst=destination_ip) / UDP(sport=source_port, dport=destination_port)


def build_exchange(local_ip, remote_ip, remote_mac):
    return [
        Ether(src=LOCAL_MAC, dst=remote_mac) / build_datagram(local_ip, remote_ip),
        Ether(src=remote_mac, dst=LOCAL_MAC) / build_datagram(remote_ip, local_ip, 9999, 40000),
    ]


def get_zones(capture, **options):
    return {
        connection.remote_ip: connection.zone or NO_PREFIXES.get_zone(connection.remote_ip)
        for connection in replay_connections(capture, local=(PRIVATE_IP, PUBLIC_IP, GLOBAL_IP), **options)
    }


@pytest.mark.parametrize(
    ("packets", "expected"),
    [
        ([build_datagram(PRIVATE_IP, "10.0.1.255")], "broadcast"),
        ([IP(src=PRIVATE_IP, dst="10.0.1.255") / TCP(flags="S")], "lan"),
        ([build_datagram(PRIVATE_IP, "10.0.1.255"), build_datagram("10.0.1.255", "10.0.0.9")], "lan"),
    ],
    ids=["no-evidence", "tcp", "sends-elsewhere"],
)
def test_address_ending_in_255_is_a_host_only_with_unicast_traffic(packets, expected):
    assert get_zones(build_pcap(packets)) == {"10.0.1.255": expected}


@pytest.mark.parametrize(
    ("local_ip", "remote_ip", "expected"),
    [
        (PRIVATE_IP, "10.0.0.63", "broadcast"),
        (PUBLIC_IP, "131.111.9.255", "broadcast"),
        (PRIVATE_IP, "10.0.0.62", "lan"),
        (PRIVATE_IP, "8.8.8.255", "internet"),
        (PRIVATE_IP, "224.0.0.251", "multicast"),
    ],
)
def test_link_layer_broadcast_marks_only_a_plausible_broadcast_address(local_ip, remote_ip, expected):
    frame = Ether(src=LOCAL_MAC, dst=BROADCAST_MAC) / build_datagram(local_ip, remote_ip)
    assert get_zones(build_pcap([frame], LINKTYPE_ETHERNET)) == {remote_ip: expected}


def test_sll_header_marks_a_broadcast_address():
    frame = CookedLinux(pkttype=PACKET_BROADCAST) / build_datagram("10.0.0.9", "10.0.0.63", 123, 9999)
    assert get_zones(build_pcap([frame], LINKTYPE_LINUX_SLL), all_hosts=True) == {"10.0.0.63": "broadcast"}


@pytest.mark.parametrize(
    ("local_ip", "remote_ip", "remote_mac", "expected"),
    [
        (PUBLIC_IP, "131.111.9.40", NEIGHBOR_MAC, "lan"),
        (PUBLIC_IP, "131.111.8.40", GATEWAY_MAC, "internet"),
        (PUBLIC_IP, "9.9.9.9", NEIGHBOR_MAC, "internet"),
        (GLOBAL_IP, "2a02:8070:1:2::1", GATEWAY_MAC, "lan"),
        (GLOBAL_IP, "2a02:8070:1:3::40", NEIGHBOR_MAC, "lan"),
        (GLOBAL_IP, "2a02:8070:1:3::40", GATEWAY_MAC, "internet"),
    ],
)
def test_public_neighbor_is_on_link(local_ip, remote_ip, remote_mac, expected):
    frames = build_exchange(PUBLIC_IP, "8.8.8.8", GATEWAY_MAC) + build_exchange(local_ip, remote_ip, remote_mac)
    assert get_zones(build_pcap(frames, LINKTYPE_ETHERNET)) == {"8.8.8.8": "internet", remote_ip: expected}


@pytest.mark.parametrize(("remote_ip", "expected"), [("131.111.8.1", "lan"), ("8.8.8.8", "internet")])
@pytest.mark.parametrize("evidence", ["arp", "mdns"])
def test_arp_and_link_scope_multicast_count_only_within_the_site(evidence, remote_ip, expected):
    frames = build_exchange(PUBLIC_IP, remote_ip, GATEWAY_MAC)
    assert get_zones(build_pcap(frames, LINKTYPE_ETHERNET)) == {remote_ip: "internet"}
    arp_reply = ARP(op=2, hwsrc=GATEWAY_MAC, psrc=remote_ip, hwdst=LOCAL_MAC, pdst=PUBLIC_IP)
    payload = arp_reply if evidence == "arp" else build_datagram(remote_ip, "224.0.0.251")
    frames.append(Ether(src=GATEWAY_MAC, dst=LOCAL_MAC) / payload)
    assert get_zones(build_pcap(frames, LINKTYPE_ETHERNET)) == {remote_ip: expected}


def test_prefixes_that_pcapng_declares_decide_the_zone():
    options = [
        (OPTION_IPV4_ADDRESS, socket.inet_aton(PRIVATE_IP) + socket.inet_aton("255.255.252.0")),
        (OPTION_IPV4_ADDRESS, socket.inet_aton(PUBLIC_IP) + socket.inet_aton("255.255.255.192")),
        (OPTION_IPV4_ADDRESS, socket.inet_aton("198.18.0.1") + socket.inet_aton("255.254.0.0")),
        (OPTION_IPV6_ADDRESS, socket.inet_pton(socket.AF_INET6, GLOBAL_IP) + bytes([112])),
    ]
    expected = {
        "10.0.1.255": "lan",
        "10.0.3.255": "broadcast",
        "131.111.8.40": "lan",
        "131.111.8.63": "broadcast",
        "131.111.8.64": "internet",
        "198.18.0.9": "internet",
        "2a02:8070:1:2::40": "lan",
        "2a02:8070:1:2:1::40": "internet",
    }
    capture = PcapngBuilder().add_interface(options=options)
    for remote_ip in expected:
        capture.add_packet(build_datagram(GLOBAL_IP if ":" in remote_ip else PRIVATE_IP, remote_ip))
    assert get_zones(capture.data) == expected
