"""Commands, options, output fields, TOML keys and ids, as a user of the command line sees them."""

import csv
import json
import tomllib
from concurrent.futures import ThreadPoolExecutor

import click
import pytest
from click.testing import CliRunner

from capture.live.socket_owners.listeners import Listener
from netappmine.catalog.loading import reload_if_changed
from netappmine.cli.main import netappmine
from netappmine.engine.runs.storage import store_run
from netappmine.model.findings import SEVERITY_NAMES
from netappmine.presentation import rule_file
from netappmine.presentation.findings import TITLES_BY_KIND
from netappmine.presentation.run_profile import format_profile
from netappmine.store.database import Database
from netappmine.store.paths import get_settings_path
from netappmine.store.settings import load_settings, save_settings
from tests.golden.fixtures import extract_database
from tests.support.captures import MAILER
from tests.support.catalog import write_user_file
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.paths import PROJECT_ROOT, SAMPLES_DIRECTORY
from tests.support.runs import build_connection, build_run, build_traffic
from tests.support.scripted_monitor import MonitorFixture
from tests.support.waiting import wait_until

SAMPLE = SAMPLES_DIRECTORY / "office-week.pcapng.gz"
TELEMETRY_ENTRY = '[[group]]\nentry = [{ purpose = "telemetry", hosts = ["example"] }]'
"""Gives `privacy` rows to print, since the golden databases have only invented hosts."""
HISTORY_COMMANDS = (
    "apps",
    "connections",
    "findings",
    "learned",
    "patterns",
    "profile",
    "records",
    "traffic-rules",
)


def walk_commands(command=netappmine, name=""):
    yield name, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for child_name in command.list_commands(context):
            yield from walk_commands(command.get_command(context, child_name), f"{name} {child_name}".strip())


def format_parameter(parameter):
    if isinstance(parameter, click.Argument):
        return "ARGUMENT..." if parameter.nargs == -1 else "ARGUMENT"
    choices = getattr(parameter.type, "choices", ())
    value = "" if parameter.is_flag else "|".join(choices) or "VALUE"
    return f"{'/'.join(parameter.opts + parameter.secondary_opts)} {value}".strip()


def list_key_paths(value, prefix=""):
    """Return the dotted path of every key in nested dictionaries and lists."""
    if isinstance(value, list):
        return {path for element in value for path in list_key_paths(element, prefix)}
    if isinstance(value, dict):
        nested = {path for key, child in value.items() for path in list_key_paths(child, f"{prefix}{key}.")}
        return nested | {prefix + key for key in value}
    return set()


def read_output_lines(*arguments):
    """Run a command in this process, which saves the start-up time of some 50 interpreters."""
    return CliRunner().invoke(netappmine, list(map(str, arguments)), catch_exceptions=False).stdout.splitlines()


def read_output_fields(arguments):
    json_rows = list(map(json.loads, read_output_lines(*arguments, "--json")))
    assert json_rows, f"{arguments} printed no rows"
    csv_header = next(csv.reader(read_output_lines(*arguments, "--csv")))
    return {"json": sorted(list_key_paths(json_rows)), "csv": csv_header}


def test_commands_and_options(assert_golden):
    commands = {name: list(map(format_parameter, command.params)) for name, command in walk_commands()}
    assert_golden("commands", commands)


def read_monitor_fields(database_path):
    with MonitorFixture(database_path) as monitor, ThreadPoolExecutor() as executor:
        monitor.start()
        monitor.helper.send_report(listeners=[Listener("tcp", "0.0.0.0", 8080, MAILER)])
        future = executor.submit(
            lambda: {name: read_output_fields([name, "--db", database_path]) for name in ("status", "listening", "now")}
        )

        def report_traffic_until_done():
            monitor.helper.report_connection(open=True)
            monitor.helper.advance_clock(1, step=1)
            return future.done()

        wait_until(report_traffic_until_done, 100)
        return future.result()


@pytest.mark.linux
def test_output_fields_of_every_command(assert_golden, tmp_path):
    database_path = extract_database("format-2", tmp_path)
    list_path = tmp_path / "ads.txt"
    list_path.write_text("ads.example\n")
    write_user_file("destinations", TELEMETRY_ENTRY)
    reload_if_changed()  # the commands run in this process
    run_netappmine("lists", "add", list_path, "--name", "ads", "--kind", "threat", check=True)
    transactions = PROJECT_ROOT / "docs/commands.csv", "--group-by", "user,host", "--item", "command", "--count", 3
    runs_path = tmp_path / "runs.db"
    with Database(runs_path, create=True) as database:
        store_run(database, build_run(), [build_traffic(build_connection("a.example"))])
    arguments_by_command = {name: [database_path] for name in HISTORY_COMMANDS} | {
        "patterns --classic": [database_path],
        "records --classic": [database_path],
        "replay": [SAMPLES_DIRECTORY / "through-a-proxy.pcapng.gz"],
        "block list": ["--db", database_path],
        "block explain": ["1", "--db", database_path],
        "verdict list": ["--db", database_path],
        "lists list": [],
        "runs": ["--db", runs_path],
        "runs 1": ["--db", runs_path],
        "catalog": ["doubleclick.net", "svchost"],
        "breakdown": [database_path],
        "changes": [SAMPLE],
        "privacy": [database_path],
        "doctor": [],
        "salvage": ["--db", database_path],
        "itemsets": transactions,
        "rules": transactions,
    }
    fields = {name: read_output_fields([*name.split(), *arguments]) for name, arguments in arguments_by_command.items()}
    fields |= read_monitor_fields(tmp_path / "live.db")
    json_commands = {
        name for name, command in walk_commands() if any("--json" in option.opts for option in command.params)
    }
    # `report` refuses --json, and the others need an enforcer. All but `questions` print `block list`'s rows.
    json_commands.remove("events")  # it never exits; the monitor's test_events.py pins its fields
    assert json_commands - fields.keys() == {"report", "block add", "block lock", "block edit", "block questions"}
    assert_golden("output_fields", dict(sorted(fields.items())))


ALL_SETTINGS = """
interfaces = ["wire"]
cgroup = "/test"
probe = false
keep_days = 1
max_megabytes = 2
notifications = false
learning = "3d"
update_lists = true
theme = "dark"
alarm_command = ["notify"]
alarm_timeout_seconds = 5
alarm_journal = true
"""
ALL_RULE_KEYS = """
[[rule]]
app = "mailer"
identity = "/usr/bin/mailer"
list = "ads"
purpose = "ads"

[[rule]]
app = "mailer"
allowed = []
by_host = true
excluded_purposes = ["ads"]

[[rule]]
country = "DE"
except_interface = "wg0"
exception = true
enabled = false

[[rule]]
new_programs = "ask"
"""
ALL_VERDICT_KEYS = """
[[verdict]]
answer = "accepted"
app = "curl"
identity = "/usr/bin/curl"
on_behalf_of = "backup.sh"
behalf_identity = "/opt/jobs/backup.sh"
"""


def test_toml_keys(assert_golden, tmp_path):
    database_path = extract_database("format-2", tmp_path)
    (tmp_path / "verdicts.toml").write_text(ALL_VERDICT_KEYS)
    run_netappmine("verdict", "import", tmp_path / "verdicts.toml", "--db", database_path, check=True)
    documents = {
        "verdicts": run_netappmine("verdict", "export", "-", "--db", database_path, check=True).stdout,
        "rules": run_netappmine("block", "export", "-", "--db", database_path, check=True).stdout
        + rule_file.encode_rules(rule_file.decode_rules(ALL_RULE_KEYS, 0)),
    }
    documents["run profile"] = format_profile([])
    get_settings_path().parent.mkdir(parents=True, exist_ok=True)
    get_settings_path().write_text(ALL_SETTINGS)
    save_settings(load_settings())
    documents["settings"] = get_settings_path().read_text()
    assert_golden("toml_keys", {name: sorted(list_key_paths(tomllib.loads(text))) for name, text in documents.items()})


def test_finding_kinds_and_ids(assert_golden, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    ids = {row["id"]: f"{row['app']}: {row['kind']}" for row in read_json_rows("findings", "--all", SAMPLE)}
    assert_golden("findings", {"kinds": sorted(TITLES_BY_KIND), "severities": SEVERITY_NAMES, "ids": ids})


def test_routine_ids(assert_golden, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    ids = {
        row["id"]: f"{row['dataset']}: {' '.join(sorted(row['hosts']))}" for row in read_json_rows("patterns", SAMPLE)
    }
    assert_golden("routines", dict(sorted(ids.items(), key=lambda pair: pair[::-1])))
