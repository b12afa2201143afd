import sys

import pytest

from capture.connection import Connection
from capture.live.socket_owners.bound_sockets import BoundSocket, parse_socket_table
from capture.live.socket_owners.listeners import (
    MIN_UDP_AGE_SECONDS,
    RECONCILE_SECONDS,
    ListenerTable,
    find_answering_ports,
)
from capture.process import Process

SERVER = Process(10, "/usr/bin/server")
BROWSER = Process(11, "/usr/bin/browser")
TCP_SOCKET = BoundSocket("tcp", "::", 8080, 1)
UDP_SOCKET = BoundSocket("udp", "0.0.0.0", 45000, 2)


@pytest.fixture
def table():
    return ListenerTable(range(32768, 61000))


def list_owners(table, sockets, now):
    return [(listener.port, listener.process.pid) for listener in table.reconcile(sockets, now)]


def test_socket_without_close_event_is_unlisted_at_next_reconciliation(table):
    table.add_server_socket(TCP_SOCKET.inode, SERVER, is_udp=False, now=0)
    assert list_owners(table, [TCP_SOCKET], 0) == [(8080, 10)]
    assert not table.is_reconciliation_due(1)
    assert table.is_reconciliation_due(RECONCILE_SECONDS)
    assert list_owners(table, [], RECONCILE_SECONDS) == []


def test_owner_survives_one_incomplete_reading_of_the_kernel_list(table):
    table.add_server_socket(TCP_SOCKET.inode, SERVER, is_udp=False, now=0)
    table.reconcile([TCP_SOCKET], 0)
    table.reconcile([], 100)
    assert list_owners(table, [TCP_SOCKET], 200) == [(8080, 10)]


def test_udp_socket_on_chosen_high_port_is_listed_after_minimum_age(table):
    table.add_server_socket(UDP_SOCKET.inode, SERVER, is_udp=True, now=0)
    assert list_owners(table, [UDP_SOCKET], 0.1) == []
    assert table.is_reconciliation_due(MIN_UDP_AGE_SECONDS)
    assert list_owners(table, [UDP_SOCKET], MIN_UDP_AGE_SECONDS) == [(45000, 10)]
    assert not table.has_pending_changes


def test_udp_socket_that_connects_after_binding_causes_no_reconciliation(table):
    table.reconcile([], 0)
    table.add_server_socket(UDP_SOCKET.inode, BROWSER, is_udp=True, now=1)
    table.remove_socket(UDP_SOCKET.inode)
    assert not table.has_pending_changes
    assert not table.is_reconciliation_due(5)


@pytest.mark.parametrize(
    ("direction", "bytes_out", "expected"), [("in", 40, [(45000, 10)]), ("in", 0, []), ("out", 40, [])]
)
def test_udp_socket_on_assigned_port_is_listed_only_after_answering(table, direction, bytes_out, expected):
    assert list_owners(table, [UDP_SOCKET], 0) == []
    connection = Connection(
        proto="udp",
        local_ip="10.0.0.1",
        local_port=45000,
        remote_ip="10.0.0.2",
        remote_port=50000,
        direction=direction,
        start=0,
        end=0,
        packets=2,
        bytes_out=bytes_out,
        bytes_in=40,
        host=None,
        host_source=None,
        client=None,
        process=SERVER,
    )
    table.add_answering_ports(find_answering_ports([connection, None]))
    assert list_owners(table, [UDP_SOCKET], 5) == expected
    assert list_owners(table, [UDP_SOCKET], 500) == expected
    assert list_owners(table, [UDP_SOCKET._replace(inode=3)], 600) == []


def test_programs_that_share_a_port_are_listed_and_unlisted_separately(table):
    sockets = [BoundSocket("udp", "0.0.0.0", 5353, inode) for inode in range(3)]
    for inode, owner in enumerate([SERVER, SERVER._replace(pid=12), BROWSER]):
        table.add_server_socket(inode, owner, is_udp=True, now=0)
    assert list_owners(table, sockets, 5) == [(5353, 10), (5353, 11)]
    table.remove_socket(2)
    assert table.is_reconciliation_due(5)
    assert list_owners(table, sockets[:2], 5) == [(5353, 10)]


def test_existing_udp_socket_is_listed_if_its_port_was_evidently_chosen(table):
    endpoints = [("0.0.0.0", port) for port in (5683, 40000, 40001, 51820, 62000)] + [("::", 40001)]
    sockets = [BoundSocket("udp", *endpoint, inode) for inode, endpoint in enumerate(endpoints)]
    for bound_socket in sockets:
        table.add_existing_socket(bound_socket, SERVER, 0)
    assert {listener.port for listener in table.reconcile(sockets, 0)} == {5683, 40001, 51820, 62000}


def test_socket_without_open_event_is_listed_with_unknown_owner(table):
    assert list_owners(table, [TCP_SOCKET], 0) == []
    assert list_owners(table, [TCP_SOCKET], MIN_UDP_AGE_SECONDS) == [(8080, None)]


@pytest.mark.skipif(sys.byteorder != "little", reason="the table is in host byte order")
@pytest.mark.parametrize(("proto", "state"), [("tcp", "0A"), ("udp", "07")])
def test_socket_table_yields_only_sockets_without_a_peer(proto, state):
    rows = [
        ("0100007F:1F90", state),
        ("0000000000000000FFFF00000100000A:0035", state),
        ("B80D0120000000000000000001000000:CA6C", state),
        ("0100007F:9C40", "01"),
    ]
    lines = [f"0: {local} 0:0 {state} 0:0 0:0 0 1000 0 {inode} 1" for inode, (local, state) in enumerate(rows)]
    assert list(parse_socket_table(proto, ["sl local_address rem_address st", *lines])) == [
        (proto, "127.0.0.1", 8080, 0),
        (proto, "10.0.0.1", 53, 1),
        (proto, "2001:db8::1", 51820, 2),
    ]
