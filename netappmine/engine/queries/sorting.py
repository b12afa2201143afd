"""Sort the ids of stored connections by one of `SORT_KEYS`, and then by start."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, case, func, select

from netappmine.engine.queries.expressions import build_company_expression, build_purpose_expression
from netappmine.model.search import ConnectionSearch
from netappmine.store import entities
from netappmine.store.driver import Condition, build_in_clause
from netappmine.store.schema import actors, apps, connection_rows, contacts, names

NO_LIMIT = -1
BATCH_GROWTH_FACTOR = 16
"""Each batch of contacts costs one scan of the connections, so the batches grow quickly."""


def _build_actor_name() -> ColumnElement[str]:
    """Return the names of a contact's application and of the application that it acts for."""
    behalf = apps.alias("behalf")
    name = entities.build_current_name() + func.coalesce(" " + entities.build_current_name(behalf), "")
    return (
        select(func.casefold(name))
        .join_from(actors, apps, apps.c.id == actors.c.app_id)
        .outerjoin(behalf, behalf.c.id == actors.c.behalf_id)
        .where(actors.c.id == contacts.c.actor_id)
        .scalar_subquery()
    )


_COLUMN_SORT_KEYS: dict[str, list[ColumnElement[Any]]] = {
    "start": [],
    "length": [connection_rows.c.end - connection_rows.c.start],
    "sent": [connection_rows.c.bytes_out],
    "received": [connection_rows.c.bytes_in],
}
_CONTACT_SORT_KEYS: dict[str, list[ColumnElement[Any]]] = {
    "app": [_build_actor_name(), contacts.c.actor_id],
    # Null sorts first, so addresses without a host name precede the names.
    "host": [
        select(names.c.name).where(names.c.id == contacts.c.host_id).scalar_subquery(),
        case((contacts.c.host_id.is_(None), contacts.c.address_key)),
    ],
    "address": [contacts.c.address_key],
    "service": [contacts.c.port],
    "direction": [contacts.c.direction],
    "purpose": [build_purpose_expression()],
    "company": [func.coalesce(build_company_expression(), func.get_address_owner(contacts.c.ip))],
    "country": [func.get_address_country(contacts.c.ip)],
}


def select_sorted_ids(
    conditions: Sequence[Condition], search: ConnectionSearch, contact_ids: Sequence[int] | None = None
) -> Select[int]:
    """Select the connections that meet `conditions` and, unless it is None, have one of `contact_ids`."""
    rows = connection_rows.c
    matches = select(rows.id).where(*conditions)
    contact_keys = select(contacts.c.id)
    if contact_ids is not None:
        matches = matches.where(build_in_clause(rows.contact_id, contact_ids))
        # Without `+ 0`, SQLite would expect few contacts, and would scan them for each connection.
        contact_keys = contact_keys.where(build_in_clause(contacts.c.id + 0, contact_ids))
    if search.sort_key in _COLUMN_SORT_KEYS:
        return _add_order(matches, search, *_COLUMN_SORT_KEYS[search.sort_key], rows.start, rows.id)
    matches = matches.add_columns(rows.start, rows.contact_id)
    if contact_ids is None:
        # Most rows tie on a contact's keys. If they arrive in the order of the tie-breaker, a sort with a limit can
        # discard each one after one comparison. SQLite keeps a subquery's ORDER BY only if it has a LIMIT.
        matches = _add_order(matches, search, rows.start)
    matched = matches.limit(NO_LIMIT).subquery()
    # The LIMIT prevents subquery flattening, so the keys are computed once for each contact.
    keys = contact_keys.add_columns(*_label_contact_keys(search)).limit(NO_LIMIT).subquery()
    query = select(matched.c.id).outerjoin(keys, keys.c.id == matched.c.contact_id)
    return _add_order(query, search, *keys.c[1:], matched.c.start, matched.c.id)


def read_first_ids(
    db_connection: Connection, conditions: Sequence[Condition], search: ConnectionSearch, limit: int
) -> list[int]:
    """Return the first `limit` ids of `select_sorted_ids`. This is faster if most contacts meet `conditions`.

    It sorts the contacts first, and then only the connections of the leading ones.
    """
    if search.sort_key in _COLUMN_SORT_KEYS:
        return list(db_connection.scalars(select_sorted_ids(conditions, search).limit(limit)))
    connection_ids: list[int] = []
    for groups in _iter_batches(_iter_contact_groups(db_connection, search), limit):
        # One group's connections are in the order of the index on `start`, so SQLite stops at the limit.
        batch_search = search._replace(sort_key="start") if len(groups) == 1 else search
        query = select_sorted_ids(conditions, batch_search, [contact_id for group in groups for contact_id in group])
        connection_ids += db_connection.scalars(query.limit(limit - len(connection_ids)))
        if len(connection_ids) == limit:
            break
    return connection_ids


def _iter_contact_groups(db_connection: Connection, search: ConnectionSearch) -> Iterator[list[int]]:
    """Yield the ids of the contacts that have equal sort keys, in the order of `search`."""
    keys = _label_contact_keys(search)
    with db_connection.execute(_add_order(select(contacts.c.id, *keys), search, *keys)) as rows:
        for _, group in groupby(rows, lambda row: row[1:]):
            yield [row[0] for row in group]


def _iter_batches(groups: Iterator[list[int]], max_contact_count: int) -> Iterator[list[list[int]]]:
    """Join consecutive `groups` up to `max_contact_count`, which grows with each batch. A group is never split."""
    batch: list[list[int]] = []
    contact_count = 0
    for group in groups:
        if batch and contact_count + len(group) > max_contact_count:
            yield batch
            batch = []
            contact_count = 0
            max_contact_count *= BATCH_GROWTH_FACTOR
        batch.append(group)
        contact_count += len(group)
    yield batch


def _label_contact_keys(search: ConnectionSearch) -> list[ColumnElement[Any]]:
    return [key.label(f"key_{index}") for index, key in enumerate(_CONTACT_SORT_KEYS[search.sort_key])]


def _add_order(query: Select[*tuple[Any, ...]], search: ConnectionSearch, *keys: ColumnElement[Any]) -> Select[Any]:
    return query.order_by(*(key.desc() if search.descending else key for key in keys))
