import shutil
import sqlite3
import subprocess
from contextlib import closing
from unittest.mock import patch

import pytest
from msgspec import structs

from capture.live.messages import get_connection_fields
from capture.process import Process
from netappmine.engine.api import EngineApi
from netappmine.engine.findings.reviews import read_stored_findings
from netappmine.engine.preprocessor.replay import store_replay
from netappmine.engine.sources import open_source
from netappmine.model.errors import UserError
from netappmine.model.traffic import QueryScope
from netappmine.store import schema
from netappmine.store.database import MAX_WAL_BYTES, Database
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import (
    MAILER,
    REMOTE_IP,
    START_SECONDS,
    build_pcap,
    build_tcp_packet,
    replay_connections,
    store_planned_connections,
    synthesize_capture,
)
from tests.support.commands import NETAPPMINE_COMMAND, WITHOUT_DAC_OVERRIDE, read_json_rows, run_netappmine
from tests.support.corruption import PAGE_SIZE
from tests.support.paths import SAMPLES_DIRECTORY

MAIL_CHECKS = [PlannedConnection(MAILER, START_SECONDS + 60 * minute, REMOTE_IP, "a.example") for minute in range(20)]
CAPTURED_FIELD_COUNT = 13
"""A stored connection and a captured one have the same fields, from `proto` to `host_source`."""
AUTO_VACUUM_INCREMENTAL = 2


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.db"


@pytest.mark.posix
def test_database_has_mode_0600_and_returns_the_captured_connections(create_history, path):
    stored_connections = create_history(MAIL_CHECKS, path).queries.iter_connections()
    captured_connections = replay_connections(synthesize_capture(MAIL_CHECKS))
    actual = [structs.astuple(connection)[:CAPTURED_FIELD_COUNT] for connection in stored_connections]
    assert actual == [get_connection_fields(connection)[:CAPTURED_FIELD_COUNT] for connection in captured_connections]
    assert {file_path.stat().st_mode & 0o777 for file_path in path.parent.glob("a.db*")} == {0o600}


@pytest.mark.parametrize("names", [("full", "full"), ("head", "full"), ("full", "tail"), ("tail", "full", "head")])
def test_overlapping_replays_store_the_same_history_as_one_full_replay(create_history, names):
    packets = [(index * 20, build_tcp_packet(local_port=40000 + index % 3)) for index in range(9)]
    captures = {"full": build_pcap(packets), "head": build_pcap(packets[:4]), "tail": build_pcap(packets[4:])}

    def store_and_read(capture_names):
        history = create_history([])
        for name in capture_names:
            store_replay(history.database, [replay_connections(captures[name])])
        # A connection that a longer copy replaces gets a new id.
        connections = [structs.replace(connection, id=0) for connection in history.queries.iter_connections()]
        return connections, list(history.patterns.iter_records(QueryScope(), "*"))

    assert store_and_read(names) == store_and_read(["full"])


def test_interrupted_replay_is_rolled_back(create_history):
    def generate_batches():
        yield replay_connections(build_pcap([build_tcp_packet()]))
        raise KeyboardInterrupt

    history = create_history(MAIL_CHECKS)
    with pytest.raises(KeyboardInterrupt):
        store_replay(history.database, generate_batches())
    assert len(list(history.queries.iter_connections())) == len(MAIL_CHECKS)
    assert history.queries.read_app_names() == ["mailer"]


def test_interrupted_creation_can_be_repeated(path):
    with patch.object(schema.metadata, "create_all", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        Database(path, create=True)
    Database(path, create=True).close()
    with closing(sqlite3.connect(path)) as db_connection:
        assert db_connection.execute("PRAGMA auto_vacuum").fetchone() == (AUTO_VACUUM_INCREMENTAL,)


@pytest.mark.parametrize(
    ("has_our_schema", "statement", "expected_message"),
    [(False, "CREATE TABLE recipes (name)", "not a NetAppMine database"), (True, "PRAGMA user_version = 99", "newer")],
)
def test_foreign_or_newer_database_is_rejected_and_unchanged(path, has_our_schema, statement, expected_message):
    if has_our_schema:
        Database(path, create=True).close()
    with closing(sqlite3.connect(path)) as db_connection:
        db_connection.execute(statement)
    original_content = path.read_bytes()
    with pytest.raises(UserError, match=expected_message):
        Database(path, create=True)
    assert path.read_bytes() == original_content
    assert list(path.parent.glob("a.db?*")) == []


@pytest.mark.parametrize(("directory_mode", "has_wal"), [(0o700, False), (0o500, False), (0o500, True)])
@pytest.mark.posix
def test_read_only_database_is_read_completely_without_creating_files(tmp_path, path, directory_mode, has_wal):
    store_planned_connections(MAIL_CHECKS[:5], path).database.close()
    directory = tmp_path / "media"
    directory.mkdir()
    with closing(sqlite3.connect(path)) as reader:
        if has_wal:
            reader.execute("SELECT * FROM apps").fetchall()  # an open reader keeps the WAL from being deleted
            store_planned_connections(MAIL_CHECKS[5:9], path).database.close()
            shutil.copy(f"{path}-wal", directory)
        subprocess.run(["cp", path, directory], check=True)  # closing the file in this process would release its locks
    original_paths = sorted(directory.iterdir())
    for file_path in original_paths:
        file_path.chmod(0o400)
    directory.chmod(directory_mode)
    command = [*WITHOUT_DAC_OVERRIDE, *NETAPPMINE_COMMAND, "connections", directory / "a.db", "--json"]
    result = subprocess.run(command, capture_output=True)
    directory.chmod(0o700)
    assert len(result.stdout.splitlines()) == (9 if has_wal else 5)
    assert sorted(directory.iterdir()) == original_paths


def test_cached_patterns_are_used_until_the_history_changes(create_history):
    history = create_history(MAIL_CHECKS)
    history.patterns.save_pattern_cache()
    with patch("netappmine.engine.patterns.pattern_sources.mine_routines", side_effect=AssertionError):
        assert EngineApi(history.database).patterns.mine_patterns(QueryScope(), "mailer").record_count == 20
    later_capture = synthesize_capture([PlannedConnection(MAILER, START_SECONDS + 5000, REMOTE_IP)])
    store_replay(history.database, [replay_connections(later_capture)])
    assert EngineApi(history.database).patterns.mine_patterns(QueryScope(), "mailer").record_count == 21


def test_trim_wal_truncates_a_wal_that_grew_during_a_read(create_history, path):
    database = create_history([], path).database
    wal_path = path.with_name("a.db-wal")
    with closing(sqlite3.connect(path)) as reader:
        reader.executescript("BEGIN; SELECT * FROM apps")
        with database.open_transaction(write=True) as db_connection:
            db_connection.exec_driver_sql(f"INSERT INTO documents VALUES ('', '', zeroblob({MAX_WAL_BYTES}))")
    assert wal_path.stat().st_size > MAX_WAL_BYTES
    database.trim_wal()
    assert wal_path.stat().st_size == 0


@pytest.mark.parametrize("table", ["contacts", "actors", "names"])
def test_dangling_reference_is_reported_as_damage(create_history, path, table):
    with create_history(MAIL_CHECKS, path).database.open_transaction(write=True) as db_connection:
        db_connection.exec_driver_sql(f"DELETE FROM {table}")
    for command in ("apps", "connections", "findings"):
        assert "a.db is damaged" in run_netappmine(command, path).stderr


def test_opening_a_database_twice_keeps_its_locks(create_history, path):
    history = create_history([], path)
    with Database(path), open_source([path]).api.database:
        assert read_json_rows("connections", path) == []  # without our locks, this process would delete the WAL
        store_replay(history.database, [replay_connections(synthesize_capture(MAIL_CHECKS))])
        assert len(read_json_rows("connections", path)) == len(MAIL_CHECKS)


def test_corrupt_database_is_reported_and_never_overwritten(path):
    store_planned_connections(MAIL_CHECKS, path).database.close()
    damaged_content = path.read_bytes()[:PAGE_SIZE].ljust(path.stat().st_size, b"\xa5")
    path.write_bytes(damaged_content)
    for arguments in (
        ("apps", path),
        ("replay", SAMPLES_DIRECTORY / "television.pcap.gz", "--db", path),
        ("forget", "--yes", "--until", "1d", "--db", path),
    ):
        result = run_netappmine(*arguments)
        assert result.returncode == 1 and "a.db is damaged" in result.stderr
    assert path.read_bytes() == damaged_content


def test_findings_of_a_replay_are_stored_by_the_first_query(create_history, path):
    hourly_checks = [PlannedConnection(MAILER, START_SECONDS + 3600 * hour, REMOTE_IP) for hour in range(7 * 24)]
    new_connection = PlannedConnection(Process(9, "/tmp/x"), START_SECONDS + 6 * 86_400, REMOTE_IP)
    history = create_history([*hourly_checks, new_connection], path)
    assert read_stored_findings(history.database) == []
    findings = history.findings.get_review(QueryScope()).findings
    assert "x" in [reviewed.finding.app for reviewed in findings]
    assert read_stored_findings(history.database) == findings
    assert EngineApi(history.database).findings.get_review(QueryScope()).findings == findings
