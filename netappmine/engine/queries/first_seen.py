"""When the actors of a profile first contacted each of its destinations, and which of those are new."""

from collections.abc import Collection

from sqlalchemy import Connection, func, select

from netappmine.model.changes import MIN_RELIABLE_HISTORY
from netappmine.model.recent_periods import get_recent_period
from netappmine.model.time_periods import Period
from netappmine.store import coverage
from netappmine.store.driver import build_in_clause
from netappmine.store.schema import first_contacts, names


class FirstSeenTimes:
    """A destination is new if it was first contacted in `period`, or on its last day if it is the whole history."""

    def __init__(
        self, db_connection: Connection, actor_ids: Collection[int], domain_ids: Collection[int], period: Period
    ) -> None:
        self._period = period
        self._new_since = _find_new_since(coverage.read_history_span(db_connection), period)
        query = (
            select(first_contacts.c.domain_id, names.c.name, func.min(first_contacts.c.first_seen))
            .join_from(first_contacts, names, names.c.id == first_contacts.c.name_id)
            .where(
                build_in_clause(first_contacts.c.actor_id, actor_ids),
                build_in_clause(first_contacts.c.domain_id, domain_ids),
            )
            .group_by(first_contacts.c.domain_id, first_contacts.c.name_id)
        )
        self._times_by_name: dict[str, int] = {}
        self._times_by_domain_id: dict[int, int] = {}
        for domain_id, name, first_seen in db_connection.execute(query):
            self._times_by_name[name] = min(first_seen, self._times_by_name.get(name, first_seen))
            self._times_by_domain_id[domain_id] = min(first_seen, self._times_by_domain_id.get(domain_id, first_seen))

    def get_domain_time(self, domain_id: int) -> int | None:
        return self._times_by_domain_id.get(domain_id)

    def get_host_time(self, host: str) -> int | None:
        return self._times_by_name.get(host)

    def get_address_time(self, domain_id: int, first_start: int) -> int | None:
        """Return `first_start`, of an address's first connection in the period, unless there may be an earlier one.

        Times are stored for the owners and zones of unnamed addresses, and not for each address.
        """
        return first_start if (self.get_domain_time(domain_id) or 0) >= self._period.since else None

    def is_new(self, first_seen: int | None) -> bool:
        return first_seen is not None and self._new_since is not None and first_seen >= self._new_since


def _find_new_since(span: Period | None, period: Period) -> int | None:
    """Return None if there is too little earlier history for anything to count as new."""
    if span is None:
        return None
    if period.since > span.since:
        return period.since
    since = get_recent_period(Period(span.since, min(span.until, period.until))).since
    return since if since - span.since >= MIN_RELIABLE_HISTORY else None
