"""The only thread that uses the monitor's database connection. It runs each job when due, and retries failures."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path

from netappmine.daemon.log import get_log_path, log_exception, logger
from netappmine.model.errors import UserError
from netappmine.store import wal_guard
from netappmine.store.database import Database, DatabaseBusyError

BUSY_TIMEOUT_SECONDS = 2
USER_ERROR_RETRY_SECONDS = 1
"""The delay after a `UserError`, such as a locked database or a full disk."""
UNEXPECTED_ERROR_RETRY_SECONDS = 30


class Job:
    name = ""
    """Identifies the job in the log and in the status."""
    due_at = 0.0
    """When `run` is next due, by `time.monotonic`. Other threads change it through `JobRunner.reschedule_job`."""

    def on_database_opened(self, database: Database) -> None:
        """Discard cached state. This is called before the first step on a newly opened, possibly different, file."""

    def run(self, database: Database) -> float:
        """Run one short step. Return the number of seconds until the next step is due."""
        raise NotImplementedError

    def on_shutdown(self, database: Database) -> None:
        """Run the final step before the monitor exits."""


class JobRunner:
    def __init__(self, database_path: Path, jobs: Sequence[Job], on_problems: Callable[[list[str]], object]) -> None:
        """Start the thread. Raise `UserError` if the database cannot be opened for a reason other than a lock.

        `on_problems` is called on that thread with all jobs' current error messages, whenever they change.
        """
        self._database_path = database_path
        self._jobs = jobs
        self._on_problems = on_problems
        self._problems_by_job_name: dict[str, str] = {}
        self._tasks: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        """None stops the thread."""
        self._database: Database | None = None
        self._initialized_jobs: set[Job] = set()
        """The jobs whose `on_database_opened` has succeeded for the open database."""
        with suppress(DatabaseBusyError):  # each job reports the lock, and retries
            self._ensure_database_open()
        self._thread = threading.Thread(target=self._run_jobs, daemon=True)
        self._thread.start()

    def reschedule_job(self, job: Job, delay_seconds: float = 0) -> None:
        """Run `job` after `delay_seconds` at the latest. Any thread may call this."""
        due_at = time.monotonic() + delay_seconds

        def advance_due_time() -> None:
            job.due_at = min(job.due_at, due_at)

        self._tasks.put(advance_due_time)

    def queue_step(self, job: Job) -> None:
        """Run one step of `job` before any task that is submitted later."""
        self._tasks.put(partial(self._run_step, job, job.run))

    def run_task[T](self, task: Callable[[Database], T]) -> T:
        """Run `task` on the job thread between two steps, and wait for its result or exception."""
        future: Future[T] = Future()

        def resolve_future() -> None:
            try:
                future.set_result(task(self._ensure_database_open()))
            except Exception as error:
                future.set_exception(error)

        self._tasks.put(resolve_future)
        return future.result()

    def stop(self) -> list[str]:
        """Run each job's final step, and close the database. Return the error messages of the jobs that failed."""
        self._tasks.put(None)
        self._thread.join()
        return list(self._problems_by_job_name.values())

    def _run_jobs(self) -> None:
        while self._run_tasks_until_job_is_due():
            for job in self._jobs:
                if time.monotonic() >= job.due_at:
                    job.due_at = time.monotonic() + self._run_step(job, job.run)
        for job in self._jobs:
            self._run_step(job, job.on_shutdown)
        self._close_database()
        wal_guard.delete_guard_files(self._database_path)

    def _run_tasks_until_job_is_due(self) -> bool:
        """Return True when a job is due, or False once `stop` has been called."""
        with suppress(queue.Empty):
            while task := self._get_next_task():
                task()
            return False
        return True

    def _get_next_task(self) -> Callable[[], object] | None:
        """Raise `queue.Empty` when a job is due. An exclusive lock is released first, so commands can read."""
        if self._database and self._database.holds_exclusive_lock:
            self._close_database()
        return self._tasks.get(timeout=max(0, min(job.due_at for job in self._jobs) - time.monotonic()))

    def _ensure_database_open(self) -> Database:
        if self._database and self._database.is_replaced():
            logger.warning("the database was removed or replaced")
            self._close_database()
        if self._database is None:
            database = Database(self._database_path, create=True, busy_timeout_seconds=BUSY_TIMEOUT_SECONDS)
            try:
                database.shrink_page_cache()
            except BaseException:
                database.close()
                raise
            wal_guard.create_guard_files(self._database_path)
            self._database = database
            self._initialized_jobs.clear()
        return self._database

    def _close_database(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def _run_step(self, job: Job, step: Callable[[Database], float | None]) -> float:
        """Run `step`, a method of `job`, and record its outcome. Return the seconds until the job's next step."""
        problem = ""
        try:
            database = self._ensure_database_open()
            if job not in self._initialized_jobs:  # this may write, and so fail, while other jobs can still read
                job.on_database_opened(database)
                self._initialized_jobs.add(job)
            delay_seconds = step(database) or 0
        except UserError as error:
            problem = str(error)
            delay_seconds = USER_ERROR_RETRY_SECONDS
        except Exception as error:
            problem = f"{job.name} failed; the details are in {get_log_path()}"
            delay_seconds = UNEXPECTED_ERROR_RETRY_SECONDS
            if problem != self._problems_by_job_name.get(job.name):
                log_exception(job.name, error)
        self._set_problem(job, problem)
        return delay_seconds

    def _set_problem(self, job: Job, problem: str) -> None:
        """Set the error message of `job`, or clear it with an empty string. Other jobs' messages are unaffected."""
        if problem == self._problems_by_job_name.get(job.name, ""):
            return
        logger.info("%s: %s", job.name, problem or "working again")
        if problem:
            self._problems_by_job_name[job.name] = problem
        else:
            del self._problems_by_job_name[job.name]
        self._on_problems(list(self._problems_by_job_name.values()))
