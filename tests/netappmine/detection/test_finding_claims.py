"""Each fact that a finding states is checked against the traffic that caused it."""

import re
from collections import defaultdict
from statistics import median

import pytest

from netappmine.attribution.lineage import resolve_lineage
from netappmine.concepts.hostnames import is_in_domain
from netappmine.concepts.time_units import SECOND
from netappmine.engine.findings.reviews import compute_review
from netappmine.engine.queries.evidence import read_timeline
from netappmine.model import findings as indicators
from netappmine.presentation.finding_text import format_finding
from sample_pcaps.make_samples import DAY, HOUR, MINUTE, MONDAY
from tests.support.scenarios import linux
from tests.support.scenarios.definitions import MB, WEEK, Flow, Scenario, build_process
from tests.support.scenarios.evaluation import SCENARIO_START, Case, detect_case_findings
from tests.support.simulated_traffic import detect_findings, store_simulated_connections
from tests.support.workstation import LEARNING_DAYS, Workstation

TOLERANCE_SECONDS = 1
HOST = "api.quartz.example"
IMPLANT = build_process(linux.SESSION, "/var/tmp/agent")
CLIENT = build_process(linux.SESSION, "/usr/bin/client")


def select_connections(connections, name):
    return [planned for planned in connections if planned.ip == name or is_in_domain(planned.host or "", name)]


def check_indicator(indicator, finding, connections):
    """`connections` are those of the finding's actor, oldest first."""
    first_seen = finding.first_seen / SECOND
    earlier = [planned for planned in connections if planned.start < first_seen - TOLERANCE_SECONDS]
    if endpoint := getattr(indicator, "endpoint", None):
        assert any((planned.ip, planned.port) == (endpoint.ip, endpoint.port) for planned in connections)
    match indicator:
        case indicators.NewApplication() | indicators.Impostor():
            assert [planned for planned in earlier if planned.port != 53] == []
        case indicators.NewDestination():
            assert select_connections(earlier, endpoint.name) == []
            assert indicator.known_duration / SECOND == pytest.approx(first_seen - connections[0].start, rel=0.01)
        case indicators.NewService():
            assert endpoint.port not in {planned.port for planned in earlier}
        case indicators.NewInbound():
            assert not any(planned.is_inbound and planned.port == endpoint.port for planned in earlier)
        case indicators.NewPeriodicity():
            times = [planned.start for planned in select_connections(connections, indicator.destination)]
            later_times = [time for time in times if time >= first_seen]
            period = indicator.period / SECOND
            next_gaps = [min(abs(other - time - period) for other in later_times[:200]) for time in later_times[:40]]
            assert median(next_gaps) < period / 2
            if indicator.is_new_destination:
                assert times[0] >= first_seen - 14 * DAY
        case indicators.UnusualUpload():
            candidates = (
                connections if indicator.is_spread else select_connections(connections, finding.network_groups[0])
            )
            sent = sum(planned.bytes_out for planned in candidates if planned.start >= first_seen - DAY)
            assert indicator.bytes_sent <= 1.01 * sent or "/" in finding.network_groups[0]
        case indicators.StoppedRoutine(resumed_after=0):
            visits = [planned for planned in connections if planned.port != 53]
            assert select_connections(visits, finding.destinations[0])[-1].start < finding.time / SECOND - 3600
        case indicators.Sweep():
            assert indicator.probe_count <= len({(planned.ip, planned.port) for planned in connections})
        case indicators.DnsTunnel():
            assert indicator.name_count <= len(
                {planned.host for planned in select_connections(connections, indicator.domain)}
            )


@pytest.mark.parametrize("seed", [4, 5, 6])
def test_findings_state_only_what_the_traffic_shows(seed):
    workstation = Workstation(seed)
    connections_by_actor = defaultdict(list)
    for planned in workstation.connections:
        connections_by_actor[resolve_lineage(planned.process).actor.key].append(planned)

    findings = detect_findings(workstation.connections, LEARNING_DAYS * DAY)

    assert len({kind for finding in findings for kind in finding.kinds}) >= 10
    for finding in findings:
        connections = connections_by_actor[finding.actor_key]
        assert format_finding(finding).error is None
        for indicator in finding.indicators:
            check_indicator(indicator, finding, connections)
        for item in finding.evidence:
            if item.code == "unnamed-address":
                assert any(planned.ip == item.subject and not planned.host for planned in connections)
            elif item.code == "unlisted-host":
                assert select_connections(connections, item.subject)


def detect_scenario_findings(*flows, is_after_learning=False, **options):
    return detect_case_findings(Case(linux.DESKTOP, Scenario("", *flows, **options), True, is_after_learning))


@pytest.mark.parametrize(
    ("jitter", "expected_pattern"), [(0.1, r"about every 10 minutes"), (1, r"mostly every [12] to (18|19|20) minutes")]
)
def test_period_is_stated_only_if_the_intervals_are_near_it(jitter, expected_pattern):
    findings = detect_scenario_findings(Flow(IMPLANT, HOST, count=200, interval=10 * MINUTE, jitter=jitter))
    text = format_finding(findings[-1])
    assert re.search(f"(It|agent) contacts {HOST} {expected_pattern}", text.summary)
    assert "learned" not in text.usual


def test_weekly_job_that_began_during_learning_is_not_reported():
    assert detect_scenario_findings(Flow(CLIENT, HOST), recurrence=WEEK, is_after_learning=True) == []


def test_upload_is_dated_by_its_transfer_and_not_by_the_days_other_traffic():
    usual = Flow(CLIENT, HOST, count=9, interval=HOUR, delay=-HOUR - 600, bytes_out=MB)
    transfer = Flow(CLIENT, HOST, duration=4 * MINUTE, bytes_out=200 * MB)
    (finding,) = detect_scenario_findings(usual, transfer, earlier_flows=[usual], is_after_learning=True)
    assert re.fullmatch(rf"client sent \d{{3}} MB to {HOST} within 4 minutes\.", format_finding(finding).summary)
    assert finding.last_seen - finding.first_seen < 4 * MINUTE * SECOND
    assert finding.connection_count == 1


def test_upload_without_a_baseline_states_its_limits():
    (finding,) = detect_scenario_findings(Flow(IMPLANT, HOST, bytes_out=40 * MB))
    assert "its limits were 25 MB in an hour, and 50 MB in a day" in format_finding(finding).usual


def test_held_connection_is_stated_with_its_start_duration_and_volume():
    shell = build_process(linux.SESSION, "/usr/bin/bash", "-i")
    (finding,) = detect_scenario_findings(Flow(shell, HOST, duration=HOUR, bytes_out=6 * MB, bytes_in=300))
    assert finding.first_seen == (MONDAY + SCENARIO_START) * SECOND
    assert (finding.last_seen - finding.first_seen) / SECOND == pytest.approx(HOUR, rel=0.03)
    assert re.fullmatch(r"1 connection, from .* to .*, with [56]\.\d MB sent\.", format_finding(finding).extent)


def test_finding_names_each_destination_once_and_the_newest_first():
    hosts = [HOST, f"old.{HOST}", f"new.{HOST}"]
    (finding,) = detect_scenario_findings(*(Flow(IMPLANT, host, delay=9 * index) for index, host in enumerate(hosts)))
    text = format_finding(finding)
    assert f"contacted {HOST} on" in text.summary
    assert text.destinations == f"It also concerns new.{HOST} and old.{HOST}."


def test_finding_names_the_file_that_its_evidence_is_about():
    first_build = build_process(linux.SESSION, "/tmp/tmp.a81Kq2Zx7w/client")
    second_build = build_process(linux.SESSION, "/tmp/tmp.Zp04mW9cXe/client")
    findings = detect_scenario_findings(Flow(first_build, "github.com"), Flow(second_build, HOST, delay=9))
    for finding in findings:
        assert {item.subject for item in finding.evidence if item.code == "temporary"} == {finding.path}
    assert findings[-1].path == second_build.path


def test_connection_count_equals_that_of_the_timeline():
    with store_simulated_connections(Workstation(4).connections) as database:
        review = compute_review(database, LEARNING_DAYS * DAY * SECOND)
        with database.open_transaction() as db_connection:
            counts = [
                (finding.connection_count, sum(read_timeline(db_connection, finding).finding_values))
                for finding, _ in review.findings
                if {"rhythm", "following", "program"} & set(finding.kinds) and finding.kind != "upload"
            ]
    assert len(counts) > 5
    assert [count for count, _ in counts] == [count for _, count in counts]
