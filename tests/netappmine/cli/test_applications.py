"""`apps`, `rename`, `merge` and `split`."""

import pytest

from tests.support.commands import read_json_rows, run_netappmine
from tests.support.developer_traffic import DEVELOPER_CONNECTIONS, store_developer_history


@pytest.fixture
def database_path(tmp_path):
    store_developer_history(tmp_path / "history.db").database.close()
    return tmp_path / "history.db"


def read_hosts(database_path, *arguments):
    return {row["host"] for row in read_json_rows("connections", database_path, *arguments)}


def test_apps_indents_children_in_text_and_keeps_own_counts_in_json(database_path):
    lines = run_netappmine("apps", database_path).stdout.splitlines()
    git_index = next(index for index, line in enumerate(lines) if line.startswith("git "))
    assert [line[:18].rstrip() for line in lines[git_index + 1 : git_index + 3]] == ["  git-remote-https", "  pre-push"]
    rows = read_json_rows("apps", database_path)
    assert sum(row["connections"] for row in rows) == len(DEVELOPER_CONNECTIONS)
    assert {row["app"]: row["group"] for row in rows}["install.js"] == "npm"
    assert read_hosts(database_path, "--app", "install.js (@acme/images)") == {"images.example"}


def test_app_option_accepts_both_names_and_selects_merged_applications(database_path):
    assert run_netappmine("rename", "client", "Shop", "--db", database_path).stderr == "Renamed client to Shop.\n"
    run_netappmine("merge", "client (/opt/beta)", "--into", "client", "--db", database_path)
    assert read_hosts(database_path, "--app", "shop") == {"staging.example", "beta.example"}
    rows = read_json_rows("apps", database_path, "--app", "client")
    assert {(row["app"], row["original_name"], row["merged_into"]) for row in rows} == {
        ("Shop", "client", None),
        ("client (/opt/beta)", "client (/opt/beta)", "Shop"),
    }
    assert "is not merged" in run_netappmine("split", "Shop", "--db", database_path).stderr
    run_netappmine("split", "client (/opt/beta)", "--db", database_path)
    assert read_hosts(database_path, "--app", "Shop") == {"staging.example"}


def test_forget_erases_merged_applications_and_their_new_names(database_path):
    run_netappmine("rename", "client", "Confidential", "--db", database_path)
    run_netappmine("merge", "client (/opt/beta)", "--into", "Confidential", "--db", database_path)
    result = run_netappmine("forget", "--app", "Confidential", "--yes", "--db", database_path)
    assert "Erased the history of Confidential and client (/opt/beta): 24 connections" in result.stderr
    assert b"Confidential" not in database_path.read_bytes()
