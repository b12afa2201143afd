"""The monitor on a database that is damaged or needs migration."""

import pytest

from capture.constants import TCP
from capture.live.enforcer.messages import FlowQuery
from netappmine.daemon.monitor.enforcement import Enforcement
from netappmine.daemon.monitor.jobs.rules import RulesJob
from netappmine.daemon.monitor.server import MonitorServer
from netappmine.store import schema
from netappmine.store.database import Database
from tests.golden.fixtures import extract_database
from tests.support.captures import LOCAL_IP, MAILER, REMOTE_IP
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.corruption import destroy_trees
from tests.support.waiting import wait_until

pytestmark = pytest.mark.linux


@pytest.fixture
def format_2_monitor(monitor):
    """A monitor that is not yet started, whose database has format 2."""
    monitor.database.parent.mkdir()
    extract_database("format-2", monitor.database.parent).rename(monitor.database)
    return monitor


def test_status_during_migration_shows_progress(format_2_monitor, monkeypatch):
    outputs = []
    publish_status = MonitorServer.publish_status

    def publish_and_query(server, status):
        publish_status(server, status)
        if status.migration_percent and not outputs:
            outputs.append(run_netappmine("status", "--db", format_2_monitor.database))

    monkeypatch.setattr(MonitorServer, "publish_status", publish_and_query)
    format_2_monitor.start()
    assert outputs[0].stdout.startswith("Upgrading the database: 16%.\n")
    assert not outputs[0].stderr
    assert format_2_monitor.get_status().migration_percent is None


@pytest.mark.parametrize("tables", [["connection_rows"], sorted(set(schema.metadata.tables) - {"rules"})], ids=len)
def test_rules_are_loaded_when_connections_are_unreadable(tmp_path, monkeypatch, tables):
    path = extract_database("format-2", tmp_path)
    Database(path).close()
    destroy_trees(path, *tables)
    enforcement = Enforcement(lambda: None, lambda blocked_connection: None, lambda: None)
    verdicts = []
    monkeypatch.setattr(enforcement.supervisor, "send_message", verdicts.append)
    with Database(path) as database:
        RulesJob(path, enforcement, lambda: None).run(database)
    for host in ("pixel.ads.example", "www.news.example"):
        enforcement._handle_request(
            FlowQuery(1, MAILER, (TCP, LOCAL_IP, 40000, REMOTE_IP, 443), is_inbound=False, host=host)
        )
    assert [verdict.is_allowed for verdict in verdicts] == [False, True]


def test_running_monitor_reports_damage_and_switches_to_salvaged_file(format_2_monitor):
    path = format_2_monitor.database
    run_netappmine("block", "suspend", "--db", path, check=True)
    Database(path).close()
    destroy_trees(path, "connection_rows")
    format_2_monitor.start()
    format_2_monitor.helper.report_connection()
    wait_until(lambda: "netappmine salvage" in format_2_monitor.get_status().problem)

    run_netappmine("salvage", "--db", path, check=True)

    format_2_monitor.helper.report_connection(host="after.salvage.example")
    wait_until(lambda: format_2_monitor.get_status().state == "watching")
    wait_until(lambda: read_json_rows("connections", path, "--search", "after.salvage.example"))
    assert [rule["id"] for rule in read_json_rows("block", "list", "--db", path)] == [1, 3, 4, 5]
