import random

import pytest

from capture.process import Process
from netappmine.changes.comparison import compare_period
from netappmine.concepts.time_units import SECOND
from netappmine.engine.changes.reader import read_comparison_input
from netappmine.model.time_periods import Period
from netappmine.presentation.changes import format_change, format_comparison
from netappmine.store import coverage
from sample_pcaps.make_samples import DAY, HOUR, MINUTE, MONDAY
from tests.support.simulated_traffic import CLOCK, EDITOR, MAIL, plan_connection_to, store_simulated_connections

pytestmark = pytest.mark.usefixtures("utc")

SINCE = MONDAY + 8 * DAY
END = MONDAY + 9 * DAY
FIREFOX = Process(1, "/usr/lib/firefox/firefox")
OLD_CHAT = Process(1, "/opt/chat/app-1.4.0/chat")
NEW_CHAT = Process(2, "/opt/chat/app-1.5.0/chat")


def build_polls(process, host, interval=30 * MINUTE, since=MONDAY, until=END, **overrides):
    return [plan_connection_to(process, time, host, **overrides) for time in range(since, until, interval)]


def select_hours(connections, start_hour, end_hour):
    return [planned for planned in connections if start_hour * HOUR <= planned.start % DAY < end_hour * HOUR]


BACKGROUND = build_polls(CLOCK, "time.clock.example", 9 * MINUTE)


def compare_connections(connections, since=SINCE, until=END, unmonitored=None):
    with (
        store_simulated_connections(sorted(connections, key=lambda planned: planned.start)) as database,
        database.open_transaction(write=True) as db_connection,
    ):
        if unmonitored:
            coverage.delete_monitored_period(db_connection, Period(*(time * SECOND for time in unmonitored)))
        return compare_period(read_comparison_input(db_connection, Period(since * SECOND, until * SECOND)))


def describe_changes(*connections, **options):
    report = compare_connections([*BACKGROUND, *connections], **options)
    return [(change.kind, format_change(change)) for change in report.changes]


def test_new_application_includes_its_destinations_routines_and_volume():
    assert describe_changes(
        *build_polls(MAIL, "imap.post.example", since=SINCE + HOUR),
        plan_connection_to(MAIL, SINCE + 2 * HOUR, "files.post.example", bytes_out=10**9),
    ) == [
        (
            "new-application",
            "mail is new (/usr/bin/mail). It contacted imap.post.example (every 30 minutes) and files.post.example.",
        )
    ]


def test_update_lists_the_destinations_gained_and_dropped():
    update_time = SINCE + 3 * HOUR
    assert describe_changes(
        *build_polls(OLD_CHAT, "api.chat.example", until=update_time),
        *build_polls(OLD_CHAT, "old.chat.example", HOUR, until=update_time),
        *build_polls(NEW_CHAT, "api.chat.example", since=update_time),
        *build_polls(NEW_CHAT, "o1.ingest.sentry.io", 15 * MINUTE, since=update_time),
    ) == [
        (
            "new-version",
            "chat was updated from 1.4.0 to 1.5.0. Since then it began to contact o1.ingest.sentry.io (telemetry, "
            "Sentry, every 15 minutes); it no longer contacts old.chat.example (previously every hour, "
            "last 2026-01-13 02:00).",
        )
    ]


@pytest.mark.parametrize("change_time", [SINCE, SINCE + 10 * HOUR])
def test_changed_interval_names_both_intervals(change_time):
    assert describe_changes(
        *build_polls(MAIL, "imap.post.example", until=change_time),
        *build_polls(MAIL, "imap.post.example", 5 * MINUTE, since=change_time),
    ) == [("changed-interval", "mail now contacts imap.post.example (every 5 minutes instead of every 30 minutes).")]


def test_interval_that_changed_days_ago_is_not_reported_again():
    before = build_polls(MAIL, "imap.post.example", until=SINCE - 2 * DAY)
    assert describe_changes(*before, *build_polls(MAIL, "imap.post.example", 5 * MINUTE, since=SINCE - 2 * DAY)) == []


def test_routine_to_a_known_destination_is_a_new_routine():
    assert describe_changes(
        plan_connection_to(EDITOR, MONDAY + HOUR, "api.editor.example"),
        *build_polls(EDITOR, "api.editor.example", since=SINCE),
    ) == [("new-routine", "editor now regularly contacts api.editor.example (every 30 minutes).")]


def test_routine_that_moves_to_another_host_is_one_change():
    [(kind, text)] = describe_changes(
        *build_polls(MAIL, "old.post.example", until=SINCE + HOUR),
        *build_polls(MAIL, "new.post.example", since=SINCE + HOUR),
    )
    assert kind == "new-destination"
    assert "began to contact new.post.example (every 30 minutes); it no longer contacts old.post.example" in text


@pytest.mark.parametrize(
    ("known_hosts", "host", "is_new"),
    [
        (["edge-1.cdn.example"], "edge-72.cdn.example", False),
        (["a1f.cdn.example", "c9b.cdn.example", "d77.cdn.example"], "e0e.cdn.example", False),
        (["api1.cdn.example"], "metrics2.cdn.example", True),
    ],
)
def test_another_server_of_a_known_pool_is_not_new(known_hosts, host, is_new):
    earlier = [plan_connection_to(EDITOR, MONDAY + HOUR, known_host) for known_host in known_hosts]
    assert bool(describe_changes(*earlier, plan_connection_to(EDITOR, SINCE + HOUR, host))) == is_new


def test_new_sites_of_a_browser_are_one_last_change_and_do_not_hide_a_beacon():
    rng = random.Random(1)
    visits = [plan_connection_to(FIREFOX, rng.uniform(MONDAY, END), f"www.site{index}.example") for index in range(900)]
    report = compare_connections([*BACKGROUND, *visits, *build_polls(FIREFOX, "c2.example", since=SINCE)])
    assert [change.kind for change in report.changes] == ["new-destination", "new-sites"]
    assert [destination.name for destination in report.changes[0].destinations] == ["c2.example"]
    assert report.unseen_count == 1


def test_unusual_volume_names_its_destination_and_the_earlier_peak():
    polls = build_polls(MAIL, "smtp.post.example", bytes_out=100_000)
    upload = plan_connection_to(MAIL, SINCE + HOUR + 1, "smtp.post.example", bytes_out=500_000_000)
    assert describe_changes(*polls, upload) == [
        ("unusual-volume", "mail sent 505 MB within a day, mostly to smtp.post.example, against at most 4.8 MB before.")
    ]
    assert describe_changes(*polls, upload, upload._replace(start=MONDAY + DAY + 1)) == []


def test_periodic_and_persistent_routines_that_stop_are_reported():
    sessions = build_polls(EDITOR, "push.editor.example", DAY, until=SINCE, duration=DAY - MINUTE)
    changes = describe_changes(*build_polls(MAIL, "imap.post.example", until=SINCE + HOUR), *sessions)
    assert sorted(text.partition(", last")[0] for _, text in changes) == [
        "editor no longer contacts push.editor.example (previously always connected",
        "mail no longer contacts imap.post.example (previously every 30 minutes",
    ]


def test_routine_has_not_stopped_while_the_computer_is_off():
    connections = [*BACKGROUND, *build_polls(MAIL, "imap.post.example")]
    remaining = [planned for planned in connections if not SINCE + HOUR < planned.start < END - 20 * MINUTE]
    assert compare_connections(remaining).changes == []


def test_routine_has_not_stopped_while_the_monitor_is_off():
    """With such sparse traffic, only the monitored periods show the pause."""
    gap = (SINCE + HOUR, END - 20 * MINUTE)
    connections = [*build_polls(MAIL, "imap.post.example", 2 * HOUR), plan_connection_to(MAIL, END - 60, "a.example")]
    connections = [planned for planned in connections if not gap[0] < planned.start < gap[1]]
    connections.append(plan_connection_to(MAIL, MONDAY + 1, "a.example"))
    assert [change.kind for change in compare_connections(connections).changes] == ["stopped-routine"]
    assert compare_connections(connections, unmonitored=gap).changes == []


def test_routine_has_not_stopped_in_a_period_that_is_too_short_to_tell():
    assert describe_changes(*build_polls(MAIL, "imap.post.example", until=END - HOUR), since=END - HOUR) == []


def test_routine_has_not_stopped_if_its_application_was_closed_as_long_before():
    polls = build_polls(MAIL, "imap.post.example", until=SINCE)
    assert describe_changes(*(planned for planned in polls if (planned.start - MONDAY) // DAY != 3)) == []


def test_workday_routine_has_not_stopped_on_its_first_weekend():
    saturday = MONDAY + 5 * DAY
    polls = select_hours(build_polls(MAIL, "imap.post.example", until=saturday), 9, 17)
    assert describe_changes(*polls, since=saturday, until=saturday + 2 * DAY) == []


def test_daytime_routine_has_not_stopped_in_the_first_night_that_the_computer_stays_on():
    evening = SINCE - 3 * HOUR
    daytime = select_hours([*BACKGROUND, *build_polls(MAIL, "imap.post.example")], 8, 21)
    night = build_polls(CLOCK, "time.clock.example", 9 * MINUTE, since=evening, until=SINCE + 7 * HOUR)
    assert compare_connections([*daytime, *night], since=evening, until=SINCE + 7 * HOUR).changes == []


def test_period_without_earlier_history_has_activity_but_no_changes():
    report = compare_connections(BACKGROUND, since=MONDAY)
    assert (report.changes, report.totals.connection_count) == ([], len(BACKGROUND))
    assert "no earlier history" in format_comparison(report)
    assert "covers only 2 hours" in format_comparison(compare_connections(BACKGROUND, since=MONDAY + 2 * HOUR))


@pytest.mark.parametrize("seed", range(8))
def test_exactly_the_planted_changes_are_reported(seed):
    """Programs poll with jitter on a computer that sleeps at night. Each has one random change, or none."""
    rng = random.Random(seed)
    connections = list(BACKGROUND)
    expected = set()

    def add_polls(process, host, interval, since, until):
        time = since + rng.uniform(0, interval)
        while time < until:
            connections.append(plan_connection_to(process, time, host))
            time += interval * rng.uniform(0.93, 1.07)

    for name in "abcdefgh":
        process = Process(1, f"/opt/{name}/tool-{name}")
        interval = rng.uniform(15, 45) * MINUTE
        change_time = SINCE + rng.uniform(8, 11) * HOUR
        kind = rng.choice([None, "new-application", "new-destination", "stopped-routine", "changed-interval"])
        if kind != "new-application":
            add_polls(
                process,
                f"api.{name}.example",
                interval,
                MONDAY,
                END if kind in (None, "new-destination") else change_time,
            )
        if kind in ("new-application", "new-destination"):
            add_polls(process, f"extra.{name}.example", interval, change_time, END)
        if kind == "changed-interval":
            add_polls(process, f"api.{name}.example", interval / rng.uniform(2, 5), change_time, END)
        if kind:
            expected.add((kind, f"tool-{name}"))
    connections = select_hours(connections, 7, 23)
    report = compare_connections(connections)
    assert sorted((change.kind, change.app) for change in report.changes) == sorted(expected)
    assert report.totals.connection_count == sum(planned.start + planned.duration >= SINCE for planned in connections)
    assert compare_connections(connections, since=SINCE - DAY, until=SINCE).changes == []
