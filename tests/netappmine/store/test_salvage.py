"""`doctor` and `salvage` on files whose pages are overwritten."""

import io
import json
import random
import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netappmine.engine.api import EngineApi
from netappmine.model.traffic import QueryScope
from netappmine.store import schema
from netappmine.store.database import Database
from netappmine.store.salvage import salvage_database
from netappmine.store.salvage.btree_reader import BtreeReader, ReadErrors
from tests.golden.fixtures import extract_database
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.corruption import PAGE_SIZE, destroy_trees, get_root_page, list_leaf_pages, overwrite_page


@pytest.fixture(scope="module")
def intact_path(tmp_path_factory):
    path = extract_database("format-2", tmp_path_factory.mktemp("intact"))
    Database(path).close()
    return path


@pytest.fixture
def path(intact_path, tmp_path):
    return shutil.copyfile(intact_path, tmp_path / "history.db")


def read_rows(path, table):
    with closing(sqlite3.connect(path)) as db_connection:
        return set(db_connection.execute(f"SELECT * FROM {table}"))


def read_all_rows(path):
    return {
        table: read_rows(path, table) for table in [*schema.metadata.tables, "sqlite_sequence"] if table != "counters"
    }


def run_salvage_and_verify(path):
    """Salvage `path` in place, and check that the result is valid and usable."""
    report = salvage_database(path, None, lambda fraction: None)
    with EngineApi(Database(path)) as api:
        assert api.database.find_damage() == ""
        api.queries.read_summary(QueryScope())
        list(api.queries.iter_connections())
    return report


def run_history_check(path):
    results = map(json.loads, run_netappmine("doctor", "--db", path, "--json").stdout.splitlines())
    return next(result for result in results if result["check"] == "History")


VALUES = st.none() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False) | st.text()
LONG_BLOBS = st.integers(0, 13_000).map(lambda size: random.Random(size).randbytes(size))


@settings(max_examples=40)
@given(
    st.dictionaries(st.integers(-(2**63), 2**63 - 1), st.tuples(VALUES, LONG_BLOBS), max_size=30),
    st.booleans(),
)
def test_btree_reader_agrees_with_sqlite(values_by_key, has_rowid):
    with closing(sqlite3.connect(":memory:")) as db_connection:
        db_connection.execute(f"CREATE TABLE t (key INT PRIMARY KEY, a, b) {'' if has_rowid else 'WITHOUT ROWID'}")
        db_connection.executemany("INSERT INTO t VALUES (?, ?, ?)", [(key, *row) for key, row in values_by_key.items()])
        reader = BtreeReader(io.BytesIO(db_connection.serialize()))
    errors = ReadErrors()
    assert {key: tuple(row) for _, (key, *row) in reader.read_records(2, errors)} == values_by_key
    assert errors.page_count == 0


def test_salvage_leaves_an_intact_database_unchanged(path, intact_path):
    result = run_netappmine("salvage", "--db", path, check=True)
    assert "is not damaged" in result.stderr
    assert run_history_check(path)["result"] == "ok"
    assert path.read_bytes() == intact_path.read_bytes() and not list(path.parent.glob("*damaged*"))


def test_rows_on_both_sides_of_damaged_pages_are_kept(path, intact_path):
    leaf_pages = list_leaf_pages(path, "connection_rows")
    overwrite_page(path, leaf_pages[1])
    overwrite_page(path, leaf_pages[3])
    damaged_content = path.read_bytes()
    assert f"netappmine salvage --db {path}" in run_netappmine("connections", path).stderr
    assert run_history_check(path)["fix"] == f"netappmine salvage --db {path}"

    result = run_netappmine("salvage", "--db", path, check=True)

    expected = read_rows(intact_path, "connections")
    actual = read_rows(path, "connections")
    cell_counts = [int.from_bytes(intact_path.read_bytes()[(page - 1) * PAGE_SIZE + 3 :][:2]) for page in leaf_pages]
    assert actual < expected and len(expected - actual) == cell_counts[1] + cell_counts[3]
    assert f"Lost {len(expected - actual)} connections that started from" in result.stderr
    assert all(read_rows(path, table) == read_rows(intact_path, table) for table in ("rules", "verdicts", "findings"))
    assert path.with_name("history.db-damaged").read_bytes() == damaged_content
    assert run_history_check(path)["result"] == "ok"


@pytest.mark.parametrize("name", ["connection_rows", "connections_by_start", "sqlite_master"])
def test_damaged_interior_page_or_index_loses_nothing(path, intact_path, name):
    overwrite_page(path, 1 if name == "sqlite_master" else get_root_page(path, name))
    assert "netappmine salvage" in run_history_check(path)["fix"]
    run_salvage_and_verify(path)
    assert read_all_rows(path) == read_all_rows(intact_path)


def test_rules_and_verdicts_survive_the_loss_of_any_other_page(path, intact_path):
    protected_pages = {page for table in ("rules", "verdicts") for page in list_leaf_pages(path, table)}
    for page_number in set(range(1, path.stat().st_size // PAGE_SIZE + 1)) - protected_pages:
        shutil.copyfile(intact_path, path)
        overwrite_page(path, page_number, random.Random(page_number).randbytes(PAGE_SIZE))
        run_salvage_and_verify(path)
        for table in ("rules", "verdicts"):
            assert read_rows(path, table) == read_rows(intact_path, table), page_number


@pytest.mark.parametrize("table", ["apps", "actors", "programs", "names", "local_addresses"])
def test_connections_are_kept_when_a_referenced_table_is_lost(path, intact_path, table):
    destroy_trees(path, table)
    assert run_salvage_and_verify(path).has_losses
    assert len(read_rows(path, "connections")) == len(read_rows(intact_path, "connections"))


def test_lost_rules_are_reported_and_their_ids_are_not_reused(path):
    destroy_trees(path, "rules", "sqlite_sequence")
    assert "Some rules may be lost" in run_netappmine("salvage", "--db", path, check=True).stderr
    assert read_rows(path, "sqlite_sequence") == {("rules", 3)}  # the last rule that blocked a connection


def test_truncated_file_is_salvaged_to_the_output_path(path, intact_path, tmp_path):
    path.write_bytes(content := path.read_bytes()[: -2 * PAGE_SIZE - 100])
    output_path = tmp_path / "output.db"
    report = read_json_rows("salvage", "--db", path, "-o", output_path)
    assert {row["table"]: row["kept_rows"] for row in report}["rules"] == len(read_rows(intact_path, "rules"))
    assert path.read_bytes() == content
    assert "already exists" in run_netappmine("salvage", "--db", path, "-o", output_path).stderr


def test_rows_that_are_only_in_the_write_ahead_log_are_kept(path, tmp_path):
    copy_path = tmp_path / "copy.db"
    root_page = get_root_page(path, "activity")
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("UPDATE verdicts SET note = 'recent'")
        shutil.copyfile(path, copy_path)
        shutil.copyfile(f"{path}-wal", f"{copy_path}-wal")
    overwrite_page(copy_path, root_page)
    overwrite_page(copy_path, 1)
    run_salvage_and_verify(copy_path)
    assert {row["note"] for row in read_json_rows("verdict", "list", "--db", copy_path)} == {"recent"}


@pytest.mark.parametrize(
    "statement", ["DELETE FROM contacts WHERE id = 1", "UPDATE verdicts SET kinds = '[\"x' WHERE id = 1"]
)
def test_logical_damage_is_found_and_repaired(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db_connection:
        db_connection.execute(statement)
    assert run_history_check(path)["result"] == "fault"
    assert run_salvage_and_verify(path).has_losses


@pytest.mark.parametrize("content", [b"", b"notes\n" * 3000])
def test_salvage_rejects_a_file_that_is_not_a_database(tmp_path, content):
    (path := tmp_path / "other").write_bytes(content)
    assert "is not a NetAppMine database" in run_netappmine("salvage", "--db", path).stderr
    assert path.read_bytes() == content and not list(tmp_path.glob("salvage-*"))


def test_rules_are_listed_and_removed_when_all_other_tables_are_unreadable(path):
    destroy_trees(path, *(table for table in schema.metadata.tables if table != "rules"))
    assert [row["id"] for row in read_json_rows("block", "list", "--db", path)] == [1, 3, 4, 5]
    run_netappmine("block", "remove", 3, "--db", path, check=True)
    assert [row["id"] for row in read_json_rows("block", "list", "--db", path)] == [1, 4, 5]
