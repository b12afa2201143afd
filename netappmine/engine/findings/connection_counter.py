"""Count the stored connections that a finding selects, so that its count matches its chart and its list.

A detector can only estimate that count, because its evidence often begins before it reports the finding.
"""

from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from capture.bounded_cache import BoundedCache
from netappmine.engine.queries.evidence import count_connections
from netappmine.model.findings import Finding
from netappmine.model.items import Item
from netappmine.model.time_periods import Period

MAX_CACHED_COUNTS = 1000


class CachedCount(NamedTuple):
    items: tuple[Item, ...]
    period: Period
    connection_count: int


class ConnectionCounter:
    """Caches its counts, so that a finding that continues for months needs only its newest connections counted."""

    def __init__(self) -> None:
        self._counts_by_id = BoundedCache[str, CachedCount](MAX_CACHED_COUNTS)

    def recount(self, db_connection: Connection, finding: Finding, stored: Finding | None) -> Finding:
        """Return a copy of `finding` with the exact count. It is at least that of `stored`, which may predate pruning.

        A finding about lookups or a sweep keeps its own count, because it lists only some of its destinations.
        """
        if not finding.connection_count or finding.concerns_lookups or "sweep" in finding.kinds:
            return finding
        items = finding.evidence_items
        period = Period(finding.first_seen, finding.last_seen + 1)
        cached = self._counts_by_id.get(finding.id)
        if cached is None or cached.items != items or cached.period.since != period.since:
            count = max(count_connections(db_connection, finding, period), stored.connection_count if stored else 1)
        else:
            new_period = Period(cached.period.until, period.until)
            count = cached.connection_count + count_connections(db_connection, finding, new_period)
        self._counts_by_id.put(finding.id, CachedCount(items, period, count))
        return replace(finding, connection_count=count)
