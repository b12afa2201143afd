"""A set in fixed memory that can report a false positive, but never a false negative."""


class BloomFilter:
    def __init__(self, byte_count: int) -> None:
        self._bytes = bytearray(max(1, byte_count))

    def add(self, key: object) -> bool:
        """Add `key`, and return whether it may have been added before. Each key sets two bits of one byte."""
        key_hash = hash(key)
        key_hash = (key_hash ^ key_hash >> 32) & 0x7FFF_FFFF  # a tuple's low hash bits alone are poorly mixed
        index = (key_hash >> 6) % len(self._bytes)
        mask = 1 << (key_hash & 7) | 1 << (key_hash >> 3 & 7)
        was_present = self._bytes[index] & mask == mask
        self._bytes[index] |= mask
        return was_present
