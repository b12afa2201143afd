"""The CNAME targets of each stored host. Lists match a host by these as well as by its own name."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, delete, select

from netappmine.store.bulk_insert import BulkInsert
from netappmine.store.driver import build_in_clause
from netappmine.store.entities import read_name_ids
from netappmine.store.schema import cnames, names

MAX_TARGETS = 32
_INSERT = BulkInsert(cnames, ("host_id", "position", "target"))

CnamesByHost = dict[str, tuple[str, ...]]


def read_cnames(db_connection: Connection, hosts: Iterable[str | None]) -> CnamesByHost:
    """Return the CNAME targets of those `hosts` that have any."""
    query = select(names.c.name, cnames.c.target).join_from(names, cnames).where(build_in_clause(names.c.name, hosts))
    targets_by_host: CnamesByHost = {}
    for host, target in db_connection.execute(query.order_by(cnames.c.position)):
        targets_by_host[host] = (*targets_by_host.get(host, ()), target)
    return targets_by_host


def add_cnames(db_connection: Connection, chains: Sequence[tuple[str, tuple[str, ...]]]) -> None:
    """Merge (host, targets) pairs into the stored targets, keeping the last `MAX_TARGETS` of each host.

    Each host must be in `names`. Earlier targets are kept because the connections that reached them are still stored.
    """
    targets_by_host = read_cnames(db_connection, {host for host, _ in chains})
    changed_hosts = set()
    for host, targets in chains:
        known_targets = targets_by_host.get(host, ())
        if not set(targets).issubset(known_targets):
            earlier_targets = [target for target in known_targets if target not in targets]
            targets_by_host[host] = (*earlier_targets, *targets)[-MAX_TARGETS:]
            changed_hosts.add(host)
    if not changed_hosts:
        return
    host_ids = read_name_ids(db_connection, changed_hosts)
    values: list[object] = []
    for host, host_id in host_ids.items():
        for position, target in enumerate(targets_by_host[host]):
            values += host_id, position, target
    db_connection.execute(delete(cnames).where(build_in_clause(cnames.c.host_id, host_ids.values())))
    _INSERT.execute(db_connection, values)
