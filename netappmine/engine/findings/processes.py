"""Find and terminate the running processes that caused a finding."""

import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress

import psutil

from capture.live.socket_owners.process_info import describe_program
from netappmine.attribution.identity import identify_application, is_script
from netappmine.attribution.lineage import is_general_purpose
from netappmine.concepts.time_units import SECOND
from netappmine.model.applications import Application
from netappmine.model.errors import UserError
from netappmine.model.findings import Finding
from netappmine.model.live import RunningProcess

TERMINATE_TIMEOUT_SECONDS = 2
START_TIME_TOLERANCE = 2 * SECOND
"""The allowed error of a process's start time, when it is compared with a packet's timestamp."""
MAX_COMMAND_LENGTH = 200


def find_running_processes(finding: Finding, last_seen_by_pid: Mapping[int, int]) -> list[RunningProcess]:
    """Return every process of the finding's program or script, except this process and its parent.

    For a general-purpose tool such as curl, return only the processes in `last_seen_by_pid`. A process that started
    after its timestamp there has reused the pid, and is excluded.
    """
    application = Application(finding.app_key, finding.app, finding.path)
    app_keys = set() if is_general_purpose(application) else {application.key}
    if finding.behalf_key and is_script(Application(finding.behalf_key, "", None)):
        app_keys.add(finding.behalf_key)
    matches = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            start_time = process.create_time()
            was_seen = start_time * SECOND <= last_seen_by_pid.get(process.pid, 0) + START_TIME_TOLERANCE
            if not (app_keys or was_seen) or process.pid in (os.getpid(), os.getppid()):
                continue
            program = describe_program(process.pid).to_process()
            app_key = identify_application(program).key
            if app_key and program.args and (app_key in app_keys or (was_seen and app_key == application.key)):
                command = shlex.join(program.args)[:MAX_COMMAND_LENGTH]
                matches.append(RunningProcess(process.pid, start_time, command))
    return matches


def terminate_processes(targets: Sequence[RunningProcess]) -> int:
    """Terminate `targets`, and kill those that outlast the timeout. Return the number that were still running."""
    signaled_processes = []
    denied_pids = []
    for target in targets:
        try:
            process = psutil.Process(target.pid)
            if process.create_time() == target.start_time:
                process.terminate()
                signaled_processes.append(process)
        except psutil.AccessDenied:
            denied_pids.append(str(target.pid))
        except psutil.NoSuchProcess:
            pass
    _, surviving_processes = psutil.wait_procs(signaled_processes, TERMINATE_TIMEOUT_SECONDS)
    for process in surviving_processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    if denied_pids:
        raise UserError(f"only an administrator may end another user's process: sudo kill {' '.join(denied_pids)}")
    return len(signaled_processes)
