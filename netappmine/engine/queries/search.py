"""Find and sort stored connections."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import batched

from sqlalchemy import ColumnElement, Connection

from netappmine.engine.queries.actors import build_actor_filter, get_actors_of_apps, get_app_name
from netappmine.engine.queries.connection_reader import ConnectionReader
from netappmine.engine.queries.descendants import read_family_programs
from netappmine.engine.queries.expressions import register_functions
from netappmine.engine.queries.filters import (
    build_company_filter,
    build_country_filter,
    build_dns_and_loopback_filter,
    build_item_filter,
    build_purpose_filter,
    build_word_filter,
)
from netappmine.engine.queries.sorting import read_first_ids, select_sorted_ids
from netappmine.model.applications import ALL_APPS
from netappmine.model.connections import StoredConnection
from netappmine.model.search import ConnectionSearch
from netappmine.model.time_periods import Period
from netappmine.store import entities
from netappmine.store.driver import build_in_clause
from netappmine.store.schema import connection_rows
from netappmine.store.time_filters import build_overlap_filter

MAX_WORDS = 50
BATCH_SIZE = 1000


def find_connections(
    db_connection: Connection, period: Period, search: ConnectionSearch, classic: bool, limit: int | None
) -> Iterator[StoredConnection]:
    """Yield the connections that overlap `period` and match `search`."""
    register_functions(db_connection)
    reader = ConnectionReader(db_connection, classic)
    filters = list(_iter_filters(db_connection, search, classic))
    conditions = [build_overlap_filter(period), *filters]
    if search.exclude_dns_and_loopback and not (search.items or search.blocking_rule_ids or "dns" in search.purposes):
        conditions.append(build_dns_and_loopback_filter(search.text.split()[:MAX_WORDS]))
    connection_ids: Iterable[int]
    if limit and not filters:
        connection_ids = read_first_ids(db_connection, conditions, search, limit)
    else:
        connection_ids = db_connection.scalars(select_sorted_ids(conditions, search).limit(limit)).yield_per(BATCH_SIZE)
    has_matches = False
    for batch in batched(connection_ids, BATCH_SIZE, strict=False):
        has_matches = True
        yield from reader.read_connections(batch)
    if search.exclude_dns_and_loopback and not has_matches:
        yield from find_connections(
            db_connection, period, search._replace(exclude_dns_and_loopback=False), classic, limit
        )


def _iter_filters(db_connection: Connection, search: ConnectionSearch, classic: bool) -> Iterator[ColumnElement[bool]]:
    actors_by_id = entities.read_actors(db_connection)
    if search.blocking_rule_ids:
        yield build_in_clause(connection_rows.c.rule_id, search.blocking_rule_ids)
    has_app_filter = search.apps and ALL_APPS not in search.apps
    if has_app_filter and search.include_descendants:
        program_ids = read_family_programs(db_connection, search.apps, actors_by_id, classic)
        yield build_in_clause(connection_rows.c.program_id, program_ids)
    elif has_app_filter:
        actor_ids = get_actors_of_apps(search.apps, actors_by_id, classic)
        yield build_actor_filter(connection_rows.c.program_id, actor_ids)
    if search.purposes:
        yield build_purpose_filter(search.purposes)
    if search.companies:
        yield build_company_filter(search.companies)
    if search.countries:
        yield build_country_filter(search.countries)
    for word in search.text.split()[:MAX_WORDS]:
        yield build_word_filter(db_connection, word, actors_by_id)
    if search.items:
        actor_ids_by_app = defaultdict(list)
        for actor_id, actor in actors_by_id.items():
            actor_ids_by_app[get_app_name(actor, classic)].append(actor_id)
        yield build_item_filter(search.items, actor_ids_by_app, classic)
