"""Scan this process's own sockets. The errors that psutil raises only on macOS and Windows are simulated."""

import os
import socket
from unittest.mock import Mock

import psutil
import pytest

from capture.constants import TCP, UDP
from capture.live.socket_owners.scanner import SocketScanner


@pytest.mark.parametrize("listing_error", [None, psutil.AccessDenied(), OSError()])
def test_scanner_lists_dual_stack_and_unconnected_sockets_with_packet_addresses(monkeypatch, listing_error):
    if listing_error:
        monkeypatch.setattr(psutil, "net_connections", Mock(side_effect=listing_error))
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.socket(socket.AF_INET6) as tcp_client,
        socket.socket(type=socket.SOCK_DGRAM) as udp_socket,
    ):
        tcp_client.connect(("::ffff:127.0.0.1", listener.getsockname()[1]))
        udp_socket.bind(("127.0.0.1", 0))
        tcp_key = TCP, "127.0.0.1", tcp_client.getsockname()[1], *listener.getsockname()
        udp_key = UDP, *udp_socket.getsockname(), "", 0
        entries = SocketScanner().find_sockets(tcp_key)
    assert {(tcp_key, os.getpid()), (udp_key, os.getpid())} <= set(entries)
