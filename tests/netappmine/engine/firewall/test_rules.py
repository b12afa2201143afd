"""Drafting, previewing and storing rules, through the `block` commands."""

import json

import pytest

from capture.process import Process
from sample_pcaps.synthesis import PlannedConnection, derive_address
from tests.support.captures import MAILER, START_SECONDS, store_planned_connections
from tests.support.commands import read_json_rows, run_netappmine


def plan_connection(process, offset_seconds, host):
    return PlannedConnection(process, START_SECONDS + offset_seconds, derive_address(host), host)


@pytest.fixture
def run_block(tmp_path):
    """A function that runs `netappmine block` on a history of a mailer, a DHCP client and a suspect program."""
    hosts = ["api.other.example", *["imap.post.example"] * 30, "api.late.example"]
    planned = [
        *(plan_connection(MAILER, 3600 * hour, host) for hour, host in enumerate(hosts)),
        PlannedConnection(Process(3, "/usr/sbin/dhclient"), START_SECONDS, "192.168.7.1", port=67, is_udp=True),
        plan_connection(Process(4, "/tmp/.x/spy"), 0, "c.example"),
    ]
    path = tmp_path / "history.db"
    store_planned_connections(planned, path).database.close()
    return lambda *arguments: run_netappmine("block", *arguments, "--db", path, input="", text=True)


@pytest.mark.linux
def test_dry_run_prints_preview_and_stores_nothing(run_block):
    result = run_block("add", "--app", "MAILER", "--to", "post.example", "--dry-run")
    assert "would have stopped 30 connections of mailer, with imap.post.example." in result.stderr
    assert run_block("list", "--json").stdout == ""


@pytest.mark.linux
def test_rule_added_twice_without_monitor_is_stored_once_and_not_in_force(run_block):
    for _ in range(2):
        assert "not in force" in run_block("add", "--app", "mailer", "--to", "post.example").stdout
    assert len(run_block("list", "--json").stdout.splitlines()) == 1


def test_lock_allows_used_destinations_except_those_of_pending_findings(run_block):
    assert "mailer may use: post.example, other.example." in run_block("lock", "--app", "mailer").stderr
    assert "spy may use: nothing." in run_block("lock", "--app", "spy").stderr


@pytest.mark.linux
@pytest.mark.parametrize("options", [("--port", "53"), ("--app", "dhclient"), ("--out",), ("--to", "192.168.7.0/24")])
def test_rule_that_blocks_dns_or_dhcp_requires_confirmation(run_block, options):
    assert "for the whole computer. To do that, add --yes" in run_block("add", *options).stderr
    assert run_block("add", *options, "--yes").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("add",), "say what to block"),
        (("add", "--app", "nope"), "there is no application"),
        (("add", "--list", "nope"), "there is no list"),
        (("remove", "7"), "there is no rule 7"),
        (("allow", "--app", "mailer"), "give --to"),
        (("add", "--app", "/usr"), "is a directory"),
        (("add", "--country", "UK"), "such as GB"),
        (("add", "--except-interface", "a b"), "is not an interface name"),
        (("edit", "7", "--port", "1"), "there is no rule 7"),
        (("explain", "7777"), "there is no connection 7777"),
        (("explain", "--app", "mailer"), "or --app and --to"),
        (("new-programs", "deny"), "add --yes"),
        (("questions",), "no monitor is running"),
    ],
)
def test_invalid_arguments_fail_with_the_cause(run_block, arguments, message):
    result = run_block(*arguments)
    assert result.returncode != 0
    assert message in result.stderr


@pytest.mark.linux
def test_exported_rules_are_imported_once_and_unchanged(run_block, tmp_path):
    run_block("add", "--app", "mailer", "--port", "25", "--for", "2h")
    run_block("lock", "--app", "spy")
    exported_toml = run_block("export").stdout
    path = tmp_path / "rules.toml"
    path.write_text(exported_toml, newline="\r\n")
    other_database = ["--db", tmp_path / "other.db"]
    assert "Added 2 of 2" in run_netappmine("block", "import", path, *other_database).stderr
    assert "Added 0 of 2" in run_netappmine("block", "import", path, *other_database).stderr
    assert run_netappmine("block", "export", *other_database).stdout == exported_toml
    assert [row["allowed"] for row in read_json_rows("block", "list", *other_database)] == [None, []]


@pytest.mark.linux
def test_imported_rule_without_conditions_is_rejected(tmp_path):
    path = tmp_path / "rules.toml"
    path.write_text("[[rule]]\nuntil = 2030-01-01T00:00:00Z")
    assert "rule 1: a rule must set" in run_netappmine("block", "import", path, "--db", tmp_path / "a.db").stderr


@pytest.mark.linux
def test_imported_rule_for_unknown_application_is_reported_as_waiting(run_block, tmp_path):
    path = tmp_path / "rules.toml"
    path.write_text('[[rule]]\napp = "nope"\n[[rule]]\napp = "mailer"\n')
    output = run_block("import", path).stderr
    assert "Rule 1 is waiting: the history has no application nope." in output
    assert "Rule 2" not in output
    assert f'identity = "{MAILER.path}"' in run_block("export").stdout


def test_lock_and_preview_include_descendants(tmp_path):
    installer = Process(5, "/usr/bin/installer")
    child = Process(6, "/usr/bin/fetcher", parent_pid=5, parent_path=installer.path)
    planned = [
        plan_connection(installer, 0, "registry.example"),
        plan_connection(child, 1, "binaries.example"),
        plan_connection(Process(7, child.path), 2, "other.example"),
    ]
    path = tmp_path / "history.db"
    store_planned_connections(planned, path).database.close()
    output = run_netappmine("block", "lock", "--app", "installer", "--dry-run", "--db", path).stderr
    assert "binaries.example" in output
    assert "other.example" not in output
    assert "It also covers the programs that the application starts, so far fetcher." in output


def test_alarm_on_a_directory_omits_destinations_only_from_the_lock_of_an_ancestor(tmp_path):
    launcher = Process(5, "/usr/bin/launcher")
    tool = Process(6, "/tmp/tool", parent_pid=5, parent_path=launcher.path)
    path = tmp_path / "history.db"
    planned = [plan_connection(launcher, 0, "registry.example"), plan_connection(tool, 1, "c.example")]
    store_planned_connections(planned, path).database.close()
    assert [(row["app"], row["severity"]) for row in read_json_rows("findings", path)] == [("tool", "medium")]
    for app, expected in (("tool", "c.example"), ("launcher", "registry.example")):
        output = run_netappmine("block", "lock", "--app", app, "--dry-run", "--db", path).stderr
        assert f"{app} may use: {expected}." in output


def list_summaries(run_block):
    return [json.loads(line)["summary"] for line in run_block("list", "--json").stdout.splitlines()]


@pytest.mark.linux
def test_path_names_the_stored_application_or_else_itself(run_block, tmp_path):
    (tmp_path / "tool").write_bytes(b"\x7fELF")
    (tmp_path / "link").symlink_to("tool")
    assert "32 connections of mailer" in run_block("add", "--app", MAILER.path).stderr
    run_block("add", "--app", tmp_path / "link")
    assert "There is no file /opt/later" in run_block("add", "--app", "/opt/later").stderr
    assert list_summaries(run_block) == [
        f"Block all traffic of {app}" for app in ("mailer", tmp_path / "tool", "/opt/later")
    ]


@pytest.mark.linux
def test_explanation_lists_the_exception_before_the_rule_that_it_overrides(run_block):
    run_block("add", "--to", "post.example")
    run_block("allow", "--app", "mailer", "--to", "imap.post.example")
    assert run_block("explain", "--app", "mailer", "--to", "imap.post.example").stdout.splitlines()[1:] == [
        "Now: allowed by rule 2: Always allow traffic of mailer with imap.post.example.",
        "It overrides rule 1: Block traffic of every application with post.example.",
    ]
    assert "blocked by rule 1" in run_block("explain", "--app", "spy", "--to", "imap.post.example").stdout
    run_block("disable", 2)
    assert "Then: not blocked.\nNow: blocked by rule 1" in run_block("explain", 20).stdout


@pytest.mark.linux
def test_locked_application_gets_an_exception_only_if_another_rule_blocks_the_destination(run_block):
    run_block("lock", "--app", "mailer")
    run_block("add", "--to", "ads.example")
    run_block("add", "--app", "mailer", "--except-interface", "wg0")
    assert "exception" not in run_block("allow", "--app", "mailer", "--to", "new.example").stderr
    assert "Rule 4 is the exception" in run_block("allow", "--app", "mailer", "--to", "a.ads.example").stderr


@pytest.mark.linux
def test_edit_keeps_the_id_and_rejects_a_rule_without_conditions(run_block):
    run_block("add", "--to", "post.example", "--port", 25)
    run_block("edit", 1, "--clear", "to", "--country", "de", "--app", "mailer")
    assert list_summaries(run_block) == ["Block traffic of mailer with networks in DE on port 25"]
    assert "at least one of" in run_block("edit", 1, "--app", "*", "--clear", "country", "--clear", "port").stderr
    run_block("lock", "--app", "mailer")
    run_block("edit", 2, "--disallow", "other.example")
    assert list_summaries(run_block)[1] == "Lock mailer to post.example"


@pytest.mark.linux
def test_adding_a_disabled_rule_again_replaces_it(run_block):
    run_block("add", "--port", 25)
    run_block("disable", 1)
    assert json.loads(run_block("list", "--json").stdout)["state"] == "disabled"
    run_block("add", "--port", 25)
    assert json.loads(run_block("list", "--json").stdout)["enabled"]


@pytest.mark.linux
def test_export_and_import_keep_every_kind_of_rule(run_block, tmp_path):
    run_block("add", "--app", "/opt/later", "--country", "US", "--except-interface", "tun*")
    run_block("allow", "--app", "*", "--to", "local network")
    run_block("new-programs", "deny", "--yes")
    run_block("allow", "--app", "/opt/new")
    run_block("disable", 1)
    exported_toml = run_block("export").stdout
    (tmp_path / "rules.toml").write_text(exported_toml)
    other_database = ["--db", tmp_path / "other.db"]
    assert "Added 4 of 4" in run_netappmine("block", "import", tmp_path / "rules.toml", "--yes", *other_database).stderr
    assert run_netappmine("block", "export", *other_database).stdout == exported_toml
