"""Rules on a purpose, and locks that exclude purposes or list hosts, through the `block` commands."""

import json

import pytest

from capture.process import Process
from netappmine.catalog.loading import get_user_directory
from netappmine.model.purposes import PURPOSES
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import START_SECONDS, store_planned_connections
from tests.support.commands import run_netappmine
from tests.support.user_catalog import write_user_purposes

pytestmark = pytest.mark.linux

NOTES = Process(5, "/usr/bin/notes")
PLAYER = Process(6, "/usr/bin/player")
SHARED_IP = "45.9.1.1"
CRASH_ENTRY = """
[[group]]
[[group.entry]]
hosts = ["crash.vendor.example"]
purpose = "telemetry"
if_blocked = "Beta builds stop arriving"
"""


@pytest.fixture
def run_block(tmp_path):
    """A function that runs `netappmine block` on a history whose hosts all share one address."""
    write_user_purposes(
        {
            "sync.notes.example": "sync",
            "telemetry.notes.example": "telemetry",
            "banners.example": "ads",
            "fonts.banners.example": "content",
        }
    )
    (get_user_directory() / "destinations" / "crash.toml").write_text(CRASH_ENTRY)
    hosts_by_process = [
        (NOTES, ["sync.notes.example", "sync.notes.example", "telemetry.notes.example", "crash.vendor.example"]),
        (PLAYER, ["telemetry.notes.example", "banners.example", "fonts.banners.example"]),
    ]
    planned = [
        PlannedConnection(process, START_SECONDS + index, SHARED_IP, host)
        for process, hosts in hosts_by_process
        for index, host in enumerate(hosts)
    ]
    path = tmp_path / "history.db"
    store_planned_connections(planned, path).database.close()
    return lambda *arguments: run_netappmine("block", *arguments, "--db", path, input="", text=True)


def test_preview_lists_specific_consequences_before_the_default(run_block):
    assert run_block("add", "--app", "notes", "--purpose", "telemetry", "--dry-run").stderr.splitlines() == [
        "In the last week it would have stopped 2 connections of notes, "
        "with telemetry.notes.example and crash.vendor.example.",
        "What will break:",
        "  Beta builds stop arriving (crash.vendor.example).",
        f"  {PURPOSES['telemetry'].if_blocked} (telemetry.notes.example).",
    ]


def test_purpose_without_traffic_has_its_default_consequence(run_block):
    assert f"  {PURPOSES['updates'].if_blocked}.\n" in run_block("add", "--purpose", "updates", "--dry-run").stderr


def test_each_purpose_option_adds_one_rule(run_block):
    result = run_block("add", "--purpose", "telemetry", "--purpose", "Ads", "--purpose", "ads", "--json")
    assert [json.loads(line)["purpose"] for line in result.stdout.splitlines()] == ["telemetry", "ads"]
    assert "3 connections of notes and player" in result.stderr


def test_dns_purpose_requires_confirmation(run_block):
    assert "cut off DNS for the whole computer" in run_block("add", "--purpose", "dns").stderr


@pytest.mark.parametrize(
    ("options", "expected_entries", "expected_preview"),
    [
        (("notes",), "notes.example, vendor.example", "nothing"),
        (("notes", "--by-host"), "sync.notes.example, telemetry.notes.example, crash.vendor.example", "nothing"),
        (("notes", "--exclude-purpose", "telemetry"), "notes.example", "2 connections"),
        (("player", "--exclude-purpose", "ads"), "notes.example, fonts.banners.example", "1 connection"),
    ],
)
def test_lock_options_determine_its_entries(run_block, options, expected_entries, expected_preview):
    output = run_block("lock", "--dry-run", "--app", *options).stderr
    assert f"may use: {expected_entries}.\n" in output
    assert f"would have stopped {expected_preview}" in output


@pytest.mark.parametrize(("options", "expected"), [((), "cdn.example"), (("--by-host",), "*.cdn.example")])
def test_wildcard_entry_is_kept_only_in_a_lock_by_host(run_block, options, expected):
    run_block("lock", "--app", "notes", *options)
    run_block("allow", "--app", "notes", "--to", "*.cdn.example")
    assert json.loads(run_block("list", "--json").stdout)["allowed"][-1] == expected


def test_export_and_import_keep_purposes_and_lock_options(run_block, tmp_path):
    run_block("add", "--purpose", "ads")
    run_block("lock", "--app", "notes", "--by-host", "--exclude-purpose", "telemetry")
    run_block("export", tmp_path / "rules.toml")
    run_block("remove", 1, 2)
    run_block("import", tmp_path / "rules.toml")
    assert [json.loads(line)["summary"] for line in run_block("list", "--json").stdout.splitlines()] == [
        "Block traffic of every application for ads",
        "Lock notes by host to sync.notes.example, without telemetry",
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('purpose = "spying"', "spying"),
        ('app = "notes"\nby_host = true', "only a lock"),
        ('app = "notes"\nallowed = []\npurpose = "ads"', "must not set to, list, purpose"),
    ],
)
def test_invalid_rule_file_is_rejected(run_block, tmp_path, keys, message):
    path = tmp_path / "rules.toml"
    path.write_text(f"[[rule]]\n{keys}")
    result = run_block("import", path)
    assert result.returncode != 0
    assert message in result.stderr
