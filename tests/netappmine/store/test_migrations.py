"""Databases that earlier releases wrote are migrated without loss. tests/golden/README.md describes them."""

import json
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from capture.process import Process
from netappmine.model.time_periods import ALL_TIME
from netappmine.store import schema
from netappmine.store.cnames import read_cnames
from netappmine.store.database import Database
from netappmine.store.file_header import FORMAT_VERSION, USER_VERSION_FIELD
from netappmine.store.first_seen import add_first_seen
from netappmine.store.locking import MonitorLock
from netappmine.store.records import rebuild_records
from sample_pcaps.synthesis import PlannedConnection
from tests.golden.fixtures import extract_database, read_database_bytes, read_recorded_output
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS, synthesize_capture
from tests.support.commands import NETAPPMINE_COMMAND, WITHOUT_DAC_OVERRIDE, read_json_rows, run_netappmine
from tests.support.corruption import list_leaf_pages, overwrite_page

FORMAT_1_OUTPUT = read_recorded_output("format-1-judged")
FORMAT_2_OUTPUT = read_recorded_output("format-2")
FINDING_FIELD_NAMES = (
    "id",
    "app",
    "kind",
    "kinds",
    "severity",
    "destinations",
    "time",
    "first",
    "last",
    "status",
    "note",
)


@pytest.fixture(autouse=True)
def use_utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")


@pytest.fixture
def format_1_path(tmp_path):
    return extract_database("format-1-judged", tmp_path)


@pytest.fixture
def format_2_path(tmp_path):
    return extract_database("format-2", tmp_path)


def read_version(path):
    return int.from_bytes(path.read_bytes()[USER_VERSION_FIELD])


def run_query(path, statement):
    with closing(sqlite3.connect(path)) as db_connection, db_connection:
        return db_connection.execute(statement).fetchall()


def select_fields(json_rows, field_names):
    return [{name: row[name] for name in field_names} for row in json_rows]


def merge_api_builds(json_rows):
    """Name each `api-*` application `api`. Since format 2, the builds of one program are one application."""
    return [row | {"app": "api"} if row["app"].startswith("api-") else row for row in json_rows]


def assert_format_1_output(command, path):
    expected = merge_api_builds(FORMAT_1_OUTPUT[command])
    actual = merge_api_builds(read_json_rows(*command.split(), path))
    field_names = expected[0].keys() - {"usual"}
    assert select_fields(actual, field_names) == select_fields(expected, field_names)
    # A finding's current routines are appended to the stored sentences.
    assert all(row.get("usual", "").startswith(old.get("usual", "")) for row, old in zip(actual, expected, strict=True))


def test_small_format_1_database_is_migrated_without_loss(tmp_path):
    path = extract_database("format-1", tmp_path)
    assert len(read_json_rows("connections", path)) == 233
    assert {row["app"] for row in read_json_rows("apps", path)} == {"firefox", "privoxy"}
    assert [row["note"] for row in read_json_rows("verdict", "list", "--db", path)] == ["the proxy"]


@pytest.mark.parametrize("command", FORMAT_1_OUTPUT)
def test_format_1_output_is_unchanged(format_1_path, command):
    assert_format_1_output(command, format_1_path)
    assert read_version(format_1_path) == FORMAT_VERSION


def test_format_1_bytes_are_divided_among_a_connections_hours(format_1_path):
    (row,) = read_json_rows(
        "apps",
        format_1_path,
        "--app",
        "chat",
        "--since",
        START_SECONDS + 49 * 3600,
        "--until",
        START_SECONDS + 50 * 3600,
    )
    assert row["bytes_out"] == pytest.approx(1_000_000, rel=0.01)


def test_format_1_findings_keep_their_ids_as_the_history_grows(format_1_path):
    capture = synthesize_capture(
        [PlannedConnection(MAILER, START_SECONDS + 8 * 86_400, REMOTE_IP, "imap.post.example", 993)]
    )
    run_netappmine("replay", "-", "--db", format_1_path, input=capture, check=True)
    assert_format_1_output("findings --all", format_1_path)


@pytest.mark.parametrize(
    ("name", "command", "field_names"),
    [
        ("format-2", "connections", None),
        ("format-2", "records", None),
        ("format-2", "records --classic", None),
        ("format-2", "patterns --classic", ("id", "dataset", "items", "count", "records")),
        ("format-2", "apps", ("app", "path", "connections", "domains", "bytes_out", "bytes_in")),
        ("format-2", "findings --all", FINDING_FIELD_NAMES),
        ("format-2", "verdict list --db", None),
        ("format-2", "block list --db", None),
        ("format-2-zones", "connections", None),
    ],
)
def test_format_2_output_is_unchanged(tmp_path, name, command, field_names):
    expected = read_recorded_output(name)[command]
    actual = read_json_rows(*command.split(), extract_database(name, tmp_path))
    assert select_fields(actual, field_names or expected[0]) == select_fields(expected, field_names or expected[0])


def test_format_2_hourly_traffic_is_unchanged(format_2_path):
    field_names = ("start", "bytes_out", "bytes_in", "watched")
    (actual,) = read_json_rows("profile", format_2_path)
    (expected,) = FORMAT_2_OUTPUT["profile"]
    assert select_fields(actual["traffic"], field_names) == select_fields(expected["traffic"], field_names)


def test_routines_keep_their_format_2_ids(format_2_path):
    def index_ids(json_rows):
        return {(row["dataset"], row["items"][0]["app"], *sorted(row["hosts"])): row["id"] for row in json_rows}

    actual = index_ids(read_json_rows("patterns", format_2_path))
    expected = index_ids(FORMAT_2_OUTPUT["patterns"])
    shared_keys = actual.keys() & expected.keys()
    assert ("mailer", "mailer", "imap.post.example", "push.notify.example") in shared_keys
    assert {key: actual[key] for key in shared_keys} == {key: expected[key] for key in shared_keys}


def test_listeners_activity_and_the_rule_sequence_are_migrated(format_2_path):
    Database(format_2_path).close()
    assert run_query(format_2_path, "SELECT proto, ip, port FROM listeners") == [
        ("tcp", "0.0.0.0", 8080),
        ("udp", "::", 9999),
    ]
    assert run_query(format_2_path, "SELECT count(*), sum(bytes_out) FROM activity") == [(8 * 4, 8 * 75_000)]
    assert run_query(format_2_path, "SELECT * FROM sqlite_sequence") == [("rules", 6)]  # rule 6 had been removed


@pytest.mark.parametrize(
    ("old_query", "new_query"),
    [
        ("SELECT id, namesake FROM apps", "SELECT id, base_name FROM apps"),
        (
            "SELECT id, stamp, unknown_because, chain, is_on_socket FROM programs",
            "SELECT id, file_signature, unknown_reason, ancestor_chain, is_shell_on_socket FROM programs",
        ),
        ("SELECT id, stopped, last_stopped FROM rules", "SELECT id, blocked_count, last_blocked_at FROM rules"),
        ("SELECT * FROM watched", "SELECT * FROM monitored_periods"),
    ],
)
def test_renamed_tables_and_columns_keep_their_values(format_2_path, old_query, new_query):
    expected = set(run_query(format_2_path, old_query))
    Database(format_2_path).close()
    assert expected and set(run_query(format_2_path, new_query)) == expected


def test_cname_documents_become_rows(tmp_path):
    with (
        Database(extract_database("format-2-zones", tmp_path)) as database,
        database.open_transaction() as db_connection,
    ):
        targets = read_cnames(db_connection, ["www.news.example"])
    assert targets == {"www.news.example": ("news.edge.example", "a1.tracker.example")}


@pytest.mark.parametrize("name", ["format-1-judged", "format-2"])
def test_migrated_database_equals_what_the_current_code_would_store(tmp_path, name):
    path = extract_database(name, tmp_path)
    schema_query = "SELECT name, sql FROM sqlite_master ORDER BY name"
    derived_queries = [f"SELECT * FROM {table}" for table in ("records", "first_contacts", "apps")]
    run_netappmine("block", "list", "--db", path, check=True)
    migrated_rows = [run_query(path, statement) for statement in derived_queries]
    run_query(path, "DELETE FROM first_contacts")
    run_query(path, "UPDATE apps SET first_seen = NULL")
    with Database(path) as database, database.open_transaction(write=True) as db_connection:
        rebuild_records(db_connection, ALL_TIME)
        add_first_seen(db_connection, schema.connection_rows.c.id > 0)
        assert database.find_damage() == ""
    assert [run_query(path, statement) for statement in derived_queries] == migrated_rows
    Database(tmp_path / "new.db", create=True).close()
    actual, expected = (
        [(name, (sql or "").split()) for name, sql in run_query(file, schema_query)]
        for file in (path, tmp_path / "new.db")
    )
    assert actual == expected


def test_progress_increases_through_both_steps(format_1_path):
    fractions = []
    Database(format_1_path, on_migration_progress=fractions.append).close()
    assert fractions == sorted(fractions)
    assert fractions[0] == 0 and 0.5 in fractions and 0.9 < fractions[-1] <= 1


KILLED_MIGRATION = """
import os, pathlib, sys
from netappmine.store.database import Database
_, path, limit = sys.argv
Database(pathlib.Path(path), on_migration_progress=lambda fraction: fraction >= float(limit) and os._exit(9))
"""


@pytest.mark.parametrize(("name", "fraction"), [("format-1-judged", 0.5), ("format-2", 0.95)])
def test_killed_migration_leaves_the_file_intact(tmp_path, name, fraction):
    path = extract_database(name, tmp_path)
    assert subprocess.run([sys.executable, "-c", KILLED_MIGRATION, path, str(fraction)]).returncode == 9
    assert path.read_bytes() == read_database_bytes(name)
    assert len(read_json_rows("connections", path)) == len(read_recorded_output(name)["connections"])


@pytest.mark.posix
def test_migration_that_cannot_grow_a_file_leaves_the_database_intact(format_2_path):
    import resource  # POSIX only

    result = run_netappmine(
        "apps", format_2_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (65_536, 65_536))
    )
    assert result.returncode == 1 and result.stderr.startswith(f"Error: cannot use {format_2_path}")
    assert format_2_path.read_bytes() == read_database_bytes("format-2")
    assert len(read_json_rows("connections", format_2_path)) == len(FORMAT_2_OUTPUT["connections"])


def test_open_waits_for_the_monitors_migration(format_2_path):
    is_migrating = threading.Event()
    is_waiting = threading.Event()

    def pause_migration(fraction):
        is_migrating.set()
        is_waiting.wait(30)

    thread = threading.Thread(
        target=lambda: Database(format_2_path, create=True, on_migration_progress=pause_migration).close()
    )
    with closing(MonitorLock(format_2_path)):
        thread.start()
        is_migrating.wait(30)
        with Database(format_2_path, on_migration_progress=lambda fraction: is_waiting.set()) as database:
            assert database.is_writable()
        thread.join()


@pytest.mark.parametrize("cause", ["read-only", "older monitor"])
def test_database_that_may_not_be_migrated_is_readable_and_refuses_changes(format_1_path, cause):
    lock = MonitorLock(format_1_path) if cause == "older monitor" else format_1_path.chmod(0o400)
    command = [*WITHOUT_DAC_OVERRIDE, *NETAPPMINE_COMMAND]
    listing = subprocess.run([*command, "findings", "--all", "--json", format_1_path], capture_output=True)
    undo = subprocess.run([*command, "verdict", "undo", "--db", format_1_path], capture_output=True, text=True)
    if lock:
        lock.close()
    finding_ids = [json.loads(line)["id"] for line in listing.stdout.splitlines()]
    assert finding_ids == [row["id"] for row in FORMAT_1_OUTPUT["findings --all"]]
    assert undo.returncode == 1 and "cannot change" in undo.stderr
    assert format_1_path.read_bytes() == read_database_bytes("format-1-judged")


@pytest.mark.parametrize("content", ["x'00'", "substr(rows, 1, 500)", "x'ffffffff'", "'text'"])
def test_damaged_format_2_page_loses_only_its_own_rows(format_2_path, content):
    ((page_id, last_start),) = run_query(format_2_path, "SELECT min(id), last_start FROM pages WHERE kind = 0")
    run_query(format_2_path, f"UPDATE pages SET rows = {content} WHERE id = {page_id}")
    result = run_netappmine("connections", format_2_path, "--json")
    expected = [row for row in FORMAT_2_OUTPUT["connections"] if row["start"] > last_start / 1e6]
    assert expected and select_fields(map(json.loads, result.stdout.splitlines()), expected[0]) == expected
    assert "1 damaged page" in result.stderr and "between 2026-01-05 00:00 and" in result.stderr
    assert "1 damaged page" in run_netappmine("doctor", "--db", format_2_path).stdout


def test_damaged_format_2_file_is_salvaged_by_the_migration(format_2_path):
    overwrite_page(format_2_path, list_leaf_pages(format_2_path, "pages")[0])
    damaged_content = format_2_path.read_bytes()
    result = run_netappmine("block", "list", "--db", format_2_path, "--json")
    assert len(result.stdout.splitlines()) == len(FORMAT_2_OUTPUT["block list --db"])
    assert "salvaged" in result.stderr and "were lost: " in result.stderr
    assert format_2_path.with_name("format-2.db-damaged").read_bytes() == damaged_content
    assert 0 < len(read_json_rows("connections", format_2_path)) < len(FORMAT_2_OUTPUT["connections"])


THREAT_FINDINGS = [
    ("248901", ["threat"], "flagged"),
    ("f2c9f9", ["threat"], "accepted"),
    ("980bec", ["threat"], "accepted"),
]


@pytest.fixture
def threat_kinds_path(tmp_path):
    """Release 0.2.0 stored its verdicts with host names as kinds, and one finding with three threat indicators."""
    return extract_database("format-2-threat-kinds", tmp_path)


def read_threat_findings(path):
    command = [*WITHOUT_DAC_OVERRIDE, *NETAPPMINE_COMMAND, "findings", "--all", "--json", path]
    findings = map(json.loads, subprocess.run(command, capture_output=True, check=True).stdout.splitlines())
    return [(row["id"], row["kinds"], row["status"]) for row in findings]


def test_host_names_stored_as_kinds_are_repaired(threat_kinds_path):
    assert read_threat_findings(threat_kinds_path) == THREAT_FINDINGS
    assert [
        (row["kinds"], row["destinations"]) for row in read_json_rows("verdict", "list", "--db", threat_kinds_path)
    ] == [
        (["threat"], ["bad.example"]),
        (["threat"], ["45.9.1.7"]),
        (["threat"], []),
    ]
    assert read_version(threat_kinds_path) == FORMAT_VERSION


def test_read_only_history_is_repaired_in_a_private_copy(threat_kinds_path):
    threat_kinds_path.chmod(0o400)
    assert read_threat_findings(threat_kinds_path) == THREAT_FINDINGS
    assert threat_kinds_path.read_bytes() == read_database_bytes("format-2-threat-kinds")


@pytest.mark.parametrize("days", [pytest.param(2, id="relearned"), pytest.param(8, id="continued")])
def test_repaired_findings_keep_their_ids_when_the_cause_recurs(threat_kinds_path, tmp_path, days):
    (list_path := tmp_path / "bad.txt").write_text("bad.example\n45.9.1.0/24\n")
    run_netappmine("lists", "add", list_path, "--name", "bad", "--kind", "threat", check=True)
    planned_connection = PlannedConnection(
        Process(1, "/usr/bin/editor"), START_SECONDS + days * 86_400, "203.0.113.6", "cdn.bad.example"
    )
    run_netappmine("replay", "-", "--db", threat_kinds_path, input=synthesize_capture([planned_connection]), check=True)
    assert read_threat_findings(threat_kinds_path) == THREAT_FINDINGS
