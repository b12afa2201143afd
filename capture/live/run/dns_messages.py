"""Read the DNS messages of a run strictly, so that the gate checks the same name that the resolver will look up."""

import re
import struct

HEADER_SIZE = 12
NON_QUERY_FLAGS = 0xF800
"""The response bit and the opcode, which are 0 in a standard query."""
LENGTH_PREFIX_SIZE = 2
MAX_NAME_LENGTH = 253
QUESTION_TRAILER_SIZE = 4
"""The size of a question's type and class."""
SEQUENCE_MODULUS = 1 << 32

_HEADER = struct.Struct("!2xHHHHH")  # flags, and the count of each section
_LABEL = re.compile(rb"[A-Za-z0-9_-]{1,63}")
_OPT_RECORD = re.compile(rb"\0\0\x29.{6}(..)(.*)", re.DOTALL)  # root name, type 41, class, TTL, data length, data


def parse_plain_query(message: bytes) -> str | None:
    """Return the name in a query that has one uncompressed question and at most an EDNS record. Else return None."""
    if len(message) <= HEADER_SIZE:
        return None
    flags, *section_counts = _HEADER.unpack_from(message)
    if flags & NON_QUERY_FLAGS or section_counts not in ([1, 0, 0, 0], [1, 0, 0, 1]):
        return None
    labels = []
    offset = HEADER_SIZE
    while offset < len(message) and (label_size := message[offset]):
        labels.append(message[offset + 1 : offset + 1 + label_size])
        offset += 1 + label_size
    name = b".".join(labels).lower()
    question_end = offset + 1 + QUESTION_TRAILER_SIZE
    if section_counts[-1]:
        record = _OPT_RECORD.fullmatch(message, question_end)
        is_complete = record is not None and int.from_bytes(record[1]) == len(record[2])
    else:
        is_complete = question_end == len(message)
    is_valid_name = 0 < len(name) <= MAX_NAME_LENGTH and all(map(_LABEL.fullmatch, labels)) and not labels[-1].isdigit()
    return name.decode() if is_complete and is_valid_name else None


class DnsStream:
    """Splits one direction of a TCP connection into its length-prefixed messages."""

    def __init__(self) -> None:
        self._data = b""
        self._next_sequence: int | None = None
        self._total_size = 0

    def add_segment(self, sequence: int, payload: bytes) -> list[bytes] | None:
        """Return the messages that `payload` completes, or None if it does not continue or repeat the stream."""
        if self._next_sequence is None:
            self._next_sequence = sequence
        repeated_size = (self._next_sequence - sequence) % SEQUENCE_MODULUS
        if repeated_size > self._total_size:
            return None
        new_data = payload[repeated_size:]
        self._next_sequence += len(new_data)
        self._total_size += len(new_data)
        return self.add_data(new_data)

    def add_data(self, data: bytes) -> list[bytes]:
        """Append `data`, and return the messages that it completes."""
        self._data += data
        messages = []
        while len(self._data) >= (end := LENGTH_PREFIX_SIZE + int.from_bytes(self._data[:LENGTH_PREFIX_SIZE])):
            messages.append(self._data[LENGTH_PREFIX_SIZE:end])
            self._data = self._data[end:]
        return messages
