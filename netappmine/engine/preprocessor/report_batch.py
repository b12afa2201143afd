"""The helper's reports that one transaction stores."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from capture.connection import Connection
from netappmine.model.time_periods import Period

MAX_PENDING = 20_000
"""The maximum number of updates, of blocked connections and of listeners that wait to be stored."""
MAX_SLOTS = 2000
"""The maximum number of pending activity slots, and of lookups, for one connection. Each takes three values."""


class BlockedConnection(NamedTuple):
    connection: Connection
    rule_id: int


@dataclass
class ReportBatch:
    """A connection's key is unique across the helpers of one monitor."""

    updates: dict[int, Connection | None] = field(default_factory=dict)
    """The latest report by key. None withdraws the connection."""
    ended: set[int] = field(default_factory=set)
    all_ended_up_to: int = 0
    """Every connection whose key is at most this has ended, because its helper has stopped."""
    monitored_periods: list[Period] = field(default_factory=list)
    blocked: list[BlockedConnection] = field(default_factory=list)
    listeners: list[Connection] = field(default_factory=list)

    def add_update(self, key: int, connection: Connection | None) -> None:
        """Replace the pending report of `key`, keeping its slots and lookups, which are reported only once."""
        if connection and (earlier := self.updates.get(key)) and (earlier.activity or earlier.lookups):
            connection = replace(
                connection,
                activity=(earlier.activity + connection.activity)[-3 * MAX_SLOTS :],
                lookups=(earlier.lookups + connection.lookups)[-3 * MAX_SLOTS :],
            )
        self.updates[key] = connection

    def add_monitored_period(self, period: Period) -> None:
        if self.monitored_periods and self.monitored_periods[-1].until == period.since:
            period = Period(self.monitored_periods.pop().since, period.until)
        self.monitored_periods.append(period)

    def merge(self, later: ReportBatch) -> None:
        for key, connection in later.updates.items():
            self.add_update(key, connection)
        for period in later.monitored_periods:
            self.add_monitored_period(period)
        self.ended |= later.ended
        self.blocked = (self.blocked + later.blocked)[:MAX_PENDING]
        self.listeners = (self.listeners + later.listeners)[:MAX_PENDING]
        self.all_ended_up_to = max(self.all_ended_up_to, later.all_ended_up_to)
