"""Read records from the B-tree pages of a damaged SQLite file: https://www.sqlite.org/fileformat2.html

An SQL scan stops at the first damaged page, and Python's `sqlite3` lacks SQLite's recovery extension. This reader skips
each page or cell that does not parse. Our databases use incremental auto-vacuum, so their pointer map names the parent
of every page, and the children of a damaged interior page can still be found. Free pages belong to no tree, so erased
rows are never recovered.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from netappmine.store.file_header import (
    DEFAULT_PAGE_SIZE,
    HEADER_SIZE,
    LARGEST_ROOT_PAGE_FIELD,
    PAGE_SIZE_FIELD,
    SQLITE_MAGIC,
)

SCHEMA_ROOT_PAGE = 1
_PAGE_SIZES = [1 << exponent for exponent in range(9, 16)]

# B-tree page types.
_INDEX_INTERIOR = 2
_TABLE_INTERIOR = 5
_INDEX_LEAF = 10
_TABLE_LEAF = 13

# A pointer map entry has a type and the parent page number.
_MAP_ENTRY = struct.Struct(">BI")
_MAP_ROOT_PAGE = 1
_MAP_CHILD_PAGE = 5

_INTEGER_SIZES = (0, 1, 2, 3, 4, 6, 8)
"""The size in bytes of an integer, by serial type."""

Value = int | float | str | bytes | None
Record = tuple[int | None, list[Value]]
"""The rowid, which is None in an index or a WITHOUT ROWID table, and the column values."""


@dataclass
class ReadErrors:
    page_count: int = 0
    """Pages that are unreadable in whole or in part."""


class BtreeReader:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.header = file.read(HEADER_SIZE)
        declared_size = int.from_bytes(self.header[PAGE_SIZE_FIELD])
        is_header_valid = self.header.startswith(SQLITE_MAGIC) and declared_size in _PAGE_SIZES
        self._page_size = declared_size if is_header_valid else DEFAULT_PAGE_SIZE
        self.page_count = file.seek(0, 2) // self._page_size
        self.read_page_count = 0
        self.root_pages: list[int] = []
        self._children_by_parent: defaultdict[int, list[int]] = defaultdict(list)
        if not is_header_valid or any(self.header[LARGEST_ROOT_PAGE_FIELD]):
            self._read_pointer_map()

    def read_records(self, root_page: int, errors: ReadErrors) -> Iterator[Record]:
        """Yield the readable records of one tree, and count the failures in `errors`."""
        pending = [root_page]
        visited = {root_page}
        while pending:
            page_number = pending.pop()
            records, children, is_intact = self._parse_page(page_number)
            errors.page_count += not is_intact
            yield from records
            for child in reversed([*children, *self._children_by_parent.get(page_number, ())]):
                if child not in visited:
                    visited.add(child)
                    pending.append(child)

    def _read_pointer_map(self) -> None:
        entry_count = self._page_size // _MAP_ENTRY.size
        for map_page in range(2, self.page_count + 1, entry_count + 1):
            entries = _MAP_ENTRY.iter_unpack(self._read_page(map_page)[: entry_count * _MAP_ENTRY.size])
            for page_number, (entry_type, parent) in enumerate(entries, map_page + 1):
                if page_number > self.page_count:  # entries outlast an incremental vacuum
                    break
                if entry_type == _MAP_ROOT_PAGE:
                    self.root_pages.append(page_number)
                elif entry_type == _MAP_CHILD_PAGE:
                    self._children_by_parent[parent].append(page_number)

    def _read_page(self, page_number: int) -> bytes:
        if not 0 < page_number <= self.page_count:
            raise ValueError(f"page {page_number} is outside the file")
        self.read_page_count += 1
        self._file.seek((page_number - 1) * self._page_size)
        try:
            return self._file.read(self._page_size)
        except OSError:  # a bad sector
            return bytes(self._page_size)

    def _parse_page(self, page_number: int) -> tuple[list[Record], list[int], bool]:
        """Return the page's records, its child pages, and whether all of it was readable."""
        start = HEADER_SIZE if page_number == SCHEMA_ROOT_PAGE else 0
        try:
            page = self._read_page(page_number)
            page_type, _, cell_count = struct.unpack_from(">BHH", page, start)
            is_interior = page_type in (_INDEX_INTERIOR, _TABLE_INTERIOR)
            cell_offsets = struct.unpack_from(f">{cell_count}H", page, start + (12 if is_interior else 8))
        except ValueError, struct.error:
            return [], [], False
        if not is_interior and page_type not in (_INDEX_LEAF, _TABLE_LEAF):
            return [], [], False
        children = []
        if is_interior:
            children = [int.from_bytes(page[offset : offset + 4]) for offset in (*cell_offsets, start + 8)]
        if page_type == _TABLE_INTERIOR:
            return [], children, True
        records = []
        for offset in cell_offsets:
            try:
                records.append(self._parse_cell(page, offset + 4 if is_interior else offset, page_type == _TABLE_LEAF))
            except ValueError, IndexError, struct.error:
                continue
        return records, children, len(records) == cell_count

    def _parse_cell(self, page: bytes, offset: int, has_rowid: bool) -> Record:
        payload_size, offset = _read_varint(page, offset)
        rowid = None
        if has_rowid:
            rowid, offset = _read_varint(page, offset)
            rowid -= (rowid >> 63) << 64
        local_size = self._compute_local_size(payload_size, has_rowid)
        payload = bytearray(page[offset : offset + local_size])
        next_page = int.from_bytes(page[offset + local_size : offset + local_size + 4])
        if payload_size > self.page_count * self._page_size:
            raise ValueError(f"a payload of {payload_size} bytes is larger than the file")
        while len(payload) < payload_size:
            overflow = self._read_page(next_page)
            payload += overflow[4 : 4 + payload_size - len(payload)]
            next_page = int.from_bytes(overflow[:4])
        return rowid, _decode_record(bytes(payload))

    def _compute_local_size(self, payload_size: int, has_rowid: bool) -> int:
        """Return how many bytes of a payload are on the B-tree page itself, by section 1.6 of the file format."""
        max_size = self._page_size - 35 if has_rowid else (self._page_size - 12) * 64 // 255 - 23
        if payload_size <= max_size:
            return payload_size
        min_size = (self._page_size - 12) * 32 // 255 - 23
        size = min_size + (payload_size - min_size) % (self._page_size - 4)
        return size if size <= max_size else min_size


def _read_varint(buffer: bytes, offset: int) -> tuple[int, int]:
    """Return the value, and the offset after it."""
    value = 0
    for index in range(offset, offset + 8):
        value = value << 7 | buffer[index] & 0x7F
        if buffer[index] < 0x80:
            return value, index + 1
    return value << 8 | buffer[offset + 8], offset + 9


def _decode_record(payload: bytes) -> list[Value]:
    header_size, header_offset = _read_varint(payload, 0)
    offset = header_size
    values: list[Value] = []
    while header_offset < header_size:
        serial_type = payload[header_offset]
        if serial_type < 0x80:
            header_offset += 1
        else:
            serial_type, header_offset = _read_varint(payload, header_offset)
        size = 0
        if serial_type == 0:
            values.append(None)
        elif serial_type < 7:
            size = _INTEGER_SIZES[serial_type]
            values.append(int.from_bytes(payload[offset : offset + size], signed=True))
        elif serial_type == 7:
            size = 8
            values.extend(struct.unpack_from(">d", payload, offset))
        elif serial_type < 10:
            values.append(serial_type - 8)
        elif serial_type < 12:
            raise ValueError(f"serial type {serial_type} is reserved")
        else:
            size = (serial_type - 12) // 2
            content = payload[offset : offset + size]
            values.append(content.decode() if serial_type % 2 else content)
        offset += size
    if offset != len(payload) or not values:
        raise ValueError(f"the record's columns take {offset} bytes, and its payload has {len(payload)}")
    return values
