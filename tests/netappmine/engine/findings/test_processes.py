import subprocess

import pytest

from netappmine.concepts.clock import get_current_timestamp
from netappmine.concepts.time_units import MINUTE
from netappmine.engine.findings.processes import find_running_processes, terminate_processes
from netappmine.model.findings import Finding
from tests.support.waiting import wait_until


@pytest.mark.linux
def test_finding_on_general_purpose_tool_terminates_only_the_process_that_was_seen():
    command = ["/bin/bash", "-c", "read"]
    finding = Finding(id="a", app="bash", app_key="/usr/bin/bash", time=0, first_seen=0, last_seen=0)
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE) as seen_process,
        subprocess.Popen(command, stdin=subprocess.PIPE) as other_process,
    ):
        # A pid that was last seen before the process started belonged to an earlier process.
        assert find_running_processes(finding, {seen_process.pid: get_current_timestamp() - MINUTE}) == []
        (match,) = wait_until(lambda: find_running_processes(finding, {seen_process.pid: get_current_timestamp()}))
        assert match.pid == seen_process.pid
        assert terminate_processes([match._replace(start_time=1)]) == 0
        assert terminate_processes([match]) == 1
        assert seen_process.poll() is not None
        assert other_process.poll() is None
