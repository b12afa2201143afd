"""Address zones from the prefixes of real interfaces."""

import sys

from tests.support.commands import read_json_rows

SENDER_SOURCE = """
import socket, sys
for address in sys.argv[1:]:
    sender = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    sender.sendto(b"hello", (address, 9))
"""


def test_interface_prefixes_decide_zones_live_and_in_the_recording(testbed):
    own_addresses = ["10.99.0.1/22", "203.0.113.1/26", "2001:db8:5::1/64"]
    peer_addresses = ["10.99.1.255/22", "203.0.113.2/26", "2001:db8:5::2/64", "203.0.113.70/32"]
    testbed.client.add_veth_pair("campus", testbed.server, own_addresses, peer_addresses)
    testbed.client.run_ip_commands("route add 203.0.113.64/26 via 203.0.113.2")
    expected = {
        "10.99.1.255": "lan",
        "10.99.3.255": "broadcast",
        "203.0.113.2": "lan",
        "203.0.113.63": "broadcast",
        "203.0.113.70": "internet",
        "2001:db8:5::2": "lan",
    }
    recording = testbed.directory / "live.pcapng"
    testbed.start_monitor("--record", recording)
    testbed.client.run(sys.executable, "-ISc", SENDER_SOURCE, *expected)
    testbed.stop_monitor()
    for source in (testbed.database, recording):
        datagrams = [row for row in read_json_rows("connections", source) if row["remote_port"] == 9]
        assert {row["remote_ip"]: row["zone"] for row in datagrams} == expected
