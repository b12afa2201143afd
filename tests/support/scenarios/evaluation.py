"""Add a scenario to a desktop's daily traffic, and run detection on the first day or after learning."""

import random
from typing import NamedTuple

from capture.process import DELETED_SUFFIX, format_file_signature
from netappmine.concepts.dns import DNS_PORT
from netappmine.concepts.time_units import SECOND
from netappmine.engine.findings.reviews import compute_review
from netappmine.model.applications import Provenance
from netappmine.store import entities
from sample_pcaps.make_samples import DAY, HOUR, MONDAY
from sample_pcaps.synthesis import PlannedConnection
from tests.support.scenarios import linux, macos, windows
from tests.support.scenarios.definitions import ROUTER_IP, Desktop, Scenario, derive_public_address
from tests.support.simulated_traffic import LEARNING_DURATION, store_simulated_connections

DESKTOPS = (linux.DESKTOP, windows.DESKTOP, macos.DESKTOP)
DAILY_START = 9 * HOUR
SCENARIO_START = 10 * HOUR
RECURRENCE_COUNT = 8
"""How often a scenario's `earlier_flows` have run, in the evaluation after learning."""
FILE_SIZE = 2_000_000
RECENT_FILE_AGE = 20
PACKAGED_DIRECTORIES = ("/usr/bin/", "/usr/sbin/", "/usr/lib/", "/usr/libexec/", "/usr/share/", "/opt/", "/snap/")


class Case(NamedTuple):
    desktop: Desktop
    scenario: Scenario
    is_suspicious: bool
    is_after_learning: bool

    @property
    def name(self):
        phase = "after learning" if self.is_after_learning else "first day"
        return f"{self.desktop.name}, {phase}: {self.scenario.description}"


def list_cases():
    """Return each scenario on the first day and after learning, or only after learning if it needs a baseline."""
    return [
        Case(desktop, scenario, is_suspicious, is_after_learning)
        for desktop in DESKTOPS
        for is_suspicious, scenarios in ((False, desktop.ordinary_scenarios), (True, desktop.suspicious_scenarios))
        for scenario in scenarios
        for is_after_learning in (False, True)
        if is_after_learning or not scenario.needs_baseline
    ]


def detect_case_findings(case, seed=0):
    with store_case(case, seed) as database:
        return [reviewed.finding for reviewed in compute_review(database, LEARNING_DURATION * SECOND).findings]


def store_case(case, seed=0):
    """Return an open in-memory database with the history of `case`, as live monitoring would have stored it."""
    database = store_simulated_connections(_add_file_signatures(_plan_case(case, random.Random(seed))))
    if case.desktop is linux.DESKTOP:  # the other systems have no supported package manager
        with database.open_transaction(write=True) as db_connection:
            for _, executable, signature, path, _ in entities.read_programs_without_provenance(db_connection, 0):
                entities.save_provenance(db_connection, executable, signature, path, _get_provenance(executable, path))
    return database


def _plan_case(case, rng):
    """Return the connections in order of time. After learning, the daily traffic runs on each earlier day too."""
    scenario = case.scenario
    last_midnight = MONDAY + case.is_after_learning * RECURRENCE_COUNT * scenario.recurrence
    connections = _plan_flows(rng, scenario.flows, last_midnight + SCENARIO_START)
    for midnight in range(int(MONDAY), int(last_midnight), int(scenario.recurrence)):
        connections += _plan_flows(rng, scenario.earlier_flows, midnight + SCENARIO_START)
    for midnight in range(int(MONDAY), int(last_midnight) + 1, int(DAY)):
        connections += _plan_flows(rng, case.desktop.daily_flows, midnight + DAILY_START)
    return sorted(connections, key=lambda connection: connection.start)


def _plan_flows(rng, flows, start):
    connections = []
    for flow in flows:
        time = start + flow.delay
        for _ in range(flow.count):
            connections.append(_plan_connection(rng, flow, time))
            time += flow.interval * rng.uniform(1 - flow.jitter, 1 + flow.jitter)
    return connections


def _plan_connection(rng, flow, time):
    destination = flow.destination(rng) if callable(flow.destination) else flow.destination
    port = rng.choice(flow.port) if isinstance(flow.port, range) else flow.port
    if port == DNS_PORT:
        response = b"NXDOMAIN" if flow.is_unanswered else b""
        return PlannedConnection(
            flow.process, time, ROUTER_IP, destination, port, 60, 90, 0.02, True, response=response
        )
    host = destination if destination[-1].isalpha() else None
    return PlannedConnection(
        process=flow.process,
        start=time,
        ip=derive_public_address(host) if host else destination,
        host=host,
        port=port,
        bytes_out=0 if flow.is_unanswered else round(flow.bytes_out * rng.uniform(0.9, 1.1)),
        bytes_in=0 if flow.is_unanswered else round(flow.bytes_in * rng.uniform(0.9, 1.1)),
        duration=flow.duration,
        is_udp=flow.is_udp,
        is_inbound=flow.is_inbound,
    )


def _add_file_signatures(connections):
    """Yield `connections` with file signatures. A file in a user's or temporary directory is new at its first use."""
    signature_by_path = {}
    for connection in connections:
        path = connection.process.path
        is_old = path.startswith((*PACKAGED_DIRECTORIES, "/Applications/", "/System/", r"C:\Windows", r"C:\Program F"))
        change_time = MONDAY - 30 * DAY if is_old else connection.start - RECENT_FILE_AGE
        signature = format_file_signature(len(signature_by_path) + 1, FILE_SIZE, int(change_time))
        process = connection.process._replace(file_signature=signature_by_path.setdefault(path, signature))
        yield connection._replace(process=process)


def _get_provenance(executable, path):
    if executable.startswith("/memfd:"):
        return Provenance(origin="memory")
    if executable.endswith(DELETED_SUFFIX):
        return Provenance(origin="deleted")
    if path.startswith(PACKAGED_DIRECTORIES):
        return Provenance(package=f"dpkg {path.rpartition('/')[2]}", origin="packaged")
    return Provenance(origin="unpackaged")
