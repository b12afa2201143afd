import pytest

from capture.process import Process
from netappmine.concepts.time_units import SECOND
from netappmine.model.findings import Finding, ListedThreat, NxdomainBurst
from netappmine.model.traffic import QueryScope
from sample_pcaps.synthesis import PlannedConnection, plan_dns_lookup
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS, store_planned_connections

HOST = "www.bad.example"
DROPPER = Process(9, "/tmp/.cache/dropper")


def plan_visits(process, offsets):
    """Return a lookup at each of `offsets` seconds, and a connection one second later."""
    return [
        planned
        for offset in offsets
        for planned in (
            plan_dns_lookup(process, START_SECONDS + offset, HOST, REMOTE_IP),
            PlannedConnection(process, START_SECONDS + offset + 1, REMOTE_IP, HOST),
        )
    ]


def build_finding(indicator, connection_count):
    timestamp = (START_SECONDS + 4) * SECOND
    return Finding(
        id="a",
        app="mailer",
        app_key=MAILER.path,
        time=timestamp,
        first_seen=timestamp - SECOND,
        last_seen=timestamp + SECOND // 2,
        connection_count=connection_count,
        indicators=[indicator],
        destinations=[HOST],
    )


@pytest.mark.parametrize("visit_count", [1, 5])
def test_timeline_of_a_suspect_program_counts_its_connections_without_their_lookups(visit_count):
    with store_planned_connections(plan_visits(DROPPER, range(0, 100 * visit_count, 100))) as api:
        ((finding, _),) = api.findings.get_review(QueryScope()).findings
        timeline = api.findings.read_evidence(finding)
    assert sum(timeline.values) == sum(timeline.finding_values) == finding.connection_count == visit_count
    assert timeline.is_informative == (visit_count == 5)


def test_timeline_separates_the_findings_connections_from_others_in_the_same_step():
    with store_planned_connections(plan_visits(MAILER, [0, 3, 6, 90_000])) as api:
        timeline = api.findings.read_evidence(build_finding(ListedThreat(HOST, "feed"), connection_count=1))
    assert (timeline.values[0], timeline.finding_values[0]) == (3, 1)


@pytest.mark.parametrize("indicator", [ListedThreat(HOST, "feed"), NxdomainBurst(30, SECOND, 2)])
def test_timeline_of_a_finding_about_lookups_counts_them(indicator):
    with store_planned_connections(plan_visits(MAILER, [3])[:1]) as api:
        timeline = api.findings.read_evidence(build_finding(indicator, connection_count=0))
    assert sum(timeline.finding_values) == 1
