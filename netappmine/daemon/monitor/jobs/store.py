"""The job that writes buffered connections to the database."""

from netappmine.daemon.ipc.run_protocol import RunStored, StoreRun
from netappmine.daemon.monitor.events.history_watchers import publish_new_applications
from netappmine.daemon.monitor.events.publisher import EventPublisher
from netappmine.daemon.monitor.jobs.runner import Job
from netappmine.engine.preprocessor.buffered_writer import BufferedReportWriter
from netappmine.store.database import Database

IDLE_INTERVAL_SECONDS = 30
"""The interval between steps while no report arrives. Each report schedules a step."""


class StoreJob(Job):
    name = "storing connections"

    def __init__(self, writer: BufferedReportWriter, events: EventPublisher) -> None:
        self._writer = writer
        self._events = events

    def on_database_opened(self, database: Database) -> None:
        self._writer.attach_database(database)

    def run(self, database: Database) -> float:
        with publish_new_applications(database, self._events):
            self._writer.flush(database)
        return IDLE_INTERVAL_SECONDS

    def store_run(self, database: Database, command: StoreRun) -> RunStored:
        from netappmine.engine.runs.storage import store_run  # most monitors never need its memory

        with publish_new_applications(database, self._events):
            stored = store_run(database, command.run, command.traffic)
        self._writer.exclude_run_flows(stored.flows)
        return RunStored(stored.report, stored.connections if command.include_connections else [])

    def on_shutdown(self, database: Database) -> None:
        self._writer.end_all_connections()
        self.run(database)
