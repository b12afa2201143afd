"""The job that prunes old history and truncates the write-ahead log."""

from collections.abc import Iterator

from netappmine.daemon.memory import release_free_memory
from netappmine.daemon.monitor.jobs.runner import Job
from netappmine.engine.preprocessor.buffered_writer import BufferedReportWriter
from netappmine.engine.retention.pruning import prune_history
from netappmine.model.errors import UserError
from netappmine.store.database import Database
from netappmine.store.settings import Settings, SettingsFile

MAINTENANCE_INTERVAL_SECONDS = 60


class MaintenanceJob(Job):
    """Deletes nothing while the settings file is invalid, because the retention limits are then unknown."""

    name = "maintenance"

    def __init__(self, writer: BufferedReportWriter, settings: SettingsFile) -> None:
        self._writer = writer
        self._settings = settings
        self._pruning_steps: Iterator[int] | None = None
        self._pruning_settings: Settings | None = None

    def on_database_opened(self, database: Database) -> None:
        self._pruning_steps = None

    def run(self, database: Database) -> float:
        """Run one pruning step. A pass that fails, or whose settings change, is restarted."""
        steps = self._pruning_steps
        self._pruning_steps = None
        if not self._settings.error_message:
            settings = self._settings.current
            if steps is None or settings != self._pruning_settings:
                max_bytes = settings.max_megabytes * 10**6
                steps = prune_history(database, self._writer.committed_until, settings.keep_days, max_bytes)
                self._pruning_settings = settings
            try:
                deleted_count = next(steps, None)
            except UserError:
                self._writer.clear_id_caches()  # the step may have committed before it failed
                raise
            if deleted_count is not None:
                self._writer.clear_id_caches()
                release_free_memory()
                self._pruning_steps = steps
                return 0
        database.trim_wal()
        return MAINTENANCE_INTERVAL_SECONDS
