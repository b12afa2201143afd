"""A mapping with a maximum size, for tables whose keys come from network traffic.

Use `functools.lru_cache` instead where the value is a function of the key alone.
"""

from collections import OrderedDict


class BoundedCache[Key, Value](OrderedDict[Key, Value]):
    """Holds at most `max_size` entries that are added with `put`. Reads cost no more than a dict's."""

    def __init__(self, max_size: int) -> None:
        super().__init__()
        self.max_size = max_size

    def put(self, key: Key, value: Value) -> tuple[Key, Value] | None:
        """Store `value`. If the cache overflows, evict and return the least recently stored entry."""
        self[key] = value
        self.move_to_end(key)
        return self.popitem(last=False) if len(self) > self.max_size else None
