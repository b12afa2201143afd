"""Read and write the `runs` table, and the tree that is stored with each run."""

from collections.abc import Collection

import msgspec
from sqlalchemy import Connection, delete, insert, select, true, update

from netappmine.model.errors import DamagedDataError
from netappmine.model.runs import Run, RunTree
from netappmine.store import counters
from netappmine.store.documents import DocumentStore
from netappmine.store.driver import Condition, build_in_clause
from netappmine.store.schema import connection_rows, runs

MAX_STORED_RUNS = 1000

_ALL_RUNS = true()

RUN_TREES = DocumentStore[RunTree]("run", RunTree)


def add_run(db_connection: Connection, run: Run) -> Run:
    """Store `run`, and return it with its id. The oldest runs beyond `MAX_STORED_RUNS` are deleted."""
    values = msgspec.structs.asdict(run) | {"id": None}
    run_id: int = db_connection.execute(insert(runs).values(values).returning(runs.c.id)).scalar_one()
    excess_ids = select(runs.c.id).order_by(runs.c.id.desc()).offset(MAX_STORED_RUNS)
    delete_runs(db_connection, runs.c.id.in_(excess_ids))
    counters.increment_counter(db_connection, counters.REVISION)
    return msgspec.structs.replace(run, id=run_id)


def read_runs(db_connection: Connection, condition: Condition = _ALL_RUNS, limit: int | None = None) -> list[Run]:
    """Return the runs that match `condition`, the latest first."""
    rows = db_connection.execute(select(runs).where(condition).order_by(runs.c.id.desc()).limit(limit))
    try:
        return [msgspec.convert(row, Run, from_attributes=True) for row in rows]
    except ValueError as error:
        raise DamagedDataError(f"a run has an invalid value: {error}") from error


def find_previous_run(db_connection: Connection, run: Run) -> Run | None:
    """Return the latest stored run with the command and the working directory of `run`."""
    is_same = (runs.c.command == list(run.command)) & (runs.c.working_directory == run.working_directory)
    return next(iter(read_runs(db_connection, is_same, limit=1)), None)


def read_tree(db_connection: Connection, run_id: int) -> RunTree:
    """Return an empty tree if the stored one is lost, as after a salvage."""
    return RUN_TREES.read(db_connection, str(run_id)) or RunTree()


def save_tree(db_connection: Connection, run_id: int, tree: RunTree) -> None:
    RUN_TREES.save_many(db_connection, {str(run_id): tree})


def assign_connections(db_connection: Connection, run_id: int, connection_ids: Collection[int]) -> None:
    statement = update(connection_rows).where(build_in_clause(connection_rows.c.id, connection_ids))
    db_connection.execute(statement.values(run_id=run_id))


def delete_orphaned_trees(db_connection: Connection) -> None:
    """Delete the trees whose run was lost, which `forget` could otherwise never find."""
    run_keys = set(map(str, db_connection.scalars(select(runs.c.id))))
    RUN_TREES.delete_many(db_connection, [key for key in RUN_TREES.list_keys(db_connection) if key not in run_keys])


def delete_runs(db_connection: Connection, condition: Condition) -> int:
    """Delete the runs that match `condition` with their trees, and return their count. Their connections stay."""
    if run_ids := db_connection.scalars(select(runs.c.id).where(condition)).all():
        RUN_TREES.delete_many(db_connection, list(map(str, run_ids)))
        has_run = connection_rows.c.run_id.is_not(None) & build_in_clause(connection_rows.c.run_id, run_ids)
        db_connection.execute(update(connection_rows).where(has_run).values(run_id=None))
        db_connection.execute(delete(runs).where(build_in_clause(runs.c.id, run_ids)))
    return len(run_ids)
