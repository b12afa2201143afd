"""The file in which a list is stored. It is memory-mapped and searched without decoding, so it opens quickly.

| Part | Content |
|---|---|
| Header | One line of JSON, padded to a multiple of 8 bytes: the fields of `ListInfo` and of `_Layout` |
| One section for each `Priority` | The sorted 64-bit hashes of its keys |
| Ranges | The first and last address of each, sorted, 16 bytes each |

Version 1 has no `_Layout` fields, and only the section for `Priority.BLOCK`.
"""

import hashlib
import mmap
import os
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Buffer, Callable, Sequence
from pathlib import Path

import msgspec
from xxhash import xxh3_64_intdigest

from netappmine.enrichment.list_entries import Priority
from netappmine.model.lists import ListInfo

LIST_FILE_VERSION = 2
HASH_FUNCTIONS: dict[int, Callable[[bytes], int]] = {
    1: lambda key: int.from_bytes(hashlib.blake2b(key, digest_size=8).digest()),
    2: xxh3_64_intdigest,
}
_HASH_SIZE = 8
_ADDRESS_SIZE = 16
_MAX_HEADER_SIZE = 1 << 16


class _Layout(msgspec.Struct):
    version: int = 1
    hash_counts: tuple[int, ...] = ()


class ListFile:
    def __init__(self, path: Path) -> None:
        """Raise `OSError` or `ValueError` if `path` is not a complete list file."""
        with path.open("rb") as file:
            header = file.readline(_MAX_HEADER_SIZE)
            self.info = msgspec.json.decode(header, type=ListInfo)
            layout = msgspec.json.decode(header, type=_Layout)
            if os.name == "nt":  # Windows cannot replace a file that is mapped
                body = memoryview(file.read())
            else:
                body = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))[len(header) :]
        if layout.version not in HASH_FUNCTIONS:
            raise ValueError(f"{path} has version {layout.version}; the latest supported is {LIST_FILE_VERSION}")
        self._hash_key = HASH_FUNCTIONS[layout.version]
        hash_counts = layout.hash_counts or (self.info.name_count,)
        expected_size = _HASH_SIZE * sum(hash_counts) + 2 * _ADDRESS_SIZE * self.info.network_count
        if len(body) != expected_size or min(*hash_counts, self.info.network_count) < 0:
            raise ValueError(f"{path} has {len(body)} bytes after its header, not {expected_size}")
        self._sections: dict[Priority, memoryview] = {}
        for priority, hash_count in zip(Priority, hash_counts, strict=False):
            if hash_count:
                self._sections[priority] = body[: _HASH_SIZE * hash_count].cast("Q")
                body = body[_HASH_SIZE * hash_count :]
        self._bounds = body

    def get_priority(self, keys: Sequence[str]) -> Priority | None:
        """Return the highest priority at which one of `keys` is stored, or None if none is."""
        key_hashes = [self._hash_key(key.encode(errors="replace")) for key in keys]
        for priority, section in reversed(self._sections.items()):
            for key_hash in key_hashes:
                index = bisect_left(section, key_hash)
                if index < len(section) and section[index] == key_hash:
                    return priority
        return None

    def contains_address(self, address: int) -> bool:
        return bisect_right(range(2 * self.info.network_count), address, key=self._get_bound) % 2 == 1

    def _get_bound(self, index: int) -> int:
        """Return a range's first address for an even `index`, and the one after its last for an odd one."""
        offset = _ADDRESS_SIZE * index
        return int.from_bytes(self._bounds[offset : offset + _ADDRESS_SIZE]) + index % 2


def encode_list_file(info: ListInfo, sections: list[array[int]], range_blocks: Sequence[Buffer]) -> list[Buffer]:
    """Return the file's parts, which joining would copy. `sections` has the sorted hashes for each `Priority`."""
    layout = _Layout(LIST_FILE_VERSION, tuple(map(len, sections)))
    header = msgspec.json.encode(msgspec.to_builtins(info) | msgspec.to_builtins(layout))
    padding = b" " * (-(len(header) + 1) % _HASH_SIZE)
    return [header + padding + b"\n", *sections, *range_blocks]
