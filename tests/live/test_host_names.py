"""Which program's DNS lookup names a live connection, and what `forget` removes from the helper."""

import pytest
from scapy.layers.dns import DNS, DNSQR

from tests.support.commands import run_netappmine
from tests.support.testbed import SERVER_IP
from tests.support.waiting import wait_until_equal

CLIENT_SOURCE = f"""
import socket, sys
for action in sys.argv[1:]:
    if action.isdecimal():
        socket.create_connection(("{SERVER_IP}", int(action)), 5).close()
    else:
        with socket.socket(type=socket.SOCK_DGRAM) as resolver:
            resolver.settimeout(5)
            resolver.connect(("{SERVER_IP}", 53))
            resolver.send(bytes.fromhex(action))
            resolver.recv(512)
"""


@pytest.fixture
def run_client(testbed):
    """Return a function that runs a named script. Each action is a name to look up or a port to connect to."""
    testbed.server.start_script("resolve", SERVER_IP)
    testbed.start_monitor()

    def run_script(file_name, *actions):
        script = testbed.write_script(file_name, CLIENT_SOURCE)
        arguments = [
            action if isinstance(action, int) else bytes(DNS(qd=[DNSQR(qname=action)])).hex() for action in actions
        ]
        testbed.client.run_script(*arguments, script=script)

    return run_script


def get_hosts_by_port(connections):
    return {connection.remote_port: connection.host for connection in connections if connection.proto == "tcp"}


def test_lookup_names_only_its_own_programs_connections(testbed, run_client):
    run_client("mailer.py", "mail.example")
    run_client("browser.py", "news.example", 7000)
    run_client("mailer.py", 7001)
    run_client("other.py", 7002)
    assert get_hosts_by_port(testbed.stop_monitor()) == {7000: "news.example", 7001: "mail.example", 7002: None}


def test_erased_name_is_not_attached_again(testbed, run_client):
    run_client("mailer.py", "mail.example")
    run_client("browser.py", "hushhush.example", 7000)
    wait_until_equal(lambda: get_hosts_by_port(testbed.read_connections()), {7000: "hushhush.example"})
    run_netappmine("forget", "--db", testbed.database, "--app", "browser.py", "--yes", check=True)
    run_client("browser.py", 7001)
    run_client("mailer.py", 7002)
    assert get_hosts_by_port(testbed.stop_monitor()) == {7001: None, 7002: "mail.example"}
    assert not any(b"hushhush" in file.read_bytes() for file in testbed.directory.glob("live.db*") if file.is_file())
