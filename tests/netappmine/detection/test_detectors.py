"""Traffic just below and just above each detector's thresholds."""

import pytest

from capture.process import Process
from netappmine.concepts.time_units import SECOND
from netappmine.model.findings import HIGH
from netappmine.presentation.findings import format_finding_summary
from sample_pcaps.make_samples import DAY, HOUR, MINUTE, MONDAY
from sample_pcaps.synthesis import derive_address
from tests.support.commands import run_netappmine
from tests.support.planted_changes import REPORTED_CHANGES, build_following_connections
from tests.support.simulated_traffic import (
    AFTER_LEARNING,
    BROWSER,
    CLOCK,
    EDITOR,
    FIRST_MORNING,
    HISTORY_END,
    MAIL,
    USUAL_TRAFFIC,
    detect_findings,
    plan_connection_to,
    plan_dns_connections,
    plan_periodic_connections,
    run_detection_engine,
)
from tests.support.workstation import build_process

NEW_PROGRAM = Process(9, "/home/user/bin/newcomer")
WHILE_LEARNING = FIRST_MORNING + 2 * DAY


def detect_kinds(planned_connections):
    return [finding.kind for finding in detect_findings(planned_connections)]


def parametrize_cases(cases):
    """`cases` maps a test id to the connections added to `USUAL_TRAFFIC`, and the expected finding kinds."""
    return pytest.mark.parametrize(("planned_connections", "expected_kinds"), cases.values(), ids=cases)


def plan_inbound_connection(time, ip="198.51.100.4", port=2525, process=MAIL, **overrides):
    return plan_connection_to(process, time, ip, port=port, is_inbound=True, **overrides)


def build_upload(time, megabytes, process=MAIL):
    return plan_connection_to(process, time, "imap.post.example", port=993, bytes_out=megabytes * 10**6)


def build_host_sweep(start, host_count):
    return [
        plan_connection_to(MAIL, start + index, f"192.168.7.{index + 30}", port=993, bytes_in=0)
        for index in range(host_count)
    ]


@parametrize_cases(
    {
        "late UDP reply": (
            [
                plan_connection_to(BROWSER, AFTER_LEARNING, "198.51.100.4", is_udp=True),
                plan_connection_to(BROWSER, AFTER_LEARNING + 1, "198.51.100.5", is_udp=True),
                plan_inbound_connection(AFTER_LEARNING + 90, process=BROWSER, is_udp=True),
            ],
            [],
        ),
        "late UDP reply from a named host": (
            [
                plan_connection_to(CLOCK, AFTER_LEARNING, "pool.time.example", port=123, is_udp=True),
                plan_inbound_connection(
                    AFTER_LEARNING + 90, derive_address("pool.time.example"), process=CLOCK, is_udp=True
                ),
            ],
            [],
        ),
        "known service": (
            [plan_inbound_connection(WHILE_LEARNING), plan_inbound_connection(AFTER_LEARNING, "203.0.113.9")],
            [],
        ),
        "new zone": (
            [plan_inbound_connection(WHILE_LEARNING, "192.168.7.9"), plan_inbound_connection(AFTER_LEARNING)],
            ["inbound"],
        ),
        "new port": (
            [plan_inbound_connection(WHILE_LEARNING), plan_inbound_connection(AFTER_LEARNING, port=22)],
            ["inbound"],
        ),
        "two new ports a minute apart": (
            [plan_inbound_connection(AFTER_LEARNING), plan_inbound_connection(AFTER_LEARNING + MINUTE, port=22)],
            ["inbound"],
        ),
        "two new ports hours apart": (
            [plan_inbound_connection(AFTER_LEARNING), plan_inbound_connection(AFTER_LEARNING + 3 * HOUR, port=22)],
            ["inbound", "inbound"],
        ),
        "loopback": ([plan_inbound_connection(AFTER_LEARNING, "127.0.0.1")], []),
        "unanswered probe": ([plan_inbound_connection(AFTER_LEARNING, process=None, bytes_out=0)], []),
        "dynamic port after many others": (
            [plan_inbound_connection(WHILE_LEARNING + index, port=40001 + index) for index in range(6)]
            + [plan_inbound_connection(AFTER_LEARNING, port=50000)],
            [],
        ),
        "dynamic port after one other": (
            [plan_inbound_connection(WHILE_LEARNING, port=40001), plan_inbound_connection(AFTER_LEARNING, port=50000)],
            ["inbound"],
        ),
        "reply to a broadcast": ([plan_inbound_connection(AFTER_LEARNING, "192.168.7.9", 50000, is_udp=True)], []),
        "dynamic TCP port from the local network": (
            [plan_inbound_connection(AFTER_LEARNING, "192.168.7.9", 50000)],
            ["inbound"],
        ),
        "dynamic UDP port from the internet": (
            [plan_inbound_connection(AFTER_LEARNING, port=50000, is_udp=True)],
            ["inbound"],
        ),
    }
)
def test_inbound_detector_reports_only_new_services(planned_connections, expected_kinds):
    assert detect_kinds(USUAL_TRAFFIC + planned_connections) == expected_kinds


@parametrize_cases(
    {
        "under three times the peak": ([build_upload(WHILE_LEARNING, 50), build_upload(AFTER_LEARNING, 140)], []),
        "five times the peak": ([build_upload(WHILE_LEARNING, 50), build_upload(AFTER_LEARNING, 250)], ["upload"]),
        "under the minimum": ([build_upload(AFTER_LEARNING, 2)], []),
        "new program under its limit": ([build_upload(AFTER_LEARNING, 50, NEW_PROGRAM)], ["application"]),
        "new program over its limit": ([build_upload(AFTER_LEARNING, 600, NEW_PROGRAM)], ["upload"]),
    }
)
def test_upload_detector_reports_only_above_the_limit(planned_connections, expected_kinds):
    assert detect_kinds(USUAL_TRAFFIC + planned_connections) == expected_kinds


@parametrize_cases(
    {
        "sweep that was learned": (build_host_sweep(WHILE_LEARNING, 40) + build_host_sweep(AFTER_LEARNING, 100), []),
        "few hosts": (build_host_sweep(WHILE_LEARNING, 2) + build_host_sweep(AFTER_LEARNING, 10), []),
        "repeated sweep": (
            build_host_sweep(AFTER_LEARNING, 40) + build_host_sweep(AFTER_LEARNING + DAY, 40),
            ["sweep"],
        ),
        "unanswered ports of a named host": (
            [
                plan_connection_to(MAIL, AFTER_LEARNING + port, "imap.post.example", port=port, bytes_in=0)
                for port in range(1, 100)
            ],
            ["sweep"],
        ),
        "answered ports of a named host": (
            [
                plan_connection_to(BROWSER, WHILE_LEARNING + day * DAY, "www.site1.example", port=8000 + day)
                for day in range(3)
            ]
            + [
                plan_connection_to(BROWSER, AFTER_LEARNING + index, "www.site1.example", port=9000 + index)
                for index in range(40)
            ],
            [],
        ),
    }
)
def test_sweep_detector_reports_only_above_the_threshold(planned_connections, expected_kinds):
    assert detect_kinds(USUAL_TRAFFIC + planned_connections) == expected_kinds


def test_destination_detector_two_new_domains_in_one_episode_share_a_finding():
    planned_connections = [
        plan_connection_to(CLOCK, AFTER_LEARNING + delay, f"new{delay}.example") for delay in (0, 99)
    ]
    assert detect_kinds(USUAL_TRAFFIC + planned_connections) == ["destination"]


def test_destination_detector_gateway_of_a_new_network_is_not_reported():
    planned = plan_connection_to(CLOCK, AFTER_LEARNING, "10.0.0.1", port=123, is_udp=True, local_ip="10.0.0.7")
    assert detect_kinds([*USUAL_TRAFFIC, planned]) == []


def test_destination_detector_many_rarely_used_destinations_do_not_hide_a_new_one():
    planned_connections = [
        plan_connection_to(CLOCK, MONDAY + hour * HOUR + index, f"old{index}.example")
        for index in range(70)
        for hour in (1, 5)
    ]
    assert detect_kinds(
        USUAL_TRAFFIC + planned_connections + REPORTED_CHANGES["new destination"].planned_connections
    ) == ["destination"]


def test_destination_detector_sweep_delay_does_not_extend_the_finding():
    (finding,) = detect_findings([*USUAL_TRAFFIC, plan_connection_to(CLOCK, AFTER_LEARNING, "203.0.113.4", bytes_in=0)])
    assert finding.first_seen == finding.last_seen == AFTER_LEARNING * SECOND < finding.time


def test_application_detector_inferred_client_of_an_infrastructure_service_is_not_reported():
    assert (
        detect_kinds([*USUAL_TRAFFIC, plan_connection_to(None, AFTER_LEARNING, "192.168.7.1", port=123, is_udp=True)])
        == []
    )


@pytest.mark.parametrize("path", ["/usr/libexec/rare", "/opt/rare/rare", r"C:\Program Files\Rare\rare.exe"])
def test_application_detector_first_appearance_of_installed_program_is_not_reported(path):
    assert detect_kinds([*USUAL_TRAFFIC, plan_connection_to(build_process(path), AFTER_LEARNING, "a.example")]) == []


@pytest.mark.parametrize("seed", range(12))
def test_periodicity_detector_period_that_began_at_the_end_of_learning_is_not_reported(seed):
    planned_connections = plan_periodic_connections(
        BROWSER, "push.example", 45 * MINUTE, since=MONDAY + 4 * DAY + 22 * HOUR, seed=seed
    )
    assert detect_kinds(USUAL_TRAFFIC + planned_connections) == []


@pytest.mark.parametrize("seed", range(4))
def test_periodicity_detector_new_period_at_a_known_domain_is_one_note(seed):
    planned_connections = plan_periodic_connections(MAIL, "news.post.example", 90, seed=seed, port=993)
    (finding,) = detect_findings(USUAL_TRAFFIC + planned_connections)
    assert (finding.kinds, finding.is_alarm) == (("rhythm",), False)
    assert "contacts news.post.example" in format_finding_summary(finding)


def test_periodicity_detector_weekly_routine_is_not_described_as_a_new_destination():
    end = MONDAY + 80 * DAY
    planned_connections = plan_periodic_connections(MAIL, "imap.post.example", 2 * HOUR, MONDAY, end)
    planned_connections += [
        plan_connection_to(MAIL, time, "weekly.example") for time in range(AFTER_LEARNING, end, 7 * DAY)
    ]
    (finding,) = detect_findings(planned_connections)
    assert (finding.kinds, finding.is_alarm) == (("destination", "rhythm"), False)
    assert (finding.first_seen, finding.connection_count) == (AFTER_LEARNING * 10**6, 11)
    assert not finding.indicators[1].is_new_destination


def test_periodicity_detector_long_period_that_becomes_significant_after_learning_is_not_reported():
    planned_connections = [
        plan_connection_to(BROWSER, time, "slow.example") for time in range(MONDAY + 4 * DAY, HISTORY_END, 7 * HOUR)
    ]
    assert detect_kinds(USUAL_TRAFFIC + planned_connections) == []


def test_periodicity_detector_other_host_of_the_domain_at_the_usual_period_is_not_reported():
    planned_connections = [
        planned._replace(host="imap2.post.example")
        if planned.process == MAIL and planned.start > AFTER_LEARNING
        else planned
        for planned in USUAL_TRAFFIC
    ]
    assert detect_kinds(planned_connections) == []


def test_periodicity_detector_period_below_the_visit_gap_is_measured_exactly():
    planned_connections = [plan_connection_to(EDITOR, AFTER_LEARNING + 3 * index, "a.example") for index in range(400)]
    (finding,) = detect_findings(USUAL_TRAFFIC + planned_connections)
    assert "about every 3 seconds" in format_finding_summary(finding)


def test_hours_detector_single_night_visit_is_not_reported():
    assert (
        detect_kinds([*USUAL_TRAFFIC, plan_connection_to(EDITOR, AFTER_LEARNING - 7 * HOUR, "api.editor.example")])
        == []
    )


def test_hours_detector_hour_that_other_applications_use_is_not_reported():
    player_connections = [
        plan_connection_to(
            Process(20 + index, f"/opt/player{name}"), MONDAY + day * DAY + hour * HOUR + index * MINUTE, "tv.example"
        )
        for index, name in enumerate("ab")
        for day in range(9)
        for hour in (1, 2, 3, 4)
    ]
    assert (
        detect_kinds(USUAL_TRAFFIC + player_connections + REPORTED_CHANGES["night activity"].planned_connections) == []
    )


def test_stopped_routine_detector_reports_a_routine_that_ends():
    (finding,) = detect_findings(
        [planned for planned in USUAL_TRAFFIC if planned.process != MAIL or planned.start < AFTER_LEARNING]
    )
    assert (finding.kind, finding.destinations) == ("stopped", ["imap.post.example"])


def test_stopped_routine_detector_day_without_any_traffic_is_not_reported():
    assert (
        detect_kinds(
            [planned for planned in USUAL_TRAFFIC if not AFTER_LEARNING < planned.start < AFTER_LEARNING + DAY]
        )
        == []
    )


@pytest.mark.parametrize(
    ("days", "expected_kinds"), [(range(5), ["stopped"]), ([*range(5), 7, 8], []), ([*range(5), 7], [])]
)
def test_stopped_routine_detector_workday_routine_is_not_expected_on_the_weekend(days, expected_kinds):
    planned_connections = [
        plan_connection_to(CLOCK, time, "pool.time.example") for time in range(MONDAY, HISTORY_END, 8 * MINUTE)
    ]
    planned_connections += [
        plan_connection_to(MAIL, MONDAY + day * DAY + offset, "imap.post.example")
        for day in days
        for offset in range(9 * HOUR, 17 * HOUR, 10 * MINUTE)
    ]
    assert detect_kinds(planned_connections) == expected_kinds


def test_stopped_routine_detector_all_day_routine_is_expected_on_the_weekend():
    planned_connections = [
        plan_connection_to(CLOCK, time, "pool.time.example") for time in range(MONDAY, MONDAY + 7 * DAY, 8 * MINUTE)
    ]
    planned_connections += [
        plan_connection_to(MAIL, time, "imap.post.example") for time in range(MONDAY, MONDAY + 5 * DAY, 10 * MINUTE)
    ]
    assert detect_kinds(planned_connections) == ["stopped"]


@pytest.mark.parametrize(("host", "expected_kinds"), [("192.168.7.9", []), ("imap.post.example", ["stopped"])])
def test_stopped_routine_detector_network_change_excuses_only_local_routines(host, expected_kinds):
    planned_connections = [
        plan_connection_to(CLOCK, time, "pool.time.example", local_ip="10.0.0.7" if time > AFTER_LEARNING else None)
        for time in range(MONDAY, HISTORY_END, 8 * MINUTE)
    ]
    planned_connections += [plan_connection_to(MAIL, time, host) for time in range(MONDAY, AFTER_LEARNING, 10 * MINUTE)]
    assert detect_kinds(planned_connections) == expected_kinds


@pytest.mark.parametrize("since", [MONDAY, MONDAY + 4 * DAY], ids=["first day", "last day"])
def test_following_detector_pair_that_began_while_learning_is_not_reported(since):
    assert detect_kinds(USUAL_TRAFFIC + build_following_connections(since)) == []


@pytest.mark.parametrize(("program_count", "expects_pair"), [(5, True), (30, False)])
def test_following_detector_finds_no_leader_when_many_programs_connect_together(program_count, expects_pair):
    programs = [Process(pid, f"/opt/job{pid}") for pid in range(100, 100 + program_count)]
    times = [WHILE_LEARNING + hours * HOUR for hours in (0, 1, 3.7, 4.2)]
    planned_connections = [planned for planned in USUAL_TRAFFIC if planned.start < times[-1]]
    planned_connections += [
        plan_connection_to(program, time + index / 4, f"job{index}.example")
        for time in times
        for index, program in enumerate(programs)
    ]
    last_app = run_detection_engine(planned_connections).apps[programs[-1].path]
    leader_keys = {leader_key for leader_key, _, _ in last_app.following}
    assert (programs[0].path in leader_keys) == expects_pair


def test_threat_detector_lookup_and_connection_share_a_finding(tmp_path):
    list_path = tmp_path / "bad.txt"
    list_path.write_text("bad.example\n45.9.1.0/24\n")
    run_netappmine("lists", "add", list_path, "--name", "bad", "--kind", "threat", check=True)
    planned_connections = [
        *plan_dns_connections(EDITOR, FIRST_MORNING, "c.bad.example"),
        plan_connection_to(EDITOR, FIRST_MORNING + 1, "c.bad.example"),
        plan_connection_to(MAIL, FIRST_MORNING + 9, "45.9.1.7"),
        plan_connection_to(None, FIRST_MORNING, "45.9.1.8", is_inbound=True, bytes_out=0),
    ]
    findings = detect_findings(USUAL_TRAFFIC + planned_connections)
    assert [(finding.app, format_finding_summary(finding), finding.severity) for finding in findings] == [
        ("editor", "editor was in contact with c.bad.example.", HIGH),
        ("mail", "mail was in contact with 45.9.1.7.", HIGH),
    ]


def test_threat_detector_reports_the_system_resolver_only_for_names_that_no_application_contacts(tmp_path):
    list_path = tmp_path / "bad.txt"
    list_path.write_text("bad.example\nworse.example\n")
    run_netappmine("lists", "add", list_path, "--name", "bad", "--kind", "threat", check=True)
    contacted_names = ["a.bad.example", "b.bad.example"]
    planned_connections = []
    for name in [*contacted_names, "worse.example"]:
        _, resolver_query = plan_dns_connections(EDITOR, FIRST_MORNING, name)
        planned_connections.append(resolver_query)
    planned_connections += [plan_connection_to(EDITOR, FIRST_MORNING + 1, name) for name in contacted_names]
    assert [(finding.app, finding.kinds, finding.destinations) for finding in detect_findings(planned_connections)] == [
        ("dnsmasq", ("threat",), ["worse.example"]),
        ("editor", ("threat",), contacted_names),
    ]
