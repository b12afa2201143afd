from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import CookedLinux, Ether

from capture.files.pcapng_constants import OPTION_COMMENT
from tests.capture.link_frames import (
    LINKTYPE_ETHERNET,
    LINKTYPE_LINUX_SLL,
    PACKET_HOST,
    PACKET_OTHERHOST,
    PACKET_OUTGOING,
)
from tests.support.captures import LOCAL_IP, REMOTE_IP, PcapngBuilder, build_pcap, build_udp_packet, replay_captures

LOCAL_MAC = "02:00:00:00:00:01"
ROUTER_MAC = "02:00:00:00:00:fe"
OTHER_HOST_PACKETS = [IP(src="10.0.0.9", dst=f"10.0.1.{index}") / UDP() for index in range(5)]


def infer_local_addresses(capture):
    _, summary = replay_captures(capture, local=())
    return summary.local


def build_exchange(client_ip, server_ip, client_port, client_mac=LOCAL_MAC):
    """Return a request to `server_ip` through the router, and its response."""
    layer = IPv6 if ":" in client_ip else IP
    return [
        Ether(src=client_mac, dst=ROUTER_MAC) / layer(src=client_ip, dst=server_ip) / UDP(sport=client_port, dport=443),
        Ether(src=ROUTER_MAC, dst=client_mac) / layer(src=server_ip, dst=client_ip) / UDP(sport=443, dport=client_port),
    ]


def test_busiest_host_is_assumed_local_with_the_other_addresses_of_its_mac():
    frames = [frame for index in range(9) for frame in build_exchange(LOCAL_IP, f"{11 + index}.0.0.1", 40000 + index)]
    frames += build_exchange("2001:db8::7", "2001:db8:9::1", 40000)
    local = infer_local_addresses(build_pcap(frames, LINKTYPE_ETHERNET))
    assert local.addresses == {LOCAL_IP, "2001:db8::7"}
    assert "assumed" in local.reason


def test_multicast_address_with_most_flows_is_not_local():
    packets = [IP(src=f"10.0.0.{min(index, 3)}", dst="224.0.0.251") / UDP(sport=9000 + index) for index in range(1, 6)]
    assert infer_local_addresses(build_pcap(packets)).addresses == {"10.0.0.3"}


def test_sll_direction_takes_precedence_over_the_flow_count():
    frames = [CookedLinux(pkttype=PACKET_OTHERHOST) / packet for packet in OTHER_HOST_PACKETS]
    frames.append(CookedLinux(pkttype=PACKET_OUTGOING) / build_udp_packet())
    assert infer_local_addresses(build_pcap(frames, LINKTYPE_LINUX_SLL)).addresses == {LOCAL_IP}


def test_forwarded_packet_does_not_make_its_source_local():
    forwarded = IP(src=REMOTE_IP, dst="172.17.0.2") / UDP(sport=443, dport=40000)
    frames = [
        CookedLinux(pkttype=PACKET_OUTGOING) / build_udp_packet(),
        CookedLinux(pkttype=PACKET_HOST) / build_udp_packet(is_outbound=False),
        CookedLinux(pkttype=PACKET_OUTGOING) / forwarded,
    ]
    assert infer_local_addresses(build_pcap(frames, LINKTYPE_LINUX_SLL)).addresses == {LOCAL_IP}


def test_process_annotation_takes_precedence_over_the_flow_count():
    capture = PcapngBuilder().add_interface()
    capture.add_packet(build_udp_packet(), options=[(OPTION_COMMENT, b"PID: 5\nCmd: /usr/bin/dig")])
    for packet in OTHER_HOST_PACKETS:
        capture.add_packet(packet)
    local = infer_local_addresses(capture.data)
    assert (local.addresses, local.reason) == ({LOCAL_IP}, "from the capture's process data")


def test_mirror_port_capture_selects_the_busiest_non_router_and_lists_the_other_hosts():
    frames = []
    for host_id, exchange_count in ((20, 6), (21, 5), (22, 4)):
        for index in range(exchange_count):
            for server_ip in ("192.168.7.1", f"{11 + index}.{host_id}.0.1"):
                frames += build_exchange(f"192.168.7.{host_id}", server_ip, 40000 + index, f"02:00:00:00:00:{host_id}")
    local = infer_local_addresses(build_pcap(frames, LINKTYPE_ETHERNET))
    assert local.addresses == {"192.168.7.20"}
    assert local.other_hosts == (("192.168.7.21",), ("192.168.7.22",))
