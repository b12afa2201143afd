"""A large backlog is evaluated outside the monitor's process, with the same findings."""

import sys

import pytest

from capture.process import Process
from netappmine.concepts.time_units import DAY, SECOND
from netappmine.daemon.monitor.jobs import backlog_worker
from netappmine.engine.findings import detection_runner
from netappmine.store.database import Database
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS, store_planned_connections
from tests.support.waiting import wait_until

NEW_PROCESS = Process(9, "/usr/local/bin/unfamiliar")
PREVIOUS_WEEK = sorted(
    [
        *(PlannedConnection(MAILER, START_SECONDS - 3600 * hours, REMOTE_IP) for hours in range(1, 7 * 24)),
        PlannedConnection(NEW_PROCESS, START_SECONDS - 10_000, REMOTE_IP, "unfamiliar.example"),
    ],
    key=lambda connection: connection.start,
)


@pytest.fixture
def backlog_path(monitor, monkeypatch):
    """The path of the monitor's database, which holds an unevaluated week that counts as a large backlog."""
    monkeypatch.setattr(backlog_worker, "MIN_BACKLOG_CONNECTIONS", len(PREVIOUS_WEEK) // 2)
    store_planned_connections(PREVIOUS_WEEK, monitor.database).database.close()
    return monitor.database


@pytest.mark.parametrize("can_start_worker", [True, False])
def test_monitor_loads_backlog_itself_only_if_worker_fails(monitor, backlog_path, monkeypatch, can_start_worker):
    feed_events = detection_runner.feed_events
    loaded_actor_keys = set()

    def feed_and_record_actors(engine, *arguments):
        feed_events(engine, *arguments)
        loaded_actor_keys.update(engine.apps)

    monkeypatch.setattr(detection_runner, "feed_events", feed_and_record_actors)
    if not can_start_worker:
        monkeypatch.setattr(sys, "executable", str(backlog_path.with_name("missing")))
    monitor.start()
    wait_until(lambda: any("unfamiliar" in finding.title for finding in monitor.get_status().findings))
    assert any("unfamiliar" in key for key in loaded_actor_keys) != can_start_worker


def test_backlog_ends_with_evaluation_and_returns_with_another_learning_duration(backlog_path):
    until = START_SECONDS * SECOND
    with Database(backlog_path) as database:
        assert backlog_worker.has_large_backlog(database, 5 * DAY, until)
        assert not backlog_worker.has_large_backlog(database, 5 * DAY, until - 5 * DAY)
        backlog_worker.run_backlog_worker(backlog_path, 5 * DAY, until)
        assert not backlog_worker.has_large_backlog(database, 5 * DAY, until)
        assert backlog_worker.has_large_backlog(database, 2 * DAY, until)
