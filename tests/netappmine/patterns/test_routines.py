"""Routines, from planned connections to the text that users read."""

import random

import pytest

from capture.process import Process
from netappmine.concepts.time_units import SECOND
from netappmine.detection.verdict_matching import build_routine_subject, find_deciding_verdict
from netappmine.presentation.patterns import format_pattern, format_pattern_details
from netappmine.presentation.routines import format_routine_coverage, format_unexplained_traffic
from sample_pcaps.synthesis import PlannedConnection
from tests.netappmine.patterns.traffic_plans import (
    AGENT,
    BROWSER,
    DAY,
    HOUR,
    build_connection,
    build_curl_process,
    build_periodic_connections,
    generate_times,
    mine_app_patterns,
)
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS, synthesize_capture
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.paths import SAMPLES_DIRECTORY

pytestmark = pytest.mark.usefixtures("utc")


def format_routines(history, app):
    """Return each routine's sentence, cut off at the "(at OWNER)" annotation of its lead."""
    return [format_pattern(routine, app).split(" (at ")[0] for routine in mine_app_patterns(history, app).patterns]


def list_routine_hosts(history, app):
    return sorted(sorted(routine.hosts) for routine in mine_app_patterns(history, app).patterns)


def test_periodic_connections_are_one_routine_with_period_service_and_totals(create_history):
    history = create_history(build_periodic_connections(MAILER, "imap.example.org", 300, 4 * HOUR, port=993))
    result = mine_app_patterns(history, "mailer")
    (routine,) = result.patterns
    assert format_pattern(routine, "mailer").startswith(
        "Communication: about every 5 minutes, mailer contacts imap.example.org"
    )
    assert format_pattern(routine, "mailer").endswith("on TCP 993 (Mail)")
    assert format_pattern_details(routine, result).startswith("Since 2026-01-05 00:00; 48 connections, ")
    assert routine.count == 48
    assert format_routine_coverage(result) == "1 routine explains all 48 connections"


@pytest.mark.parametrize("period", [2, 15, 25, 45, 3 * HOUR])
def test_period_is_exact_regardless_of_slice_boundaries(create_history, period):
    history = create_history(build_periodic_connections(MAILER, "a.example", period, 40 * period))
    (routine,) = mine_app_patterns(history, "mailer").patterns
    assert (routine.interval, routine.count) == (period * SECOND, 40)


def test_periodic_burst_of_connections_is_one_occurrence(create_history):
    plan = []
    for delay in (0, 40, 130):
        plan += build_periodic_connections(MAILER, "a.example", HOUR, DAY, since=delay)
    assert format_routines(create_history(plan), "mailer") == ["About every hour, mailer contacts a.example"]


def test_hosts_of_one_domain_with_different_periods_are_separate_routines(create_history):
    plan = build_periodic_connections(AGENT, "ping.vendor.example", 40, 6 * DAY)
    plan += build_periodic_connections(AGENT, "up.vendor.example", DAY, 6 * DAY, since=7)
    assert format_routines(create_history(plan), "agent") == [
        "About every 40 seconds, agent contacts ping.vendor.example",
        "About once a day, agent contacts up.vendor.example",
    ]


def test_numbered_hosts_are_one_destination(create_history):
    plan = [build_connection(600 * index, f"edge-{index % 9}.cdn.example.org", AGENT) for index in range(60)]
    assert format_routines(create_history(plan), "agent") == [
        "About every 10 minutes, agent contacts 9 hosts under cdn.example.org"
    ]


def test_site_and_its_third_parties_are_one_routine_and_third_parties_lead_none(create_history):
    rng = random.Random(1)
    third_parties = [f"t.ads{letter}.example" for letter in "abcdefgh"]
    visits = [(time, ["news.example", *third_parties[:3]]) for time in generate_times(2, HOUR, 3 * DAY)]
    for time in generate_times(3, 900, 3 * DAY):
        visits.append((time, [f"once{time:.0f}.example", *rng.sample(third_parties, 3)]))
    plan = [build_connection(time + index / 5, host) for time, hosts in visits for index, host in enumerate(hosts)]
    history = create_history(plan)
    assert list_routine_hosts(history, "browser") == [["news.example", *third_parties[:3]]]
    assert format_routines(history, "browser")[0].endswith(
        "news.example, along with t.adsa.example, t.adsb.example and t.adsc.example"
    )
    assert "other destinations" in format_unexplained_traffic(mine_app_patterns(history, "browser").unexplained, False)


def test_routines_that_share_a_sign_in_host_stay_separate(create_history):
    plan = [
        build_connection(time + delay, host, AGENT)
        for seed, service_host in enumerate(("files.example", "photos.example"))
        for time in generate_times(seed, 2 * HOUR, 3 * DAY)
        for delay, host in ((0, "login.example"), (1, service_host))
    ]
    assert list_routine_hosts(create_history(plan), "agent") == [
        ["files.example", "login.example"],
        ["login.example", "photos.example"],
    ]


def test_other_application_is_a_partner_only_if_correlated(create_history):
    plan = [build_connection(time, "busy.example", AGENT) for time in generate_times(1, 20, DAY / 2)]
    mail_times = list(generate_times(2, 900, DAY / 2))
    plan += [build_connection(time, "imap.example.org", MAILER) for time in mail_times]
    plan += [build_connection(time + 1, "web.example", BROWSER) for time in mail_times]
    history = create_history(plan)
    assert list_routine_hosts(history, "mailer") == [["imap.example.org", "web.example"]]
    assert list_routine_hosts(history, "browser") == [["imap.example.org", "web.example"]]
    assert list_routine_hosts(history, "agent") == [["busy.example"]]


def test_daily_job_that_coincides_with_another_applications_timer_has_no_partner(create_history):
    plan = build_periodic_connections(AGENT, "often.example", 900, 12 * DAY)
    plan += build_periodic_connections(MAILER, "daily.example", DAY, 12 * DAY, since=1)
    assert list_routine_hosts(create_history(plan), "mailer") == [["daily.example"]]


def test_single_occasion_is_unexplained_traffic(create_history):
    plan = build_periodic_connections(AGENT, "a.example", 600, DAY)
    plan += build_periodic_connections(MAILER, "b.example", 20, 100, since=HOUR)
    result = mine_app_patterns(create_history(plan), "mailer")
    assert result.patterns == ()
    assert format_routine_coverage(result) == "no routine in 5 connections"
    assert format_unexplained_traffic(result.unexplained, True).startswith("On 2026-01-05 01:00: b.example")


def test_intermittent_periodicity_is_reported_with_its_total_duration(create_history):
    plan = build_periodic_connections(AGENT, "a.example", 300, 4 * DAY)
    for day in range(4):
        plan += build_periodic_connections(MAILER, "b.example", 15, 600, since=day * DAY)
    assert format_routines(create_history(plan), "mailer") == [
        "In episodes that add up to 40 minutes, about every 15 seconds, mailer contacts b.example"
    ]


def test_ended_routine_is_reported_with_its_last_date(create_history):
    plan = build_periodic_connections(AGENT, "a.example", 300, 6 * DAY)
    plan += build_periodic_connections(MAILER, "b.example", HOUR, 3 * DAY)
    result = mine_app_patterns(create_history(plan), "mailer")
    details = format_pattern_details(result.patterns[0], result)
    assert details.startswith("From 2026-01-05 to 2026-01-07, and not since;")


@pytest.mark.parametrize(("day_count", "expected"), [(1, None), (10, (9, 12))])
def test_hour_range_needs_several_monitored_days(create_history, day_count, expected):
    plan = build_periodic_connections(AGENT, "a.example", 300, day_count * DAY)
    times = generate_times(1, 600, day_count * DAY)
    plan += [build_connection(time, "b.example", MAILER) for time in times if 9 <= time % DAY / HOUR < 12]
    assert mine_app_patterns(create_history(plan), "mailer").patterns[0].timing.hour_range == expected


@pytest.mark.parametrize("mean_gap", [60, HOUR, 5 * HOUR, 12 * HOUR])
def test_poisson_visits_with_nightly_sleep_are_not_periodic(create_history, mean_gap):
    duration = min(60 * DAY, 2000 * mean_gap)
    plan = [
        build_connection(time, f"site{seed}.example")
        for seed in range(3)
        for time in generate_times(seed, mean_gap, duration)
    ]
    plan += build_periodic_connections(AGENT, "a.example", 1200, duration)
    history = create_history(connection for connection in plan if 8 <= connection.start % DAY / HOUR < 22)
    assert [routine.interval for routine in mine_app_patterns(history, "browser").patterns] == [None] * 3


def test_all_day_connection_is_one_persistent_routine(create_history):
    plan = [build_connection(day * DAY, "gate.example", AGENT, duration=10 * HOUR) for day in range(2)]
    for day in range(2):
        plan += build_periodic_connections(MAILER, "b.example", 300, 10 * HOUR, since=day * DAY)
    assert format_routines(create_history(plan), "agent") == ["agent stays connected to gate.example"]


def test_connection_after_each_wake_up_is_on_wake_and_has_no_partner_from_another_application(create_history):
    plan = []
    for wake_hour in (8, 35, 54, 83, 103, 133):
        plan += build_periodic_connections(MAILER, "b.example", 300, 6 * HOUR, since=wake_hour * HOUR)
        plan.append(build_connection(wake_hour * HOUR + 1, "hello.example", AGENT))
        plan.append(build_connection(wake_hour * HOUR + 2, "c.example", BROWSER))
    history = create_history(plan)
    assert format_routines(history, "agent") == ["When the computer starts or wakes, agent contacts hello.example"]
    assert list_routine_hosts(history, "agent") == [["hello.example"]]


def test_dns_lookups_are_a_routine_only_for_an_application_without_other_traffic(create_history):
    web_plan = build_periodic_connections(MAILER, "a.example", 60, HOUR)
    dns_plan = [
        PlannedConnection(process, connection.start - 0.1, "127.0.0.53", port=53, is_udp=True)
        for connection in web_plan
        for process in (MAILER, AGENT)
    ]
    history = create_history(web_plan + dns_plan)
    assert format_routines(history, "mailer") == ["About every minute, mailer contacts a.example"]
    assert mine_app_patterns(history, "mailer").connection_count == 60
    assert format_routines(history, "agent") == ["DNS: about every minute, agent contacts 127.0.0.53 on UDP 53 (DNS)"]


def test_proxy_routines_name_the_client_application():
    rows = read_json_rows("patterns", SAMPLES_DIRECTORY / "through-a-proxy.pcapng.gz", "--app", "privoxy")
    assert len(rows) == 3
    assert all("while firefox contacts privoxy on TCP 8118." in row["summary"] for row in rows)


def test_peer_to_peer_swarm_is_one_routine(create_history):
    rng = random.Random(1)
    peers = [(".".join(str(rng.randrange(11, 99)) for _ in range(4)), rng.randrange(1024, 30000)) for _ in range(200)]
    plan = []
    for time in generate_times(1, 60, DAY):
        ip, port = rng.choice(peers)
        plan.append(PlannedConnection(AGENT, START_SECONDS + time, ip, port=port))
    (sentence,) = format_routines(create_history(plan), "agent")
    assert sentence.endswith("addresses on changing ports")


def test_port_scan_is_no_routine_and_has_a_short_summary(create_history):
    plan = [
        PlannedConnection(MAILER, START_SECONDS + port / 1000, REMOTE_IP, port=port, bytes_out=0, bytes_in=0)
        for port in range(1, 3000)
    ]
    result = mine_app_patterns(create_history(plan), "mailer")
    assert not result.patterns
    assert len(format_unexplained_traffic(result.unexplained, True)) < 300


def test_tool_run_by_two_scripts_has_a_routine_for_each(create_history):
    plan = build_periodic_connections(build_curl_process("/opt/a.sh"), "x.example", 60, HOUR)
    plan += build_periodic_connections(build_curl_process("/opt/b.sh"), "x.example", 90, HOUR, since=20)
    assert format_routines(create_history(plan), "curl") == [
        "About every minute, curl (run by a.sh) contacts x.example",
        "About every 90 seconds, curl (run by b.sh) contacts x.example",
    ]


@pytest.mark.parametrize(("later_host", "is_accepted"), [("api1.a.example", True), ("api2.a.example", False)])
def test_id_survives_new_partner_and_verdict_covers_only_the_host_shown(create_history, later_host, is_accepted):
    early_plan = [build_connection(time, "api1.a.example", AGENT) for time in generate_times(1, HOUR, DAY)]
    later_plan = [
        build_connection(DAY + time + delay, host, AGENT)
        for time in generate_times(2, HOUR, 4 * DAY)
        for delay, host in ((0, later_host), (1, "cdn.b.example"))
    ]
    (old_routine,) = mine_app_patterns(create_history(early_plan), "agent").patterns
    (new_routine,) = mine_app_patterns(create_history(early_plan + later_plan), "agent").patterns
    assert (len(old_routine.parts), len(new_routine.parts)) == (1, 2)
    assert old_routine.compute_id("agent") == new_routine.compute_id("agent")
    verdict = build_routine_subject(old_routine).build_verdict("accepted", "destination")
    assert find_deciding_verdict(build_routine_subject(new_routine), [verdict]) == (verdict if is_accepted else None)


def test_routine_with_listed_threat_is_marked_and_ranked_first(tmp_path):
    plan = build_periodic_connections(AGENT, "often.example", 60, HOUR)
    plan += [build_connection(time, "bad.example", AGENT) for time in (30, 1290, 3030)]
    capture_path = tmp_path / "a.pcapng"
    capture_path.write_bytes(synthesize_capture(plan))
    list_path = tmp_path / "bad.txt"
    list_path.write_text("bad.example\n")
    assert run_netappmine("lists", "add", list_path, "--name", "bad", "--kind", "threat").returncode == 0
    first_row = read_json_rows("patterns", capture_path, "--app", "agent")[0]
    assert first_row["hosts"] == ["bad.example"]
    assert "bad.example (threat" in first_row["summary"]


def test_replay_of_many_applications_prints_under_65_lines(tmp_path):
    plan = []
    for pid in range(1, 60):
        process = Process(pid, f"/bin/program{pid}")
        for index, letter in enumerate("abcd"):
            plan += build_periodic_connections(process, f"{letter}.example", 200 + 31 * index + pid, HOUR)
    capture_path = tmp_path / "a.pcapng"
    capture_path.write_bytes(synthesize_capture(plan))
    lines = run_netappmine("replay", capture_path).stdout.splitlines()
    assert len(lines) < 65
    assert "49 more applications" in lines[-1]
