"""Look up and abort sockets through sock_diag(7)."""

import socket
import struct
import sys
from contextlib import suppress

from capture.live.enforcer import kernel_abi, netlink

NETLINK_SOCK_DIAG = 4
SOCK_DIAG_BY_FAMILY = 20
SOCK_DESTROY = 21
ALL_STATES = 0xFFFFFFFF
ANY_INTERFACE = 0
ANY_COOKIE = (1 << 64) - 1
INET_DIAG_CGROUP_ID = 21
REPLY_HEADER_SIZE = 72
RECEIVE_SIZE = 1 << 13

_REQUEST = struct.Struct("=BBxxI2s2s16s16sIQ")  # struct inet_diag_req_v2
_REPLY_UID = struct.Struct("=64xI")  # in struct inet_diag_msg


def abort_tcp_socket(packed_key: bytes, cookie: int, uid: int | None) -> None:
    """Abort a socket, which also sends a reset to its peer. Netfilter's `reject` resets only the local end.

    Do nothing if the socket is gone, belongs to another user than `uid`, or the kernel lacks SOCK_DESTROY.
    """
    local_ip, remote_ip, local_port, remote_port, _, version = kernel_abi.PACKED_FLOW_KEY.unpack(packed_key)
    request = _pack_request(version, socket.IPPROTO_TCP, (local_port, remote_port, local_ip, remote_ip), cookie)
    with suppress(OSError):
        reply = _send_request(SOCK_DIAG_BY_FAMILY, request)
        if reply and uid in (None, _REPLY_UID.unpack_from(reply)[0]):
            _send_request(SOCK_DESTROY, request)


def find_receiver_cgroup_id(packed_key: bytes) -> int | None:
    """Return the cgroup id of the socket that would receive an outbound flow to a local address, or None."""
    local_ip, remote_ip, local_port, remote_port, protocol, version = kernel_abi.PACKED_FLOW_KEY.unpack(packed_key)
    if protocol == socket.IPPROTO_TCP:  # port 0 selects the listener, and not an earlier connection
        endpoints = remote_port, bytes(2), remote_ip, local_ip
    else:  # the UDP lookup takes the sender first
        endpoints = local_port, remote_port, local_ip, remote_ip
    with suppress(OSError):
        if reply := _send_request(SOCK_DIAG_BY_FAMILY, _pack_request(version, protocol, endpoints, ANY_COOKIE)):
            attributes = netlink.decode_attributes(reply, REPLY_HEADER_SIZE)
            return int.from_bytes(attributes.get(INET_DIAG_CGROUP_ID, b""), sys.byteorder)
    return None


def _pack_request(ip_version: int, protocol: int, endpoints: tuple[bytes, ...], cookie: int) -> bytes:
    """`endpoints` holds the source port, the destination port, the source address and the destination address."""
    family = socket.AF_INET if ip_version == 4 else socket.AF_INET6
    return _REQUEST.pack(family, protocol, ALL_STATES, *endpoints, ANY_INTERFACE, cookie)


def _send_request(message_type: int, request: bytes) -> bytes | None:
    """Return the description of the socket, or None if the kernel replies with an error code."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_SOCK_DIAG) as diag_socket:
        diag_socket.send(netlink.add_header(message_type, request, netlink.NLM_F_ACK))
        reply_type, reply = next(netlink.iter_messages(diag_socket.recv(RECEIVE_SIZE, socket.MSG_DONTWAIT)))
    return reply if reply_type == SOCK_DIAG_BY_FAMILY else None
