"""The messages with which `netappmine run` has the monitor store a run. See `monitor_protocol`."""

from msgspec import Struct

from capture.live.run.messages import RunTraffic
from netappmine.model.connections import StoredConnection
from netappmine.model.runs import Run, RunReport


class StoreRun(Struct, tag=True):
    run: Run
    traffic: list[RunTraffic]
    include_connections: bool


class RunStored(Struct, tag=True):
    report: RunReport
    connections: list[StoredConnection]
    """Empty unless the command had `include_connections`."""
