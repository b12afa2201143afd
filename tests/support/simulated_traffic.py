"""Nine days of regular traffic from four programs, and helpers that run detection on planned connections.

Times are seconds. The connections are stored directly, without synthesizing packets.
"""

import random
from dataclasses import replace

from capture.connection import Connection
from capture.constants import LOOKUP_NOERROR, LOOKUP_NXDOMAIN, SLOT_DURATION
from capture.process import Process
from netappmine.concepts.dns import DNS_PORT
from netappmine.concepts.time_units import SECOND
from netappmine.engine.findings.detection_runner import DetectionRunner
from netappmine.engine.findings.reviews import compute_review
from netappmine.engine.preprocessor.replay import store_replay
from netappmine.store.database import Database
from sample_pcaps.make_samples import DAY, HOUR, MINUTE, MONDAY, generate_periodic_times
from sample_pcaps.synthesis import PlannedConnection, derive_address

BROWSER = Process(1, "/usr/bin/browser")
MAIL = Process(1, "/usr/bin/mail")
CLOCK = Process(1, "/usr/bin/clock")
EDITOR = Process(1, "/usr/bin/editor")
RESOLVER = Process(1, "/usr/sbin/dnsmasq")

HISTORY_DAYS = 9
LEARNING_DURATION = 5 * DAY
FIRST_MORNING = MONDAY + 10 * HOUR
AFTER_LEARNING = MONDAY + 7 * DAY + 10 * HOUR
HISTORY_END = MONDAY + HISTORY_DAYS * DAY

DEFAULT_LOCAL_IP = "192.168.7.23"
EPHEMERAL_PORT = 40000
HEADER_BYTES = 60
MAX_SLOTS = 50


def plan_connection_to(process, time, host, **overrides):
    """Return a `PlannedConnection` to `host`, which is a host name or an IPv4 address."""
    if host[0].isdigit():
        return PlannedConnection(process, time, host)._replace(**overrides)
    return PlannedConnection(process, time, derive_address(host), host)._replace(**overrides)


def plan_periodic_connections(process, host, period, since=AFTER_LEARNING, until=HISTORY_END, seed=7, **overrides):
    """Return connections at `period`, with slight jitter that `seed` determines."""
    times = generate_periodic_times(random.Random(seed), since, until, period)
    return [plan_connection_to(process, time, host, **overrides) for time in times]


def plan_dns_connections(process, time, name, response=b""):
    """Return the query of `process` to the local stub resolver, and the resolver's forwarded query."""
    query = PlannedConnection(process, time, "127.0.0.53", name, DNS_PORT, is_udp=True, response=response)
    return [query, query._replace(process=RESOLVER, start=time + 0.001, ip="192.168.7.1")]


def convert_to_connection(planned):
    """Return the `Connection` that capture would report for `planned`.

    A connection to the DNS port that has a host is a lookup of that name, and any response means NXDOMAIN.
    """
    start = round(planned.start * SECOND)
    end = round((planned.start + planned.duration) * SECOND)
    connection = Connection(
        proto="udp" if planned.is_udp else "tcp",
        local_ip=planned.local_ip or DEFAULT_LOCAL_IP,
        local_port=planned.port if planned.is_inbound else EPHEMERAL_PORT,
        remote_ip=planned.ip,
        remote_port=EPHEMERAL_PORT if planned.is_inbound else planned.port,
        direction="in" if planned.is_inbound else "out",
        start=start,
        end=end,
        packets=10,
        bytes_out=planned.bytes_out + HEADER_BYTES,
        bytes_in=planned.bytes_in,
        host=planned.host,
        host_source=planned.host and "tls",
        client=None,
        process=planned.process,
    )
    if planned.port == DNS_PORT and planned.host:
        outcome = LOOKUP_NXDOMAIN if planned.response else LOOKUP_NOERROR
        return replace(connection, host=None, host_source=None, lookups=(start, planned.host, outcome))
    slot_count = min(int(planned.duration * SECOND // SLOT_DURATION), MAX_SLOTS)
    activity = []
    for index in range(1, slot_count):
        activity.append(start + (end - start) * index // slot_count)
        activity.append(connection.bytes_out * index // slot_count)
        activity.append(connection.bytes_in * index // slot_count)
    return replace(connection, activity=tuple(activity))


def store_simulated_connections(planned_connections):
    """Return an open in-memory database that holds `planned_connections`."""
    database = Database()
    store_replay(database, [[convert_to_connection(planned) for planned in planned_connections]])
    return database


def detect_findings(planned_connections, learning_duration=LEARNING_DURATION):
    """Return the findings for `planned_connections`, oldest first."""
    with store_simulated_connections(planned_connections) as database:
        return [reviewed.finding for reviewed in compute_review(database, learning_duration * SECOND).findings]


def run_detection_engine(planned_connections):
    """Return the `DetectionEngine` after it has processed `planned_connections`, with all baselines in memory."""
    with store_simulated_connections(planned_connections) as database:
        runner = DetectionRunner(database, LEARNING_DURATION * SECOND)
        runner.process_until(int(max(planned.start for planned in planned_connections) + 1) * SECOND)
    return runner.detection_engine


def generate_random_times(rng, mean_interval, since=0, hours=(9, 17)):
    """Yield the times after `since` of a Poisson process that runs within `hours` on each day."""
    start_hour, end_hour = hours
    for day in range(HISTORY_DAYS):
        midnight = MONDAY + day * DAY
        time = midnight + start_hour * HOUR
        while (time := time + rng.expovariate(1 / mean_interval)) < midnight + end_hour * HOUR:
            if time > since:
                yield time


def _generate_usual_traffic():
    rng = random.Random(1)
    for time in generate_periodic_times(rng, MONDAY, HISTORY_END, 8 * MINUTE):
        yield plan_connection_to(CLOCK, time, "pool.time.example", port=123, is_udp=True)
    for time in generate_periodic_times(rng, MONDAY, HISTORY_END, 20 * MINUTE):
        yield plan_connection_to(MAIL, time, "imap.post.example", port=993)
    for time in generate_random_times(rng, 20 * MINUTE):
        yield plan_connection_to(EDITOR, time, "api.editor.example")
    for time in generate_random_times(rng, 5 * MINUTE):
        yield plan_connection_to(BROWSER, time, f"www.site{int(rng.paretovariate(0.4))}.example")


USUAL_TRAFFIC = list(_generate_usual_traffic())
"""Traffic that causes no finding: two timers that run all day, and two programs used in office hours."""
