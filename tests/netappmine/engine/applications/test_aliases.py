"""Renames and merges change how applications are listed, and nothing that protects the user."""

import subprocess
import sys

import psutil
import pytest

from capture.process import Process
from netappmine.attribution.identity import identify_application
from netappmine.engine.api import EngineApi
from netappmine.engine.firewall.policy import RulePolicy
from netappmine.engine.patterns.pattern_sources import mine_routines
from netappmine.engine.sources import replay_captures
from netappmine.model.applications import ALL_APPS
from netappmine.model.errors import UserError
from netappmine.model.findings import DecodingFailure, Finding
from netappmine.model.rules import Rule
from netappmine.model.time_periods import ALL_TIME
from netappmine.model.traffic import QueryScope
from netappmine.model.verdicts import ACCEPTED, Verdict
from netappmine.store.database import Database
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import REMOTE_IP, START_SECONDS
from tests.support.developer_traffic import (
    CONNECTIONS_PER_PROGRAM,
    DEVELOPER_CONNECTIONS,
    PROCESSES_BY_HOST,
    store_developer_history,
)
from tests.support.paths import SAMPLES_DIRECTORY

SCOPE = QueryScope()
BETA_CLIENT = "client (/opt/beta)"


@pytest.fixture
def api(tmp_path):
    with store_developer_history(tmp_path / "history.db") as api:
        yield api


def read_nodes(api):
    return {node.label: node for node in api.applications.read_roster_tree(SCOPE)}


def list_blocked_hosts(api):
    """Return the hosts of the processes that the stored rules would cover while they run."""
    policy = RulePolicy(api.firewall.read_rules())
    return [
        host for host, process in PROCESSES_BY_HOST.items() if policy.has_rules_for([identify_application(process)])
    ]


def test_scripts_and_helpers_are_grouped_with_totals(api):
    nodes = read_nodes(api)
    assert {label: node.group for label, node in nodes.items() if node.group} == {
        "git-remote-https": "git",
        "pre-push": "git",
        "install.js (bundler)": "npm",
        "install.js (@acme/images)": "npm",
    }
    assert (nodes["git"].is_stored, nodes["npm"].is_stored) == (False, True)
    for group, program_count in (("git", 2), ("npm", 3)):
        node = nodes[group]
        assert node.entry.connections == program_count * CONNECTIONS_PER_PROGRAM
        assert node.entry.patterns == node.unreviewed_count == program_count
        assert len(api.applications.mine_combined_patterns(SCOPE, group, node.apps).patterns) == program_count
        assert api.applications.read_combined_profile(SCOPE, group, node.apps).domain_count == program_count


def test_program_with_the_name_of_an_ancestor_does_not_become_its_group(tmp_path):
    namesake = PlannedConnection(Process(99, "/tmp/git"), START_SECONDS, REMOTE_IP)
    with store_developer_history(tmp_path / "history.db", [namesake]) as api:
        assert read_nodes(api)["git"].apps == ("git",)


def test_rename_shows_in_connections_routines_and_views_and_can_be_reset(api):
    def read_names():
        routines = api.patterns.mine_patterns(SCOPE, ALL_APPS).patterns
        with api.database.open_transaction() as db_connection:
            view_rows = db_connection.exec_driver_sql("SELECT host, app, on_behalf_of FROM connections").all()
        names = {(row.host, row.app, row.on_behalf_of) for row in api.queries.iter_connections()}
        assert names == set(view_rows)
        assert names == {(part.hosts[0], part.app, part.on_behalf_of) for item in routines for part in item.parts}
        return names, {routine.compute_id(ALL_APPS) for routine in routines}

    api.patterns.save_pattern_cache()
    old_names, old_ids = read_names()
    api.applications.rename_app("curl", "Downloader")
    api.applications.rename_app("pre-push", "CI hook")
    new_names, new_ids = read_names()
    assert new_names - old_names == {("ci.example", "Downloader", "CI hook"), ("weather.example", "Downloader", None)}
    assert new_ids == old_ids
    mined_routines = mine_routines(api.database, ALL_TIME, min_support=None)
    for app in ("Downloader", "npm"):
        assert {tuple(routine.items) for routine in api.patterns.mine_patterns(SCOPE, app).patterns} == {
            tuple(routine.items) for routine in mined_routines[app].patterns
        }
    assert read_nodes(api)["CI hook"].group == "git"
    assert [api.applications.rename_app(name, None) for name in ("Downloader", "CI hook")] == ["curl", "pre-push"]
    assert read_names() == (old_names, old_ids)


def test_rules_and_verdicts_stay_in_force_after_a_rename(api):
    (lock,) = api.firewall.add_rules([Rule(BETA_CLIENT, allowed=("beta.example",))])
    api.verdicts.add_verdicts([Verdict(ACCEPTED, BETA_CLIENT, app_key=None)])
    api.applications.rename_app(BETA_CLIENT, "Beta")
    assert list_blocked_hosts(api) == ["beta.example"]
    assert api.firewall.read_rules() == [lock._replace(app="Beta")]
    assert [label for label, node in read_nodes(api).items() if not node.unreviewed_count] == ["Beta"]
    assert api.firewall.add_rules([lock._replace(id=0)]) == []  # as in a file that was exported before the rename


def test_rule_without_a_key_keeps_its_preview_after_a_rename(create_history, tmp_path):
    path = tmp_path / "history.db"
    with EngineApi(Database(path, create=True)) as empty_api:
        (rule,) = empty_api.firewall.add_rules([Rule("git-remote-https")])
    api = create_history(DEVELOPER_CONNECTIONS, path)
    api.applications.rename_app("git-remote-https", "Git transport")
    assert list_blocked_hosts(api) == ["git.example"]
    assert api.firewall.preview_rule(rule).destinations == ("git.example",)


def test_merge_combines_rows_but_not_rules_or_verdicts(api):
    api.firewall.add_rules([Rule("client")])
    api.verdicts.add_verdicts([Verdict(ACCEPTED, "client", "/opt/stable/client")])
    nodes_before = read_nodes(api)
    api.applications.merge_apps({BETA_CLIENT: "client"})
    nodes = read_nodes(api)
    assert nodes_before.keys() - nodes.keys() == {BETA_CLIENT}
    assert (nodes["client"].entry.connections, nodes["client"].unreviewed_count) == (2 * CONNECTIONS_PER_PROGRAM, 1)
    assert list_blocked_hosts(api) == ["staging.example"]
    assert api.firewall.preview_rule(Rule("client")).uncovered_merged_apps == (BETA_CLIENT,)
    assert api.applications.split_apps([BETA_CLIENT]) == {BETA_CLIENT: "client"}
    assert read_nodes(api) == nodes_before


def test_merges_are_transitive_and_cannot_form_a_cycle(api):
    api.applications.merge_apps({BETA_CLIENT: "client", "client": "install.js", "npm": "install.js"})
    assert read_nodes(api)["install.js (bundler)"].merged_apps == ("client", BETA_CLIENT, "npm")
    with pytest.raises(UserError, match=r"because .* is merged into"):
        api.applications.merge_apps({"curl": "client", "install.js": BETA_CLIENT})
    assert "curl" in read_nodes(api)


def test_renames_and_merges_do_not_change_what_is_detected(tmp_path):
    def detect_findings(name, should_disguise):
        with replay_captures([SAMPLES_DIRECTORY / "office-week.pcapng.gz"], tmp_path / name).api as api:
            apps = [app for app in api.queries.read_app_names() if app not in ("(unknown)", "firefox")]
            if should_disguise:
                api.applications.merge_apps(dict.fromkeys(apps, "firefox"))
                for app in apps:
                    api.applications.rename_app(app, f"My {app}")
            return [finding for finding, _ in api.findings.get_review(SCOPE).findings]

    expected = detect_findings("plain.db", should_disguise=False)
    findings = detect_findings("disguised.db", should_disguise=True)
    assert any(finding.is_alarm for finding in expected)
    assert [(item.id, item.app, item.severity, item.evidence) for item in findings] == [
        (item.id, f"My {item.app}", item.severity, item.evidence) for item in expected
    ]


def test_new_program_cannot_take_a_name_that_the_user_has_given(api, create_history):
    api.applications.rename_app("client", "notes")
    later_api = create_history(
        [PlannedConnection(Process(99, "/tmp/notes"), START_SECONDS, REMOTE_IP)], api.database.path
    )
    assert {"notes", "notes (/tmp)"} <= set(later_api.queries.read_app_names())


@pytest.mark.parametrize(
    ("new_name", "message"),
    [
        ("CURL", "belongs to another application"),
        ("npm", "belongs to another application"),
        ("install.js (bundler)", "belongs to another application"),
        ("absent", "a rule or a verdict uses"),
        (" ", "1 to 100 characters"),
        ("x" * 101, "1 to 100 characters"),
        ("a\nb", "control character"),
        ("*", "reserved"),
        ("(unknown)", "reserved"),
        ("/usr/bin/tool", "reserved"),
    ],
)
def test_invalid_or_ambiguous_name_is_rejected(api, new_name, message):
    api.applications.rename_app("npm", "Packages")
    api.firewall.add_rules([Rule("absent")])
    with pytest.raises(UserError, match=message):
        api.applications.rename_app("client", new_name)


def test_finding_of_a_renamed_interpreter_does_not_select_its_other_processes(create_history):
    command = [sys.executable, "-c", "import sys; print(flush=True); sys.stdin.read()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as bystander:
        bystander.stdout.readline()
        interpreter = Process(1 << 30, psutil.Process(bystander.pid).exe())
        app = identify_application(interpreter)
        api = create_history([PlannedConnection(interpreter, START_SECONDS, REMOTE_IP)])
        name = api.applications.rename_app(app.name, "Notebook")
        finding = Finding("id", name, app.key, time=0, first_seen=0, last_seen=0, indicators=[DecodingFailure("")])
        assert api.findings.find_running_processes(finding) == []
