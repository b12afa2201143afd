"""Keeping an application to a VPN, with the real enforcer."""

import subprocess
import sys

import pytest

from tests.live.test_rule_model import send_command
from tests.live.test_rules import run_block_command
from tests.support.paths import SCRIPTS_DIRECTORY
from tests.support.router import Router

REMOTE_IP = "45.9.1.1"
SNIFFER = f"""
import socket, sys
sniffer = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
sniffer.bind(("wire", 0x0800))
print("ready", flush=True)
sys.stdin.readline()
sniffer.setblocking(False)
destinations = []
try:
    for _ in range(10_000):
        destinations.append(socket.inet_ntoa(sniffer.recv(99)[16:20]))
except BlockingIOError:
    print(destinations.count("{REMOTE_IP}"), flush=True)
"""


@pytest.mark.parametrize("proto", ["tcp", "udp"])
def test_no_packet_leaves_outside_the_vpn_when_it_goes_down_in_mid_connection(testbed, proto):
    router = Router(testbed)
    router.route_through("vpn")
    testbed.server.run_ip_commands(f"addr add {REMOTE_IP} dev lo")
    testbed.server.start_script(
        *(testbed.directory / "server.log", REMOTE_IP, "{}", 7100, "--", REMOTE_IP),
        script=SCRIPTS_DIRECTORY / "echo_server.py",
    )
    sniffer = testbed.server.start_script(script=testbed.write_script("sniffer.py", SNIFFER))
    script = testbed.write_script("torrent.py", (SCRIPTS_DIRECTORY / "socket_worker.py").read_text())
    testbed.start_monitor()
    run_block_command(testbed, "add", "--app", script, "--except-interface", "vp*")
    worker = testbed.client.start(sys.executable, "-IS", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert send_command(worker, "open_flow", "old", proto, REMOTE_IP, 7100, "aa")

    router.route_through("wire")
    assert not send_command(worker, "exchange_payload", "old", "bb")
    assert not send_command(worker, "open_flow", "new", proto, REMOTE_IP, 7100, "cc")
    send_command(worker, "close_socket", "old")
    assert sniffer.communicate("\n")[0] == "0\n"

    router.route_through("vpn")
    assert send_command(worker, "open_flow", "later", proto, REMOTE_IP, 7100, "dd")
