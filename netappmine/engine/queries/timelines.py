"""Traffic in equal steps of time."""

from collections.abc import Collection, Mapping, Sequence
from statistics import median_low
from typing import NamedTuple

from sqlalchemy import Connection, FromClause, Select, func, select

from netappmine.concepts.clock import compute_time_steps
from netappmine.concepts.time_units import HOUR
from netappmine.engine.queries.actors import get_actors_of_app, get_actors_of_apps
from netappmine.engine.queries.aggregates import Aggregate, define_aggregate_table, define_aggregate_tables
from netappmine.engine.queries.slots import build_slots
from netappmine.model.applications import ALL_APPS, Actor
from netappmine.model.time_periods import ALL_TIME, Period
from netappmine.model.traffic import LastHourTraffic, TrafficStep
from netappmine.store import coverage, entities
from netappmine.store.database import Database
from netappmine.store.driver import build_in_clause
from netappmine.store.schema import programs

HOURS_PER_WEEK = 168
MAX_UNSTORED_STEPS = 3
"""The latest steps of a live chart count as monitored, although the monitor has yet to store them."""

STEP_INDEX_SHIFT = 32
"""A `step_key` is a step's index above a program id. One integer key aggregates a third faster than two."""

_STEP_TOTALS = define_aggregate_tables("step_totals", ["step_key"], ["bytes_out", "bytes_in"])
_HOUR_TOTALS = define_aggregate_table("hour_totals", ["step_key"], ["bytes_out", "bytes_in"])


class TimeAxis(NamedTuple):
    start: int
    step_length: int
    step_count: int


class StepTotals(NamedTuple):
    bytes_out: int = 0
    bytes_in: int = 0
    top_actor_bytes: int = 0
    top_actor_id: int = 0


class PeriodTimeline:
    """The timeline of any actors over the monitored part of one period."""

    def __init__(
        self, period: Period, monitored_periods: Sequence[Period], program_ids: Collection[int] | None = None
    ) -> None:
        """With `program_ids`, only the traffic of those programs counts."""
        self._monitored_periods = monitored_periods
        since = min((monitored.since for monitored in monitored_periods), default=0)
        until = max((monitored.until for monitored in monitored_periods), default=1)
        self.axis = TimeAxis(*compute_time_steps(Period(since, until)))
        table = _STEP_TOTALS.get_table(is_whole_history=period == ALL_TIME and program_ids is None)
        self._aggregate = Aggregate(table, _select_step_bytes(period, self.axis, program_ids))

    def prefetch_steps(self, database: Database) -> None:
        self._aggregate.prefetch_rows(database)

    def read_steps(self, db_connection: Connection, actors_by_id: Mapping[int, Actor]) -> list[TrafficStep]:
        if not self._monitored_periods:
            return []
        totals = _read_step_totals(db_connection, self._aggregate.load(db_connection), self.axis, actors_by_id)
        return _build_steps(self.axis, totals, actors_by_id, self._monitored_periods)


class LastWeekTotals:
    """Hourly totals of the week that ends where the history does."""

    def __init__(self, history_end: int) -> None:
        self.axis = TimeAxis(history_end - HOURS_PER_WEEK * HOUR, HOUR, HOURS_PER_WEEK)
        self._aggregate = Aggregate(
            _HOUR_TOTALS, _select_step_bytes(Period(max(0, self.axis.start), history_end), self.axis)
        )

    def read_last_hour(self, db_connection: Connection, app_names: Sequence[str]) -> LastHourTraffic:
        actors_by_id = get_actors_of_apps(app_names, entities.read_actors(db_connection))
        totals = _read_step_totals(db_connection, self._aggregate.load(db_connection), self.axis, actors_by_id)
        last_hour = totals.pop(HOURS_PER_WEEK - 1, StepTotals())
        medians = None
        if hours := totals.values():
            medians = (
                median_low(hour.bytes_out for hour in hours),
                median_low(hour.bytes_in for hour in hours),
            )
        return LastHourTraffic(last_hour.bytes_out, last_hour.bytes_in, medians)


def read_traffic(db_connection: Connection, period: Period, step_length: int) -> list[TrafficStep]:
    """Return the traffic of all applications, as it is stored at this moment."""
    axis = TimeAxis(period.since, step_length, -((period.since - period.until) // step_length))
    monitored_periods = coverage.read_monitored_periods(db_connection)
    if monitored_periods and monitored_periods[-1].until > period.until - MAX_UNSTORED_STEPS * step_length:
        monitored_periods[-1] = monitored_periods[-1]._replace(until=period.until)
    actors_by_id = get_actors_of_app(ALL_APPS, entities.read_actors(db_connection))
    totals = _read_step_totals(db_connection, _select_step_bytes(period, axis).subquery(), axis, actors_by_id)
    overlaps = [overlap for monitored in monitored_periods if (overlap := monitored.intersect(period))]
    return _build_steps(axis, totals, actors_by_id, overlaps)


def _select_step_bytes(
    period: Period, axis: TimeAxis, program_ids: Collection[int] | None = None
) -> Select[int, int, int]:
    slots = build_slots(period)
    step_index = (slots.c.start - axis.start) // axis.step_length
    step_key = step_index.bitwise_lshift(STEP_INDEX_SHIFT).bitwise_or(slots.c.program_id)
    query = select(step_key.label("step_key"), slots.c.bytes_out, slots.c.bytes_in)
    return query if program_ids is None else query.where(build_in_clause(slots.c.program_id, program_ids))


def _read_step_totals(
    db_connection: Connection, step_bytes: FromClause, axis: TimeAxis, actor_ids: Collection[int]
) -> dict[int, StepTotals]:
    """Return the totals of the steps that have traffic, by index. `step_bytes` has the columns of `_STEP_TOTALS`.

    Bytes from before or after `axis` count in its first or last step.
    """
    step_index = func.max(0, func.min(step_bytes.c.step_key.bitwise_rshift(STEP_INDEX_SHIFT), axis.step_count - 1))
    program_id = step_bytes.c.step_key.bitwise_and((1 << STEP_INDEX_SHIFT) - 1)
    by_actor = (
        select(
            step_index.label("step_index"),
            programs.c.actor_id,
            func.sum(step_bytes.c.bytes_out).label("bytes_out"),
            func.sum(step_bytes.c.bytes_in).label("bytes_in"),
        )
        .join_from(step_bytes, programs, programs.c.id == program_id)
        # `+ 0` hides the index on `actor_id`, with which SQLite would scan `step_bytes` once for each program.
        .where(build_in_clause(programs.c.actor_id + 0, actor_ids))
        .group_by("step_index", programs.c.actor_id)
        .subquery()
    )
    top_actor_bytes = func.max(by_actor.c.bytes_out + by_actor.c.bytes_in)
    query = (
        select(by_actor.c.step_index, func.sum(by_actor.c.bytes_out), func.sum(by_actor.c.bytes_in))
        # SQLite takes the bare column `actor_id` from the row that has the maximum.
        .add_columns(top_actor_bytes, by_actor.c.actor_id)
        .group_by(by_actor.c.step_index)
        .having(top_actor_bytes > 0)
    )
    return {step_index: StepTotals(*totals) for step_index, *totals in db_connection.execute(query)}


def _build_steps(
    axis: TimeAxis,
    totals_by_index: Mapping[int, StepTotals],
    actors_by_id: Mapping[int, Actor],
    monitored_periods: Sequence[Period],
) -> list[TrafficStep]:
    monitored_indexes = set[int]()
    for since, until in monitored_periods:
        last_index = (until - 1 - axis.start) // axis.step_length
        monitored_indexes.update(range((since - axis.start) // axis.step_length, last_index + 1))
    steps = []
    for index in range(axis.step_count):
        totals = totals_by_index.get(index, StepTotals())
        top_actor = actors_by_id.get(totals.top_actor_id)
        steps.append(
            TrafficStep(
                start=axis.start + index * axis.step_length,
                bytes_out=totals.bytes_out,
                bytes_in=totals.bytes_in,
                watched=index in monitored_indexes,
                app=top_actor.app.name if top_actor else None,
                on_behalf_of=top_actor.behalf.name if top_actor and top_actor.behalf else None,
                app_bytes=totals.top_actor_bytes,
            )
        )
    return steps
