"""Execute the examples in docs/sql.md, and compare its column tables with the views."""

import re
import runpy
import sqlite3
from contextlib import closing

import pytest

from netappmine.store.database import Database
from tests.golden.fixtures import extract_database, read_recorded_output
from tests.support.paths import PROJECT_ROOT

PAGE = (PROJECT_ROOT / "docs/sql.md").read_text("utf-8")
EXPECTED_ROWS = [
    ("mailer", "paste.example", 400_000_000),
    ("mailer", "paste.example"),
    ("dropper", "192.0.2.200", "tcp", 4444, 12),
    ("webserver", 8080, "192.168.7.40", "lan", 8),
    ("mailer", "notify.example", "post.example", 96),
]
"""For each query, the leading columns of one row that it must return."""


def find_code_blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def db_connection(tmp_path):
    path = extract_database("format-2", tmp_path).rename(tmp_path / "history.db")
    Database(path).close()
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db_connection:
        yield db_connection


def test_queries_return_the_expected_rows(db_connection):
    for query, expected in zip(find_code_blocks("sql"), EXPECTED_ROWS, strict=True):
        assert expected in [row[: len(expected)] for row in db_connection.execute(query)], query


@pytest.mark.parametrize("view", ["connections", "record_items"])
def test_every_view_column_is_documented(db_connection, view):
    section = PAGE.split(f"## `{view}`")[1].split("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
    columns = [name for (name,) in db_connection.execute("SELECT name FROM pragma_table_info(?)", (view,))]
    assert sorted(re.findall(r"`(\w+)`", first_cells)) == sorted(columns)


@pytest.mark.usefixtures("db_connection")
def test_pandas_example_totals_bytes_by_day_and_application(tmp_path, monkeypatch):
    pytest.importorskip("pandas")
    (code,) = find_code_blocks("python")
    (tmp_path / "example.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    daily = runpy.run_path("example.py")["daily"]
    connections = read_recorded_output("format-2")["connections"]
    assert len(daily) == 8
    assert daily["mailer"].sum() == sum(row["bytes_out"] for row in connections if row["app"] == "mailer")
