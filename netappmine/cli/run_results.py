"""Store a run that has ended: through the database's monitor if one is running, and otherwise in this process."""

from importlib import import_module
from pathlib import Path

from msgspec.structs import replace

from capture.live.run.messages import RunTraffic
from netappmine.cli.output import print_message
from netappmine.daemon.ipc.monitor_client import send_run
from netappmine.daemon.ipc.run_protocol import RunStored, StoreRun
from netappmine.model.errors import UserError
from netappmine.model.runs import Run
from netappmine.store.locking import is_monitored


def preload_modules(database_path: Path) -> None:
    """Import what `save_run` and the report need. Without a monitor that is the engine, which takes 400 ms."""
    import_module("netappmine.presentation.runs")
    if not is_monitored(database_path):
        import_module("netappmine.engine.runs.storage")


def save_run(database_path: Path, run: Run, traffic: list[RunTraffic], include_connections: bool) -> RunStored:
    """If the run cannot be stored, print a warning, and build its report in a temporary database."""
    try:
        return send_run(database_path, StoreRun(run, traffic, include_connections)) or _store_run(
            database_path, run, traffic
        )
    except UserError as error:
        print_message(f"Warning: the run was not stored: {error}")
    stored = _store_run(None, run, traffic)
    return replace(stored, report=replace(stored.report, run=run))


def _store_run(database_path: Path | None, run: Run, traffic: list[RunTraffic]) -> RunStored:
    from netappmine.engine.runs.storage import store_run  # see `preload_modules`
    from netappmine.store.database import Database

    with Database(database_path, create=not (database_path and database_path.exists())) as database:
        stored = store_run(database, run, traffic)
    return RunStored(stored.report, stored.connections)
