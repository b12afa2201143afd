"""Store a run that has ended, with its connections and its tree."""

from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

from capture.connection import Connection
from capture.live.run.messages import RunConnection, RunTraffic
from netappmine.engine.preprocessor.core import Preprocessor
from netappmine.engine.queries.connection_reader import ConnectionReader
from netappmine.engine.runs.duplicates import RunFlowSet
from netappmine.engine.runs.findings import find_run_findings
from netappmine.engine.runs.tree import build_run_tree
from netappmine.model.connections import StoredConnection
from netappmine.model.runs import BLOCKED_BY_RUN, Run, RunReport
from netappmine.model.time_periods import Period
from netappmine.store import runs
from netappmine.store.database import Database

CACHE_SIZE = 4096
READ_BATCH_SIZE = 1000


class StoredRun(NamedTuple):
    report: RunReport
    connections: list[StoredConnection]
    """Oldest first."""
    flows: RunFlowSet


def store_run(database: Database, run: Run, traffic: Sequence[RunTraffic]) -> StoredRun:
    """Store `run` and `traffic` in one transaction, in place of a monitor's copies of those connections."""
    connections = sorted(_unpack_connections(traffic), key=lambda pair: pair[1].start)
    flows = RunFlowSet(
        Period(run.start, run.end),
        (
            (connection, connection.process.pid if connection.process else None, reported.is_blocked)
            for reported, connection in connections
        ),
    )
    with database.open_transaction(write=True) as db_connection:
        previous_run = runs.find_previous_run(db_connection, run)
        previous_names = None
        if previous_run:
            previous_tree = runs.read_tree(db_connection, previous_run.id)
            previous_names = {destination.name for destination in previous_tree.destinations}
        run = runs.add_run(db_connection, run)
        stored_connections: list[StoredConnection] = []
        if connections:
            flows.delete_stored_copies(db_connection)
            preprocessor = Preprocessor(db_connection, CACHE_SIZE)
            connection_ids = [
                preprocessor.add_connection(connection, BLOCKED_BY_RUN if reported.is_blocked else 0)
                for reported, connection in connections
            ]
            preprocessor.flush()
            runs.assign_connections(db_connection, run.id, connection_ids)
            reader = ConnectionReader(db_connection, classic=False)
            for id_batch in batched(connection_ids, READ_BATCH_SIZE, strict=False):
                stored_connections += reader.read_connections(id_batch)
        reported_connections = (reported for reported, _ in connections)
        tree = build_run_tree(list(zip(reported_connections, stored_connections, strict=True)), previous_names)
        tree.previous_run_id = previous_run.id if previous_run else None
        runs.save_tree(db_connection, run.id, tree)
    return StoredRun(RunReport(run, tree, find_run_findings(database, run)), stored_connections, flows)


def _unpack_connections(traffic: Sequence[RunTraffic]) -> list[tuple[RunConnection, Connection]]:
    pairs = []
    for batch in traffic:
        for reported in batch.connections:
            connection = Connection(*reported.fields)
            connection.process = batch.processes[reported.process_index]
            pairs.append((reported, connection))
    return pairs
