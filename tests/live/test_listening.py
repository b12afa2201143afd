"""Which live sockets are listed as servers."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from sqlalchemy import select

from capture.live.socket_owners.listeners import MIN_UDP_AGE_SECONDS
from netappmine.daemon.ipc.monitor_client import read_listening_sockets
from netappmine.store.database import Database
from netappmine.store.schema import listeners
from tests.support.testbed import CLIENT_IP, SERVER_IP
from tests.support.waiting import wait_until_equal

IPPROTO_MPTCP = 262
LISTING_TIMEOUT_SECONDS = 10
"""Shorter than the interval of the periodic reconciliation, so that a missed event fails the test."""
CONSOLE_SOURCE = f"""
import sys
from socket import *

def bind_udp(port):
    udp_socket = socket(type=SOCK_DGRAM)
    udp_socket.setsockopt(SOL_SOCKET, SO_REUSEADDR, 1)
    udp_socket.bind(("", port))
    udp_socket.settimeout(10)
    return udp_socket

PEER = "{SERVER_IP}", 7000
for line in sys.stdin:
    result = None
    exec(line)
    print(result, flush=True)
"""
CALLER_SOURCE = f"""
import socket, sys
caller = socket.socket(type=socket.SOCK_DGRAM)
caller.sendto(b"hello", ("{CLIENT_IP}", int(sys.argv[1])))
"""


def start_console(testbed, name):
    """Start a monitored program. Return a function that runs one line in it and returns its `result`."""
    script = testbed.write_script(name, CONSOLE_SOURCE)
    process = testbed.client.start(sys.executable, "-IS", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def execute_line(line):
        print(line, file=process.stdin, flush=True)
        result = process.stdout.readline()
        assert result, f"{name} exited on {line!r}"
        return result.strip()

    return execute_line


def wait_for_listeners(testbed, expected):
    def get_listeners():
        return {(listener.app, listener.proto, listener.port) for listener in read_listening_sockets(testbed.database)}

    wait_until_equal(get_listeners, expected, LISTING_TIMEOUT_SECONDS)


def test_client_sockets_are_neither_listed_nor_stored(testbed):
    testbed.start_monitor()
    execute_line = start_console(testbed, "mixed.py")
    execute_line("server = bind_udp(45000)")
    execute_line("automatic = bind_udp(0); automatic.sendto(b'x', PEER)")
    execute_line("connected = bind_udp(3000); connected.connect(PEER); connected.send(b'x')")
    for port in range(3001, 3021):
        execute_line(f"brief = bind_udp({port}); brief.sendto(b'x', PEER); brief.recv(9); brief.close()")
    time.sleep(2 * MIN_UDP_AGE_SECONDS)  # long enough for a client socket to be listed by mistake
    wait_for_listeners(testbed, {("mixed.py", "udp", 45000)})
    execute_line("server.connect(PEER)")
    wait_for_listeners(testbed, set())
    testbed.stop_monitor()
    with Database(testbed.database) as database, database.open_transaction() as db_connection:
        assert db_connection.scalars(select(listeners.c.port)).all() == [45000]


@pytest.mark.parametrize("options", [[], ["--no-probe"]], ids=["probe", "psutil"])
def test_existing_server_on_assigned_port_is_listed_after_answering(testbed, options):
    execute_line = start_console(testbed, "daemon.py")
    execute_line("fixed = bind_udp(5683); client = bind_udp(0); client.sendto(b'x', PEER)")
    port = int(execute_line("server = bind_udp(0); result = server.getsockname()[1]"))
    testbed.start_monitor(*options)
    wait_for_listeners(testbed, {("daemon.py", "udp", 5683)})
    testbed.server.run(sys.executable, "-ISc", CALLER_SOURCE, port)
    execute_line("server.sendto(*server.recvfrom(9))")
    wait_for_listeners(testbed, {("daemon.py", "udp", 5683), ("daemon.py", "udp", port)})


def test_closing_one_of_two_sockets_on_a_port_unlists_its_owner(testbed):
    testbed.start_monitor()
    consoles = [start_console(testbed, name) for name in ("first.py", "second.py")]
    for execute_line in consoles:
        execute_line("server = bind_udp(5353)")
    wait_for_listeners(testbed, {("first.py", "udp", 5353), ("second.py", "udp", 5353)})
    consoles[1]("server.close()")
    wait_for_listeners(testbed, {("first.py", "udp", 5353)})


@pytest.mark.parametrize("protocol", [socket.IPPROTO_TCP, IPPROTO_MPTCP])
@pytest.mark.parametrize("close_statement", ["server.close()", "server.shutdown(SHUT_RDWR); server.close()"])
def test_tcp_listener_is_unlisted_when_closed(testbed, protocol, close_statement):
    if protocol == IPPROTO_MPTCP:
        if not Path("/proc/sys/net/mptcp").exists():
            pytest.skip("the kernel has no MPTCP")
        testbed.client.run("sysctl", "net.mptcp.enabled=1")  # for this network namespace alone
    testbed.start_monitor()
    execute_line = start_console(testbed, "web.py")
    execute_line(f"server = socket(proto={protocol}); server.bind(('', 8080)); server.listen()")
    wait_for_listeners(testbed, {("web.py", "tcp", 8080)})
    execute_line(close_statement)
    wait_for_listeners(testbed, set())
