"""Maintain the first-seen times that outlast pruning: `first_contacts`, and `apps.first_seen`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache

from sqlalchemy import Connection, Executable, Select, bindparam, delete, func, or_, select, tuple_, update
from sqlalchemy.dialects.sqlite import insert

from netappmine.store.driver import Condition, Parameters, build_in_parameter, compile_sql, open_cursor
from netappmine.store.schema import actors, apps, connection_rows, contacts, first_contacts

_NAME_ID = func.coalesce(contacts.c.host_id, contacts.c.domain_id)
_ACTOR_AND_TIME = first_contacts.c["actor_id", "first_seen"]


def add_first_seen(db_connection: Connection, condition: Condition, parameters: Parameters = None) -> None:
    """Lower the first-seen times to the starts of the `connection_rows` that match `condition`."""
    changes = db_connection.execute(_build_upsert(condition), parameters).all()
    # In descending order, the last and therefore surviving time of each actor is its earliest.
    if first_seen_by_actor := dict(sorted(map(tuple, changes), reverse=True)):
        rows = [(time, actor_id, actor_id, time) for actor_id, time in first_seen_by_actor.items()]
        open_cursor(db_connection).executemany(_compile_app_update(), rows)


@contextmanager
def recompute_first_seen(
    db_connection: Connection, condition: Condition, parameters: Parameters = None
) -> Iterator[None]:
    """Wrap the deletion or reassignment of the `connection_rows` that match `condition`.

    The first-seen times that came from those connections are recomputed from the connections that remain.
    """
    deleted_rows = db_connection.execute(_build_deletion(condition), parameters).all()
    yield
    restore_first_seen(db_connection, deleted_rows)


def restore_first_seen(db_connection: Connection, deleted_rows: Sequence[Sequence[int]]) -> None:
    """Recompute deleted `first_contacts` from the stored connections. `deleted_rows` has actor ids and times."""
    if not deleted_rows:
        return
    actor_ids, times = zip(*deleted_rows, strict=True)
    add_first_seen(db_connection, _build_successor_filter(), {"since": min(times), "actor_ids": json.dumps(actor_ids)})
    db_connection.execute(_build_app_recomputation(), {"times": json.dumps(times)})


@cache
def _build_successor_filter() -> Condition:
    """Select the connections of `actor_ids` that start at `since` or later."""
    has_actor = select(contacts.c.id).where(
        contacts.c.id == connection_rows.c.contact_id, build_in_parameter(contacts.c.actor_id, "actor_ids")
    )
    return (connection_rows.c.start >= bindparam("since")) & has_actor.exists()


@cache
def _build_app_recomputation() -> Executable:
    """Recompute `first_seen` of the applications for which it is one of `times`."""
    earliest_time = (
        select(func.min(first_contacts.c.first_seen))
        .join_from(actors, first_contacts)
        .where(or_(actors.c.app_id == apps.c.id, actors.c.behalf_id == apps.c.id))
    )
    is_affected = build_in_parameter(apps.c.first_seen, "times")
    return update(apps).where(is_affected).values(first_seen=earliest_time.scalar_subquery())


def _select_first_starts(condition: Condition) -> Select[int, int, int, int]:
    """Select the columns of `first_contacts`, with one row for each contact of the matching connections."""
    starts = (
        select(connection_rows.c.contact_id, func.min(connection_rows.c.start).label("start"))
        .where(condition)
        .group_by(connection_rows.c.contact_id)
        .subquery()
    )
    return select(contacts.c.actor_id, _NAME_ID, contacts.c.domain_id, starts.c.start).where(
        contacts.c.id == starts.c.contact_id
    )


@lru_cache(maxsize=4)
def _build_upsert(condition: Condition) -> Executable:
    statement = insert(first_contacts).from_select(list(first_contacts.c), _select_first_starts(condition))
    return statement.on_conflict_do_update(
        index_elements=list(first_contacts.primary_key),
        set_={"first_seen": statement.excluded.first_seen},
        where=statement.excluded.first_seen < first_contacts.c.first_seen,
    ).returning(*_ACTOR_AND_TIME)


@lru_cache(maxsize=4)
def _build_deletion(condition: Condition) -> Executable:
    is_affected = tuple_(*first_contacts.c).in_(_select_first_starts(condition))
    return delete(first_contacts).where(is_affected).returning(*_ACTOR_AND_TIME)


@cache
def _compile_app_update() -> str:
    """Lower `first_seen` of an actor's applications. The parameters are (time, actor id, actor id, time)."""
    app_ids = [
        select(column).where(actors.c.id == bindparam("actor_id")).scalar_subquery()
        for column in actors.c["app_id", "behalf_id"]
    ]
    is_later = or_(apps.c.first_seen.is_(None), apps.c.first_seen > bindparam("time"))
    return compile_sql(update(apps).values(first_seen=bindparam("time")).where(apps.c.id.in_(app_ids), is_later))
