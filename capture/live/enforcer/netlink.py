"""Encode and decode nfnetlink messages. The constants are those of linux/netlink.h and nfnetlink.h."""

import os
import socket
import struct
from collections.abc import Iterator, Mapping

NETLINK_NETFILTER = 12
NLMSG_ERROR = 2
NLM_F_REQUEST = 0x1
NLM_F_ACK = 0x4
NLM_F_CREATE = 0x400
NLM_F_APPEND = 0x800
NLA_F_NESTED = 0x8000
NFNETLINK_V0 = 0
NETLINK_ALIGNMENT = 4
"""Messages and attributes are padded to a multiple of this many bytes."""

_MESSAGE_HEADER = struct.Struct("=IHH8x")  # length, type, flags, and a sequence number and port id of 0
_NETFILTER_HEADER = struct.Struct("!BBH")  # family, version, resource id
_ATTRIBUTE_HEADER = struct.Struct("=HH")  # length, type
_ERROR_CODE = struct.Struct("=i")
_INTEGER = struct.Struct("!i")
_RECEIVE_SIZE = 1 << 16
_AUTOMATIC_PORT_ID = 0
_NO_MULTICAST_GROUPS = 0


def open_socket() -> socket.socket:
    netlink_socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_NETFILTER)
    netlink_socket.bind((_AUTOMATIC_PORT_ID, _NO_MULTICAST_GROUPS))
    return netlink_socket


def send_request(netlink_socket: socket.socket, request: bytes, ack_count: int) -> None:
    """Raise `OSError` if the kernel refuses any message. It has replied by the time that `send` returns."""
    netlink_socket.send(request)
    while ack_count > 0:
        for message_type, body in iter_messages(netlink_socket.recv(_RECEIVE_SIZE, socket.MSG_DONTWAIT)):
            if message_type == NLMSG_ERROR:
                ack_count -= 1
                if error_number := -_ERROR_CODE.unpack_from(body)[0]:
                    raise OSError(error_number, os.strerror(error_number))


def encode_message(
    message_type: int,
    attributes: Mapping[int, bytes],
    flags: int = 0,
    family: int = socket.AF_UNSPEC,
    resource_id: int = 0,
) -> bytes:
    body = _NETFILTER_HEADER.pack(family, NFNETLINK_V0, resource_id) + encode_attributes(attributes)
    return add_header(message_type, body, flags)


def add_header(message_type: int, body: bytes, flags: int = 0) -> bytes:
    size = _MESSAGE_HEADER.size + len(body)
    return _MESSAGE_HEADER.pack(size, message_type, NLM_F_REQUEST | flags) + body


def encode_attributes(attributes: Mapping[int, bytes]) -> bytes:
    return b"".join(
        _ATTRIBUTE_HEADER.pack(_ATTRIBUTE_HEADER.size + len(value), attribute_type)
        + value
        + bytes(_get_padding_size(len(value)))
        for attribute_type, value in attributes.items()
    )


def encode_string(text: str) -> bytes:
    return text.encode() + b"\0"


def encode_integer(value: int) -> bytes:
    return _INTEGER.pack(value)


def iter_messages(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the type and the body of each message in `data`."""
    return _iter_elements(data, _MESSAGE_HEADER)


def decode_attributes(body: bytes, header_size: int = _NETFILTER_HEADER.size) -> dict[int, bytes]:
    return dict(_iter_elements(body[header_size:], _ATTRIBUTE_HEADER))


def _iter_elements(data: bytes, header: struct.Struct) -> Iterator[tuple[int, bytes]]:
    """Messages and attributes both begin with a length and a type, which are the first two fields of `header`."""
    offset = 0
    while offset + header.size <= len(data):
        size, element_type = header.unpack_from(data, offset)[:2]
        yield element_type, data[offset + header.size : offset + size]
        offset += max(header.size, size + _get_padding_size(size))


def _get_padding_size(size: int) -> int:
    return -size % NETLINK_ALIGNMENT
