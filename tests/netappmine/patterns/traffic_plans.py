"""Plan connections for pattern tests, and read the routines that are mined from them. Times are in seconds."""

import random

from capture.process import Ancestor, Process
from netappmine.model.traffic import QueryScope
from sample_pcaps.synthesis import PlannedConnection, derive_address
from tests.support.captures import START_SECONDS

MINUTE = 60
HOUR = 3600
DAY = 86_400
BROWSER = Process(1, "/bin/browser")
AGENT = Process(2, "/bin/agent")


def build_curl_process(script_path):
    """Return a curl process that the shell script at `script_path` started."""
    return Process(9, "/usr/bin/curl").replace_ancestors((Ancestor(8, "/usr/bin/bash", args=("bash", script_path)),))


def build_connection(time, host, process=BROWSER, **fields):
    """`time` is relative to `START_SECONDS`. `fields` are further fields of `PlannedConnection`."""
    return PlannedConnection(process, START_SECONDS + time, derive_address(host), host, **fields)


def build_periodic_connections(process, host, period, total_duration, since=0, **fields):
    times = (since + index * period for index in range(total_duration // period))
    return [build_connection(time, host, process, **fields) for time in times]


def generate_times(seed, mean_gap, duration, min_gap=0):
    """Yield times below `duration`, whose gaps are `min_gap` plus an exponential variate."""
    rng = random.Random(seed)
    time = 0
    while (time := time + min_gap + rng.expovariate(1 / mean_gap)) < duration:
        yield time


def mine_app_patterns(history, app, classic=False):
    return history.patterns.mine_patterns(QueryScope(classic=classic), app)


def mine_routines_by_leader(history):
    """Return the browser's routines by the host that leads each."""
    return {routine.parts[0].destination: routine for routine in mine_app_patterns(history, "browser").patterns}
