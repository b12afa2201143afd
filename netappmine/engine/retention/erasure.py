"""Erase applications or a period from the history, with everything that was derived from them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, select, union

from netappmine.engine.findings import detection_runner
from netappmine.engine.patterns.pattern_sources import ROUTINE_CACHE
from netappmine.engine.retention import decisions, seen_times
from netappmine.engine.retention.detection_state import remove_names_from_detection
from netappmine.engine.retention.orphans import delete_orphaned_rows
from netappmine.engine.retention.relayed_names import RelayedNameEraser, build_name_filter
from netappmine.engine.retention.runs import erase_app_runs, erase_period_runs
from netappmine.enrichment.domains import get_registrable_domain
from netappmine.model.applications import UNKNOWN_APP, Actor, Application
from netappmine.model.time_periods import ALL_TIME, Period
from netappmine.store import counters, coverage, entities
from netappmine.store.cnames import read_cnames
from netappmine.store.database import Database
from netappmine.store.driver import Condition, build_in_clause
from netappmine.store.materialized_conditions import materialize_condition
from netappmine.store.schema import (
    connection_rows,
    contacts,
    first_contacts,
    listeners,
    local_addresses,
    lookups,
    names,
    programs,
)
from netappmine.store.time_filters import build_overlap_filter, build_range_filter


class ErasureResult(NamedTuple):
    connection_count: int
    names: frozenset[str]
    """The host names and domains that are no longer anywhere in the history."""


class _Selection(NamedTuple):
    """The rows of some actors in a period."""

    period: Period
    actor_ids: Collection[int]
    connection_filter: Condition

    @property
    def program_filter(self) -> Condition:
        return build_in_clause(programs.c.actor_id, self.actor_ids)

    @property
    def first_contact_filter(self) -> Condition:
        return build_in_clause(first_contacts.c.actor_id, self.actor_ids)


def erase_history(
    database: Database,
    period: Period,
    app_names: Sequence[str] = (),
    on_names_erased: Callable[[frozenset[str]], object] = lambda erased_names: None,
) -> int:
    """Erase the connections that overlap `period` in one transaction, rewrite the file, and return their count.

    With no `app_names`, those of all applications are erased. `on_names_erased` receives `ErasureResult.names`.
    """

    def run_transaction() -> ErasureResult:
        with database.open_transaction(write=True) as db_connection:
            ROUTINE_CACHE.delete_many(db_connection)
            counters.increment_counter(db_connection, counters.REVISION)
            return _erase_apps(db_connection, period, app_names) if app_names else _erase_period(db_connection, period)

    erasure = database.erase_securely(run_transaction)
    on_names_erased(erasure.names)
    return erasure.connection_count


def _erase_period(db_connection: Connection, period: Period) -> ErasureResult:
    actors = entities.read_actors(db_connection, with_original_names=True)
    if period == ALL_TIME:
        decisions.remove_decisions(db_connection, _get_apps(actors.values()))
    selection = _Selection(period, actors.keys(), build_overlap_filter(period))
    used_names = _read_used_names(db_connection, selection)
    connection_count = _erase_rows(db_connection, selection)
    coverage.delete_monitored_period(db_connection, period)
    erase_period_runs(db_connection, period)
    detection_runner.erase_detection_state(db_connection, period, None)
    return ErasureResult(connection_count, _delete_unreferenced_rows(db_connection, used_names))


def _erase_apps(db_connection: Connection, period: Period, app_names: Sequence[str]) -> ErasureResult:
    actors = entities.read_actors(db_connection, with_original_names=True)
    all_apps = _get_apps(actors.values())
    current_names = entities.read_app_names(db_connection, [app.key for app in all_apps])
    erased_apps = {app for app in all_apps if current_names[app.key] in app_names}
    erased_actor_ids = {actor_id for actor_id, actor in actors.items() if not erased_apps.isdisjoint(actor)}
    unidentified_ids = {
        actor_id for actor_id, actor in actors.items() if actor.app == UNKNOWN_APP or actor.app.is_inferred
    }
    erased_programs = entities.read_actor_programs(db_connection, erased_actor_ids)
    ancestor_names = {name for program in erased_programs for name in program.ancestor_names}

    program_ids = select(programs.c.id).where(build_in_clause(programs.c.actor_id, erased_actor_ids))
    is_erased = build_overlap_filter(period) & connection_rows.c.program_id.in_(program_ids)
    with materialize_condition(db_connection, is_erased) as connection_filter:
        selection = _Selection(period, erased_actor_ids, connection_filter)
        related_names = _add_related_names(db_connection, _read_used_names(db_connection, selection))
        client_ips = _read_client_ips(db_connection, selection)
        connection_count = _erase_rows(db_connection, selection)
    name_ids = entities.read_name_ids(db_connection, related_names).values()
    with materialize_condition(db_connection, build_name_filter(period, name_ids)) as name_filter:
        relayed_names = RelayedNameEraser(db_connection, period, name_ids, name_filter, client_ips, unidentified_ids)
        connection_count += relayed_names.erase_names()
    detection_runner.erase_detection_state(db_connection, period, {app.key for app in erased_apps})
    erased_names = _delete_unreferenced_rows(db_connection, related_names)
    erase_app_runs(db_connection, period, [*app_names, *(app.name for app in erased_apps)], erased_names)
    if erased_names:
        remove_names_from_detection(db_connection, erased_names)

    if period == ALL_TIME:
        decisions.remove_decisions(db_connection, erased_apps)
    related_apps = _get_apps(actors[actor_id] for actor_id in erased_actor_ids | relayed_names.proxy_actor_ids)
    related_apps |= {app for app in all_apps if app.name in ancestor_names}
    decisions.remove_destinations(db_connection, related_apps, erased_names)
    return ErasureResult(connection_count, erased_names)


def _get_apps(actors: Iterable[Actor]) -> set[Application]:
    return {app for actor in actors for app in actor if app}


def _read_used_names(db_connection: Connection, selection: _Selection) -> set[str]:
    """Return the hosts and looked-up names of the selected rows, and the hosts of those that were pruned."""
    is_selected = selection.connection_filter
    name_ids = union(
        select(contacts.c.host_id).where(contacts.c.id.in_(select(connection_rows.c.contact_id).where(is_selected))),
        select(connection_rows.c.lookup_name_id).where(is_selected),
        select(lookups.c.name_id).join_from(lookups, connection_rows).where(is_selected),
    )
    is_in_period = build_range_filter(first_contacts.c.first_seen, selection.period)
    first_name_ids = select(first_contacts.c.name_id).where(selection.first_contact_filter, is_in_period)
    # `first_contacts` also holds the labels of addresses, such as "multicast", which are not host names.
    is_first_host = names.c.id.in_(first_name_ids) & names.c.name.contains(".")
    return set(db_connection.scalars(select(names.c.name).where(names.c.id.in_(name_ids) | is_first_host)))


def _add_related_names(db_connection: Connection, hosts: set[str]) -> set[str]:
    """Return `hosts` with their CNAME targets and domains, which a recursive resolver also looks up."""
    hosts_and_targets = hosts.union(*read_cnames(db_connection, hosts).values())
    return hosts_and_targets | set(map(get_registrable_domain, hosts_and_targets))


def _read_client_ips(db_connection: Connection, selection: _Selection) -> Sequence[str]:
    """Return the local addresses of the selected outbound connections that have a host name."""
    query = select(local_addresses.c.ip).select_from(connection_rows.join(contacts).join(local_addresses))
    query = query.where(selection.connection_filter, contacts.c.direction == "out", contacts.c.host_id.is_not(None))
    return db_connection.scalars(query.distinct()).all()


def _erase_rows(db_connection: Connection, selection: _Selection) -> int:
    """Erase the selected connections, listeners and first-seen times. Return the connection count."""
    connection_count = seen_times.erase_connections(db_connection, selection.connection_filter)
    has_program = listeners.c.program_id.in_(select(programs.c.id).where(selection.program_filter))
    db_connection.execute(delete(listeners).where(build_range_filter(listeners.c.start, selection.period), has_program))
    seen_times.erase_first_contacts(db_connection, selection.period, selection.first_contact_filter)
    seen_times.erase_program_times(db_connection, selection.period, selection.program_filter)
    return connection_count


def _delete_unreferenced_rows(db_connection: Connection, candidate_names: set[str]) -> frozenset[str]:
    """Delete the orphaned rows, and return those of `candidate_names` that are then absent."""
    delete_orphaned_rows(db_connection)
    seen_times.recompute_program_times(db_connection)
    return frozenset(candidate_names.difference(entities.read_name_ids(db_connection, candidate_names)))
