"""Delete the stored runs that concern an erased or pruned part of the history.

A run's command, allowlist and tree repeat the names of applications and hosts, so the run is deleted whole.
"""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, select

from netappmine.model.time_periods import Period
from netappmine.store import runs, schema
from netappmine.store.driver import Condition, build_in_clause


def erase_period_runs(db_connection: Connection, period: Period) -> None:
    runs.delete_runs(db_connection, _build_overlap_filter(period))


def erase_app_runs(
    db_connection: Connection, period: Period, app_names: Sequence[str], erased_names: Collection[str]
) -> None:
    """Delete the runs in `period` that include one of `app_names` or `erased_names`."""
    erased_ids = []
    for run in runs.read_runs(db_connection, _build_overlap_filter(period)):
        tree = runs.read_tree(db_connection, run.id)
        names = [name for destination in tree.destinations for name in (destination.name, *destination.sent_names)]
        has_app = any(node.app in app_names for _, node in tree.iter_nodes())
        if has_app or any(name in erased_names for name in (*names, *(run.allowed or ()))):
            erased_ids.append(run.id)
    runs.delete_runs(db_connection, build_in_clause(schema.runs.c.id, erased_ids))


def delete_runs_before(db_connection: Connection, cutoff: int) -> None:
    runs.delete_runs(db_connection, schema.runs.c.end < cutoff)


def delete_runs_without_connections(db_connection: Connection) -> int:
    """Return the deleted run count."""
    run_id = schema.connection_rows.c.run_id
    return runs.delete_runs(db_connection, schema.runs.c.id.not_in(select(run_id).where(run_id.is_not(None))))


def _build_overlap_filter(period: Period) -> Condition:
    return (schema.runs.c.start < period.until) & (schema.runs.c.end >= period.since)
