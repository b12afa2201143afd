"""Parse DNS and mDNS messages: the queried name, the outcome, and the addresses in the answer.

Each `message` is a `Packet` whose payload is the DNS message. It is parsed in place.
"""

from capture.constants import LOOKUP_FAILED, LOOKUP_NOERROR, LOOKUP_NXDOMAIN, LOOKUP_UNANSWERED
from capture.decode.packet import Packet, wrap_payload
from capture.hostnames.normalization import format_packed_address, normalize_host_name, normalize_host_name_in_buffer

# The message header (RFC 1035, section 4.1.1).
FLAGS_OFFSET = 2
QDCOUNT_OFFSET = 4
ANCOUNT_OFFSET = 6
NSCOUNT_OFFSET = 8
ARCOUNT_OFFSET = 10
HEADER_SIZE = 12

FLAG_RESPONSE = 0x8000
OPCODE_MASK = 0x7800
RCODE_MASK = 0x000F
RCODE_NOERROR = 0
RCODE_NXDOMAIN = 3

TYPE_A = 1
TYPE_CNAME = 5
TYPE_AAAA = 28
TYPE_SVCB = 64
TYPE_HTTPS = 65

# Parameter keys of SVCB and HTTPS records.
SVC_PARAM_IPV4_HINT = 4
SVC_PARAM_ECH = 5
SVC_PARAM_IPV6_HINT = 6

RECORD_HEADER_SIZE = 10
"""Size of a record's type, class, TTL and data length."""
COMPRESSION_POINTER = 0xC0
"""A label length byte of at least this value starts a 2-byte pointer to the rest of the name."""
MAX_LABELS = 128
"""Limits the labels and pointers of one name, so that a pointer loop terminates."""
MAX_CNAMES = 16

_name_buffer = bytearray(MAX_LABELS * COMPRESSION_POINTER)
"""Scratch space of `_read_name`, with room for `MAX_LABELS` labels of the maximum length."""


class DnsResponse:
    def __init__(self, name: str) -> None:
        self.name = name
        """The queried name, whatever CNAME chain led to the addresses."""
        self.addresses: list[str] = []
        self.cnames: tuple[str, ...] = ()
        """The CNAME targets from `name` onwards, in order."""
        self.ech_public_names: tuple[str, ...] = ()
        """The server names that Encrypted Client Hello sends instead of `name`."""


def parse_query_name(message: Packet) -> str | None:
    """Return the name in the first question of a standard query or its response, or None if there is none."""
    try:
        is_standard_query = _read_header_field(message, FLAGS_OFFSET) & OPCODE_MASK == 0
        if is_standard_query and _read_header_field(message, QDCOUNT_OFFSET):
            return _read_name(message, message.payload_offset + HEADER_SIZE)
    except IndexError:
        pass
    return None


def parse_outcome(message: Packet) -> int:
    """Return the `LOOKUP_` outcome of a message for which `parse_query_name` has returned a name."""
    flags = _read_header_field(message, FLAGS_OFFSET)
    if not flags & FLAG_RESPONSE:
        return LOOKUP_UNANSWERED
    response_code = flags & RCODE_MASK
    if response_code == RCODE_NOERROR:
        return LOOKUP_NOERROR
    return LOOKUP_NXDOMAIN if response_code == RCODE_NXDOMAIN else LOOKUP_FAILED


def parse_response(message: Packet, name: str | None = None) -> DnsResponse | None:
    """Parse a DNS response. Return None if it is not one, or has no answer records.

    A malformed message yields the records that precede the error. Pass the result of `parse_query_name` as `name`,
    if it is known.
    """
    response = None
    aliases: dict[str | None, str | None] = {}
    try:
        record_count = _read_header_field(message, ANCOUNT_OFFSET)
        if not (record_count and _is_response(message) and _read_header_field(message, QDCOUNT_OFFSET)):
            return None
        name = name or _read_name(message, message.payload_offset + HEADER_SIZE)
        if name is None:
            return None
        response = DnsResponse(name)
        offset = _skip_questions(message)
        for _ in range(record_count):
            data_offset = _skip_name(message, offset) + RECORD_HEADER_SIZE
            record_type = message.read_u16(data_offset - RECORD_HEADER_SIZE)
            end_offset = data_offset + message.read_u16(data_offset - 2)
            if (address := _read_address(message, record_type, data_offset, end_offset)) is not None:
                response.addresses.append(address)
            elif record_type == TYPE_CNAME and len(aliases) < MAX_CNAMES:
                aliases[_read_name(message, offset)] = _read_name(message, data_offset)
            elif record_type in (TYPE_SVCB, TYPE_HTTPS):
                record = wrap_payload(message.read_bytes(data_offset, min(message.end, end_offset)))
                _read_service_binding(record, response)
            offset = end_offset
    except IndexError:
        pass
    if aliases and response is not None:
        response.cnames = _resolve_cname_chain(name, aliases)
    return response


def parse_announcement(message: Packet) -> list[tuple[str, str]]:
    """Return the (address, name) pairs in all sections of an mDNS response, up to the first malformed record."""
    pairs: list[tuple[str, str]] = []
    try:
        if not _is_response(message):
            return pairs
        offset = _skip_questions(message)
        record_count = (
            _read_header_field(message, ANCOUNT_OFFSET)
            + _read_header_field(message, NSCOUNT_OFFSET)
            + _read_header_field(message, ARCOUNT_OFFSET)
        )
        for _ in range(record_count):
            data_offset = _skip_name(message, offset) + RECORD_HEADER_SIZE
            record_type = message.read_u16(data_offset - RECORD_HEADER_SIZE)
            end_offset = data_offset + message.read_u16(data_offset - 2)
            address = _read_address(message, record_type, data_offset, end_offset)
            if address is not None and (name := _read_name(message, offset)) is not None:
                pairs.append((address, name))
            offset = end_offset
    except IndexError:
        pass
    return pairs


def _read_header_field(message: Packet, offset: int) -> int:
    return message.read_u16(message.payload_offset + offset)


def _is_response(message: Packet) -> bool:
    """Return whether QR is set and the opcode is QUERY."""
    return _read_header_field(message, FLAGS_OFFSET) & (FLAG_RESPONSE | OPCODE_MASK) == FLAG_RESPONSE


def _skip_questions(message: Packet) -> int:
    """Return the offset of the first resource record."""
    offset = message.payload_offset + HEADER_SIZE
    for _ in range(_read_header_field(message, QDCOUNT_OFFSET)):
        offset = _skip_name(message, offset) + 4  # The type and class follow the name.
    return offset


def _read_address(message: Packet, record_type: int, start: int, end: int) -> str | None:
    """Return the address in the record data from `start` to `end`, if it is a complete A or AAAA record."""
    is_address = (record_type == TYPE_A and end - start == 4) or (record_type == TYPE_AAAA and end - start == 16)
    return format_packed_address(message.read_bytes(start, end)) if is_address and end <= message.end else None


def _resolve_cname_chain(name: str | None, aliases: dict[str | None, str | None]) -> tuple[str, ...]:
    """Return the CNAME chain from `name`. Each entry of `aliases` is consumed, so a loop terminates."""
    targets = []
    while (name := aliases.pop(name, None)) is not None:
        targets.append(name)
    return tuple(targets)


def _read_service_binding(record: Packet, response: DnsResponse) -> None:
    """Add an RFC 9460 record to `response`. The name `_8443._https.example.org` becomes `example.org`."""
    while response.name.startswith("_") and "." in response.name:
        response.name = response.name.partition(".")[2]
    offset = _skip_name(record, 2)
    while offset < record.end:
        key = record.read_u16(offset)
        value = record.read_bytes(offset + 4, offset + 4 + record.read_u16(offset + 2))
        if key in (SVC_PARAM_IPV4_HINT, SVC_PARAM_IPV6_HINT):
            address_size = 4 if key == SVC_PARAM_IPV4_HINT else 16
            for start in range(0, len(value) - address_size + 1, address_size):
                response.addresses.append(format_packed_address(value[start : start + address_size]))
        elif key == SVC_PARAM_ECH and (public_name := _read_ech_public_name(wrap_payload(value))):
            response.ech_public_names += (public_name,)
        offset += 4 + len(value)


def _read_ech_public_name(config_list: Packet) -> str | None:
    """Return the public name of the first configuration in an ECHConfigList."""
    offset = 9  # Skip the list length, and the configuration's version, length, ID and KEM.
    offset += 2 + config_list.read_u16(offset)  # Skip the public key.
    offset += 3 + config_list.read_u16(offset)  # Skip the cipher suites and the maximum name length.
    return normalize_host_name(config_list.read_bytes(offset + 1, offset + 1 + config_list.read_u8(offset)))


def _skip_name(message: Packet, offset: int) -> int:
    """Return the offset that follows the name at `offset`."""
    while True:
        label_size = message.read_u8(offset)
        if label_size == 0:
            return offset + 1
        if label_size >= COMPRESSION_POINTER:
            return offset + 2
        offset += label_size + 1


def _read_name(message: Packet, offset: int) -> str | None:
    """Return the decompressed and normalized name at `offset`, or None if it is not a valid host name."""
    name_size = 0
    for _ in range(MAX_LABELS):
        label_size = message.read_u8(offset)
        if label_size == 0:
            return normalize_host_name_in_buffer(_name_buffer, max(0, name_size - 1))
        if label_size >= COMPRESSION_POINTER:
            offset = message.payload_offset + (message.read_u16(offset) & 0x3FFF)
            continue
        message.copy_to(_name_buffer, name_size, offset + 1, label_size)
        _name_buffer[name_size + label_size] = ord(".")
        offset += label_size + 1
        name_size += label_size + 1
    return None
