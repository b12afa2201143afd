"""Every kind of finding, and a finding that cannot be formatted, through every output."""

import html
import sqlite3
from contextlib import closing
from typing import get_args

import pytest

from netappmine.concepts.time_units import SECOND
from netappmine.model import findings as indicators
from netappmine.model.findings import MEDIUM, Endpoint, Finding, Indicator
from netappmine.presentation.findings import TITLES_BY_KIND
from netappmine.store.findings import save_findings
from netappmine.store.paths import get_history_path
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS, store_planned_connections
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.scripted_monitor import MonitorFixture
from tests.support.waiting import wait_until
from tests.ui.helpers import show_page, wait_for_ui

pytestmark = [pytest.mark.linux, pytest.mark.needs("dbus-daemon")]

HOST = "www.bad.example"
ENDPOINT = Endpoint(REMOTE_IP, HOST, "tcp", 443)
INBOUND_ENDPOINT = Endpoint(REMOTE_IP, None, "tcp", 22, is_inbound=True)
INDICATORS_BY_KIND = {
    "application": indicators.NewApplication(ENDPOINT, 12),
    "impostor": indicators.Impostor(ENDPOINT, "mailer"),
    "program": indicators.SuspectProgram(ENDPOINT, "hidden", "/home/user/.cache/updater"),
    "replaced": indicators.ReplacedProgram(ENDPOINT, "dpkg mailer", 900 * SECOND),
    "burst": indicators.ConnectionBurst(ENDPOINT, 100, 60 * SECOND),
    "shell": indicators.RemoteShell(ENDPOINT),
    "threat": indicators.ListedThreat(HOST, "feed"),
    "tunnel": indicators.DnsTunnel("bad.example", 60, 3000, 60 * SECOND, "0123456789abcdef.bad.example"),
    "unresolved": indicators.NxdomainBurst(30, 60 * SECOND, 2),
    "listener": indicators.NewListener(INBOUND_ENDPOINT, [("tcp", 80)]),
    "refused": indicators.LockViolation(ENDPOINT, "mailer", "bad.example"),
    "destination": indicators.NewDestination(ENDPOINT, 900 * SECOND),
    "service": indicators.NewService(ENDPOINT, [("tcp", 993)]),
    "rhythm": indicators.NewPeriodicity(HOST, 300 * SECOND),
    "upload": indicators.UnusualUpload(HOST, 10**8, 60 * SECOND, usual_peaks=(10**6, 10**7)),
    "sweep": indicators.Sweep("host", REMOTE_IP, ENDPOINT, 40, 5 * SECOND, 1),
    "inbound": indicators.NewInbound(INBOUND_ENDPOINT, "internet", [("lan", "tcp", 22)]),
    "hours": indicators.UnusualHours(3, (0, 6)),
    "stopped": indicators.StoppedRoutine(300 * SECOND, 400 * SECOND),
    "following": indicators.Following(HOST, "browser", "/usr/bin/browser", "bank.example", 9, 10),
}
IMPORTED_INDICATOR = indicators.ImportedText("upload", "It sent 9 MB.", "It had sent 1 MB.")


def store_findings(finding_indicators):
    """Store one alarm for each indicator in the default history, and return them."""
    timestamp = START_SECONDS * SECOND
    alarms = [
        Finding(
            id=f"{index:06x}",
            app=f"app{index}",
            app_key=f"/opt/app{index}",
            time=timestamp + index,
            first_seen=timestamp,
            last_seen=timestamp + index,
            connection_count=1,
            severity=MEDIUM,
            indicators=[indicator],
            stored_groups=["bad.example"],
            destinations=[HOST],
        )
        for index, indicator in enumerate(finding_indicators)
    ]
    history = store_planned_connections([PlannedConnection(MAILER, START_SECONDS, REMOTE_IP)], get_history_path())
    with history.database as database, database.open_transaction(write=True) as db_connection:
        save_findings(db_connection, alarms)
    return alarms


@pytest.fixture
def check_outputs(start_notification_server, create_notifier, monitor, open_window):
    """Assert that all outputs agree on each finding. Return the JSON rows by id, and the monitor's status."""

    def check_outputs():
        path = get_history_path()
        rows_by_id = {row["id"]: row for row in read_json_rows("findings", path)}
        text = " ".join(run_netappmine("findings", path, check=True).stdout.split())
        report = html.unescape(run_netappmine("report", path, check=True).stdout)
        window = open_window(path)
        page = show_page(window, "Findings")
        for finding_id, row in rows_by_id.items():
            show_page(window, "Findings", finding_id)
            assert page.detail.summary_label.text() == row["summary"]
            assert row["summary"] in text
            assert row["summary"] in report

        with MonitorFixture(path) as monitor_fixture:
            monitor_fixture.start()
            wait_until(lambda: monitor_fixture.get_status().findings)
            status = monitor_fixture.get_status()
        assert {finding.id for finding in status.findings} == set(rows_by_id)
        server = start_notification_server()
        cooldown_timer = create_notifier().cooldown_timer
        for count, finding in enumerate(status.findings, 1):
            monitor.set_state("watching", findings=(finding,))
            wait_for_ui(lambda count=count: len(server.received) == count)
            if not finding.is_lock_violation:
                wait_for_ui(cooldown_timer.isActive)
            cooldown_timer.stop()
            assert server.received[-1].body == rows_by_id[finding.id]["summary"]
        return rows_by_id, status

    return check_outputs


def test_every_indicator_kind_has_the_same_summary_in_every_output(check_outputs):
    all_indicators = [*INDICATORS_BY_KIND.values(), IMPORTED_INDICATOR]
    assert {*map(type, all_indicators), indicators.DecodingFailure} == set(get_args(Indicator))
    store_findings(all_indicators)
    rows_by_id, status = check_outputs()
    kinds = [*INDICATORS_BY_KIND, "upload"]
    assert [row["kind"] for row in rows_by_id.values()] == kinds
    assert all(row["usual"] and row["advice"] for row in rows_by_id.values())
    assert [finding.title for finding in status.findings] == [
        f"{TITLES_BY_KIND[kind]}: app{index}" for index, kind in enumerate(kinds)
    ]
    assert (status.state, status.problem) == ("watching", "")


def test_malformed_findings_hide_no_others_and_the_status_names_them(check_outputs):
    valid_indicator = INDICATORS_BY_KIND["threat"]
    store_findings([valid_indicator, indicators.ImportedText("no-such-kind", "", ""), *[valid_indicator] * 4])
    with closing(sqlite3.connect(get_history_path())) as db_connection, db_connection:
        for finding_id, facts in (
            ("000002", "json_set(facts, '$.signs[0].kind', 'no-such-kind')"),
            ("000003", "json_set(facts, '$.severity', 9)"),
            ("000004", "json_set(facts, '$.context.ip', 'no-address')"),
        ):
            db_connection.execute(f"UPDATE findings SET facts = {facts} WHERE id = ?", (finding_id,))
    rows_by_id, status = check_outputs()
    malformed_ids = ["000001", "000002", "000003", "000004"]
    assert [key for key, row in rows_by_id.items() if "cannot be formatted" in row["summary"]] == malformed_ids
    assert rows_by_id["000002"]["app"] == "app2"
    assert rows_by_id["000005"]["summary"] == f"app5 was in contact with {HOST}."
    warning = "findings 000001, 000002, 000003 and 000004 cannot be formatted"
    assert status.state == "trouble"
    assert warning in status.problem
    assert warning in run_netappmine("findings", get_history_path()).stderr

    run_netappmine("verdict", "accept", *malformed_ids, check=True)
    assert "cannot be formatted" not in run_netappmine("findings", get_history_path()).stderr
