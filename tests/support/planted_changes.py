"""Changes to add to `USUAL_TRAFFIC`, each with the one finding that it must cause."""

import random
from typing import NamedTuple

from capture.process import Process
from sample_pcaps.make_samples import MINUTE, generate_periodic_times
from tests.support.simulated_traffic import (
    AFTER_LEARNING,
    BROWSER,
    CLOCK,
    EDITOR,
    HISTORY_END,
    MAIL,
    USUAL_TRAFFIC,
    generate_random_times,
    plan_connection_to,
)

RNG = random.Random(2)


class ReportedChange(NamedTuple):
    planned_connections: list
    app: str
    kinds: list[str]
    """In alphabetical order."""
    destination: str


def build_following_connections(since):
    """Return a connection of the editor 2 seconds after each of the browser's visits to one site after `since`."""
    leading_connections = [
        planned for planned in USUAL_TRAFFIC if planned.host == "www.site2.example" and planned.start > since
    ]
    return [plan_connection_to(EDITOR, planned.start + 2, "api.editor.example") for planned in leading_connections]


def _build_beacon(process, host, period, *jitter, **overrides):
    times = generate_periodic_times(RNG, AFTER_LEARNING, HISTORY_END, period, *jitter)
    return [plan_connection_to(process, time, host, **overrides) for time in times]


def _build_editor_connections(hours, **overrides):
    times = generate_random_times(RNG, 10 * MINUTE, AFTER_LEARNING, hours)
    return [plan_connection_to(EDITOR, time, "api.editor.example", **overrides) for time in times]


HARMLESS_CHANGES = {
    "no change": [],
    "new program version": [
        plan_connection_to(Process(2, "/usr/bin/mail-2.1"), AFTER_LEARNING, "imap.post.example", port=993)
    ],
    "new site of a browser": [plan_connection_to(BROWSER, AFTER_LEARNING, "www.new.example")],
    "large download": [
        plan_connection_to(MAIL, AFTER_LEARNING, "imap.post.example", port=993, bytes_out=9 * 10**6, bytes_in=10**9)
    ],
}
REPORTED_CHANGES = {
    "new application": ReportedChange(
        _build_beacon(Process(9, "/tmp/x"), "203.0.113.5", MINUTE),
        "x",
        ["application", "program", "rhythm"],
        "203.0.113.5",
    ),
    "impostor": ReportedChange(
        [plan_connection_to(Process(9, "/tmp/mail"), AFTER_LEARNING, "a.example")],
        "mail (/tmp)",
        ["impostor", "program"],
        "a.example",
    ),
    "new destination": ReportedChange(
        [plan_connection_to(CLOCK, AFTER_LEARNING, "www.new.example")], "clock", ["destination"], "www.new.example"
    ),
    "new port": ReportedChange(
        [plan_connection_to(MAIL, AFTER_LEARNING, "imap.post.example", port=22)],
        "mail",
        ["service"],
        "imap.post.example",
    ),
    "jittered beacon": ReportedChange(
        _build_beacon(BROWSER, "c2.example", 10 * MINUTE, 0.4), "browser", ["rhythm"], "c2.example"
    ),
    "shortened period": ReportedChange(
        _build_beacon(MAIL, "imap.post.example", MINUTE, port=993), "mail", ["rhythm"], "imap.post.example"
    ),
    "sudden upload": ReportedChange(
        [plan_connection_to(MAIL, AFTER_LEARNING, "imap.post.example", port=993, bytes_out=10**8, duration=300)],
        "mail",
        ["upload"],
        "imap.post.example",
    ),
    "slow upload": ReportedChange(
        _build_editor_connections((9, 17), bytes_out=200_000), "editor", ["upload"], "api.editor.example"
    ),
    "host sweep": ReportedChange(
        [
            plan_connection_to(MAIL, AFTER_LEARNING + index, f"192.168.7.{index}", port=445, bytes_in=0)
            for index in range(30, 130)
        ],
        "mail",
        ["sweep"],
        "192.168.7.0/24",
    ),
    "port sweep": ReportedChange(
        [
            plan_connection_to(MAIL, AFTER_LEARNING + port, "192.168.7.9", port=port, bytes_in=0)
            for port in range(1, 100)
        ],
        "mail",
        ["sweep"],
        "192.168.7.9",
    ),
    "inbound connection": ReportedChange(
        [plan_connection_to(MAIL, AFTER_LEARNING, "198.51.100.4", port=2525, is_inbound=True)],
        "mail",
        ["inbound"],
        "198.51.100.4",
    ),
    "night activity": ReportedChange(_build_editor_connections((2, 4)), "editor", ["hours"], "api.editor.example"),
    "following": ReportedChange(
        build_following_connections(AFTER_LEARNING), "editor", ["following"], "www.site2.example"
    ),
}
