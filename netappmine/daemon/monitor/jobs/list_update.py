"""The job that keeps the tracker and threat lists up to date."""

import subprocess

from netappmine.daemon.log import logger
from netappmine.daemon.monitor.jobs.runner import Job
from netappmine.store.database import Database
from netappmine.store.settings import SettingsFile
from netappmine.system.commands import build_command

UPDATE_INTERVAL_SECONDS = 3 * 3600


class ListUpdateJob(Job):
    """Downloads in a child process, so that the monitor's memory stays small and it never waits for the network."""

    name = "updating lists"

    def __init__(self, settings: SettingsFile) -> None:
        self._settings = settings
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, database: Database) -> float:
        if self._settings.current.update_lists and not self._is_update_running():
            if self._process and self._process.returncode:
                logger.warning("a list could not be updated; run `netappmine lists update` to see the cause")
            command = build_command("lists", "update", "--older-than", "1d")
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        return UPDATE_INTERVAL_SECONDS

    def _is_update_running(self) -> bool:
        return self._process is not None and self._process.poll() is None
