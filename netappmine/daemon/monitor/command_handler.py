"""Carry out the commands of the monitor's clients. Each runs on its client's thread, so it may block."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from netappmine.daemon.ipc.monitor_protocol import (
    AnswerQuestion,
    ApplyRules,
    CommandSucceeded,
    ControlCommand,
    EraseHistory,
    MonitorCommand,
    MonitorStatus,
    RefreshFindings,
    SuspendRules,
)
from netappmine.daemon.ipc.run_protocol import RunStored, StoreRun
from netappmine.daemon.monitor.enforcement import Enforcement
from netappmine.daemon.monitor.helper_supervisor import HelperSupervisor
from netappmine.daemon.monitor.jobs.coordinator import JobCoordinator
from netappmine.daemon.monitor.task_queue import TaskQueue
from netappmine.model.errors import UserError
from netappmine.store.paths import get_suspension_marker_path, set_marker_file

ENFORCER_START_TIMEOUT_SECONDS = 120
"""Includes the time that the user takes to enter a password."""
STATUS_PUBLISH_TIMEOUT_SECONDS = 1


@dataclass(frozen=True, kw_only=True)
class CommandHandler:
    database_path: Path
    tasks: TaskQueue
    helper: HelperSupervisor
    enforcement: Enforcement
    jobs: JobCoordinator
    get_status: Callable[[], MonitorStatus]
    publish_status: Callable[[], object]
    """Must run on the main thread."""
    on_control_command: Callable[[ControlCommand], object]

    def handle_command(self, command: MonitorCommand) -> CommandSucceeded | RunStored:
        """Carry out `command`, or raise `UserError`."""
        if isinstance(command, ControlCommand):
            self.on_control_command(command)
        elif isinstance(command, RefreshFindings):
            self.jobs.refresh_findings()
        elif isinstance(command, ApplyRules):
            self._apply_rules()
        elif isinstance(command, SuspendRules):
            self._set_rules_suspended(command.suspended)
        elif isinstance(command, AnswerQuestion):
            self._answer_question(command)
        elif isinstance(command, StoreRun):
            if not self.jobs.is_started:
                raise self._build_not_running_error()
            return self.jobs.store_run(command)
        elif isinstance(command, EraseHistory):
            return CommandSucceeded(self._erase_history(command))
        return CommandSucceeded()

    def _apply_rules(self) -> None:
        """Load the stored rules, and wait until they are in force and the published status says so."""
        if not self.jobs.is_started or self.helper.fatal_error:
            raise self._build_not_running_error()
        enforcer = self.enforcement.supervisor
        if enforcer.problem:  # reloading unchanged rules retries a failed enforcer
            self.jobs.rules_job.invalidate_rules()
        self.jobs.load_rules()
        problem = enforcer.wait_until_in_force(ENFORCER_START_TIMEOUT_SECONDS)
        status_published = threading.Event()
        self.tasks.post_task(self.publish_status)
        self.tasks.post_task(status_published.set)
        status_published.wait(STATUS_PUBLISH_TIMEOUT_SECONDS)
        if problem:
            raise UserError(problem)

    def _set_rules_suspended(self, suspended: bool) -> None:
        set_marker_file(get_suspension_marker_path(self.database_path), suspended)
        if suspended:
            self.enforcement.clear_rules()  # bypasses the job thread, which may be busy
            self.jobs.rules_job.invalidate_rules()
        else:
            self._apply_rules()

    def _answer_question(self, command: AnswerQuestion) -> None:
        for question in self.enforcement.questions.list_questions():
            if question.app.key == command.app_key:
                self.jobs.store_answer(question, command.answer)
                self._apply_rules()
                return
        raise UserError(f"there is no open question about {command.app_key}")

    def _erase_history(self, command: EraseHistory) -> int:
        """Erase the history, and the names from it that the helper and enforcer hold. Return the connection count."""
        if not self.jobs.is_started:
            raise self._build_not_running_error()
        on_names_erased = partial(self.tasks.post_task, self.helper.remove_names)
        erased_count = self.jobs.erase_history(command.period, command.apps, on_names_erased)
        self.enforcement.clear_resolved_names()
        self.jobs.schedule_rules_reload()  # erasing may have narrowed or removed a lock
        return erased_count

    def _build_not_running_error(self) -> UserError:
        return UserError(self.get_status().problem or "the monitor is still starting")
