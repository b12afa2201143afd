"""Periodic traffic of two applications to destinations that the shipped catalog knows, and to one that it does not."""

from capture.process import Process
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import MAILER, START_SECONDS

SVCHOST = Process(8, "/usr/libexec/svchost")
TELEMETRY_HOST = "vortex-win.data.microsoft.com"
UPDATE_HOST = "fe2.update.microsoft.com"
UNKNOWN_HOST = "beacon.example"
DURATION_SECONDS = 6 * 3600

_SCHEDULES = (
    (SVCHOST, TELEMETRY_HOST, 307),
    (SVCHOST, UPDATE_HOST, 701),
    (SVCHOST, UNKNOWN_HOST, 1511),
    (MAILER, "incoming.telemetry.mozilla.org", 1009),
)
"""Each has a process, a host and a period in seconds."""

PURPOSE_CONNECTIONS = [
    PlannedConnection(process, START_SECONDS + offset, f"198.51.100.{index + 1}", host)
    for index, (process, host, period) in enumerate(_SCHEDULES)
    for offset in range(period, DURATION_SECONDS, period)
]
