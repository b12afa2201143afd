"""What `run` refuses before it starts a helper, the `runs` command, and `--descendants`."""

import os

import pytest

from capture.process import Ancestor, Process
from netappmine.engine.runs.storage import store_run
from netappmine.store.database import Database
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.runs import DOWNLOADER, INSTALLER, build_connection, build_run, build_traffic

BUILDER = Process(pid=702, path="/opt/builder/builder")
MAKE = Ancestor(699, "/usr/bin/make")


@pytest.fixture
def database_path(tmp_path):
    """`make` has no connection. It starts `installer`, which starts curl and `builder`. `builder` also runs alone."""
    installer = Ancestor(INSTALLER.pid, INSTALLER.path)
    processes_by_host = {
        "own.example": INSTALLER.replace_ancestors((MAKE,)),
        "tool.example": DOWNLOADER.replace_ancestors((installer, MAKE)),
        "child.example": BUILDER.replace_ancestors((installer, MAKE)),
        "unrelated.example": BUILDER,
    }
    traffic = [build_traffic(build_connection(host, process)) for host, process in processes_by_host.items()]
    with Database(tmp_path / "runs.db", create=True) as database:
        store_run(database, build_run("make", "it's"), traffic)
    return tmp_path / "runs.db"


@pytest.mark.linux
@pytest.mark.parametrize(
    ("options", "expected_status", "expected_error"),
    [
        (["--profile", "notes.txt"], 125, "notes.txt, line 2: 'a b' is not a host"),
        (["--profile", "missing.toml"], 125, "cannot read the profile missing.toml"),
        (["--save-profile", "notes.txt"], 125, "notes.txt exists and is not an earlier output"),
        (["--report", "missing/report.jsonl"], 125, "missing is not a writable directory"),
        (["--report", "out", "--save-profile", "out"], 125, "both name out"),
        (["--db", "notes.txt"], 125, "notes.txt"),
        (["--allow", "https://a.example"], 2, "is a URL"),
        (["--audit"], 2, "--audit needs --profile or --allow"),
    ],
)
def test_invalid_input_is_refused_before_the_command_starts(tmp_path, options, expected_status, expected_error):
    (tmp_path / "notes.txt").write_text('allow = [\n"a b"]')
    # With an empty PATH there is no sudo, so no helper could start even if the input were accepted.
    arguments = ("run", "--via", "sudo", *options, "--", "/usr/bin/touch", "started")
    result = run_netappmine(*arguments, cwd=tmp_path, env=os.environ | {"PATH": ""})
    assert (result.returncode, (tmp_path / "started").exists()) == (expected_status, False)
    assert expected_error in result.stderr


def test_runs_are_listed_and_shown(database_path):
    (run,) = read_json_rows("runs", "--db", database_path)
    assert (run["command"], run["mode"], run["destinations"]) == (["make", "it's"], "report", 4)
    assert "make 'it'\"'\"'s'" in run_netappmine("runs", "--db", database_path).stdout
    rows = read_json_rows("runs", run["id"], "--db", database_path)
    assert [(row["name"], row["app"], row["chain"]) for row in rows] == [
        ("own.example", "installer", ["make"]),
        ("tool.example", "curl", ["installer", "make"]),
        ("child.example", "builder", ["installer", "make"]),
        ("unrelated.example", "builder", []),
    ]


@pytest.mark.parametrize("app", ["installer", "make"])
def test_descendants_are_included_only_where_the_application_started_them(database_path, app):
    expected = ["child.example", "own.example", "tool.example"]
    connections = read_json_rows("connections", database_path, "--app", app, "--descendants")
    (profile,) = read_json_rows("profile", database_path, "--app", app, "--descendants")
    assert sorted(connection["host"] for connection in connections) == expected
    assert sorted(domain["name"] for domain in profile["domains"]) == expected


def test_descendants_are_left_out_by_default(database_path):
    connections = read_json_rows("connections", database_path, "--app", "installer")
    assert sorted(connection["host"] for connection in connections) == ["own.example", "tool.example"]
    assert "--descendants needs --app" in run_netappmine("profile", database_path, "--descendants").stderr
