"""The policy for new programs, with the real enforcer."""

import sys

import pytest

from capture.live.enforcer.netfilter import MAX_QUEUE_LENGTH
from tests.live.test_rules import can_connect, create_known_apps, list_nftables, run_block_command, wait_for_stored_apps
from tests.support.commands import read_json_rows
from tests.support.testbed import SERVER_IP, SERVER_IPV6
from tests.support.waiting import wait_until, wait_until_equal

CLIENT_SOURCE = """
import socket, sys
with socket.create_connection((sys.argv[2], 7000), timeout=60) as client:
    client.sendall(b"hello")
    client.shutdown(socket.SHUT_WR)
    client.recv(99)
"""
FLOOD_SOURCE = """
import socket, sys, time
sent_count = 0
for index in range(12_000):
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        try:
            sent_count += client.sendto(b"x", (sys.argv[1], 7000))
        except PermissionError:
            pass
    time.sleep(0.01 if index < 100 else 0)
print(sent_count)
"""


@pytest.mark.parametrize(
    ("answer", "expected"), [("allow", [True, True]), ("allow-destination", [True, False]), ("block", [False, False])]
)
def test_first_connection_is_held_until_the_answer(testbed, answer, expected):
    testbed.server.run_ip_commands("addr add 45.9.1.1 dev lo")
    testbed.client.run_ip_commands(f"route add default via {SERVER_IP}")
    testbed.start_monitor()
    (known_app,) = create_known_apps(testbed, "known.py")
    run_block_command(testbed, "new-programs", "ask")
    new_app = testbed.write_script("new.py", CLIENT_SOURCE)
    client = testbed.client.start(sys.executable, "-IS", new_app, "tcp", "45.9.1.1")
    (question,) = wait_until(lambda: read_json_rows("block", "questions", "--db", testbed.database))
    assert (question["app"], question["ip"], question["held"]) == ("new.py", "45.9.1.1", True)
    assert can_connect(testbed, known_app)
    assert client.poll() is None

    run_block_command(testbed, "answer", "new.py", answer)
    assert [client.wait(10) == 0, can_connect(testbed, new_app, SERVER_IPV6)] == expected
    assert testbed.get_status().questions == ()


@pytest.mark.needs("nft")
def test_denied_program_stays_new_until_it_is_allowed(testbed):
    testbed.start_monitor()
    (known_app,) = create_known_apps(testbed, "known.py")
    new_app = testbed.copy_traffic_script("new.py")
    for _ in range(2):
        run_block_command(testbed, "new-programs", "deny", "--yes")
        assert [can_connect(testbed, known_app), can_connect(testbed, new_app)] == [True, False], (
            f"an expired lease lets all packets pass; the monitor's losses are {testbed.get_status().losses}"
        )
        wait_for_stored_apps(testbed, "new.py")
        run_block_command(testbed, "new-programs", "allow")
    run_block_command(testbed, "new-programs", "deny", "--yes")
    run_block_command(testbed, "allow", "--app", "new.py")
    assert can_connect(testbed, new_app)
    run_block_command(testbed, "new-programs", "allow")
    wait_until_equal(lambda: list_nftables(testbed), "")


def test_flood_of_a_held_program_does_not_fill_the_packet_queue(testbed):
    testbed.start_monitor()
    (known_app,) = create_known_apps(testbed, "known.py")
    run_block_command(testbed, "new-programs", "ask")
    sent_count = int(testbed.client.run_script(SERVER_IP, script=testbed.write_script("flood.py", FLOOD_SOURCE)))
    assert sent_count < MAX_QUEUE_LENGTH / 2
    assert can_connect(testbed, known_app)
