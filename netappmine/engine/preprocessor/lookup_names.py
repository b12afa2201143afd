"""Give ids to the names in DNS lookups, with a limit that keeps a DNS tunnel from filling the database."""

from capture.bounded_cache import BoundedCache
from netappmine.concepts.time_units import HOUR
from netappmine.enrichment.domains import get_registrable_domain
from netappmine.store.interning import InternTable

MAX_NEW_NAMES_PER_HOUR = 2000


class LookupNameResolver:
    def __init__(self, name_ids: InternTable, cache_size: int) -> None:
        self.cached_ids = BoundedCache[str, int](cache_size)
        """The results of `resolve_name_id` that do not depend on the actor or the time."""
        self._name_ids = name_ids
        self._new_name_counts = BoundedCache[tuple[int, int], int](cache_size)

    def resolve_name_id(self, name: str, actor_id: int, timestamp: int) -> int:
        """Past an actor's hourly limit, a new name is stored as `*.domain`, and past twice the limit as `*`."""
        name_id = self._name_ids.find_id((name,))
        if not name_id:
            new_name_count = self._count_new_name(actor_id, timestamp)
            if new_name_count > MAX_NEW_NAMES_PER_HOUR:
                wildcard = f"*.{get_registrable_domain(name)}"
                fallback = "*" if new_name_count > 2 * MAX_NEW_NAMES_PER_HOUR else wildcard
                return self._name_ids.find_id((wildcard,)) or self._name_ids[fallback,]
            name_id = self._name_ids.insert_row((name,))
        self.cached_ids.put(name, name_id)
        return name_id

    def _count_new_name(self, actor_id: int, timestamp: int) -> int:
        key = actor_id, timestamp // HOUR
        count = self._new_name_counts.get(key, 0) + 1
        self._new_name_counts.put(key, count)
        return count
