"""Purposes in the `patterns`, `verdict` and `report` commands."""

import pytest

from tests.support.captures import store_planned_connections
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.purpose_traffic import PURPOSE_CONNECTIONS, TELEMETRY_HOST, UNKNOWN_HOST


@pytest.fixture
def database_path(tmp_path):
    path = tmp_path / "purposes.db"
    store_planned_connections(PURPOSE_CONNECTIONS, path).database.close()
    return path


def read_routines(database_path, app):
    return read_json_rows("patterns", database_path, "--app", app)


def read_accepted_routines(database_path):
    return {(row["items"][0]["app"], row["purpose"]) for row in read_routines(database_path, "*") if row["verdict"]}


def run_verdict_command(database_path, *arguments):
    return run_netappmine("verdict", *arguments, "--db", database_path, check=True)


def test_unexplained_routine_is_first_until_it_is_accepted(database_path):
    rows = read_routines(database_path, "svchost")
    assert [(row["purpose"], row["company"]) for row in rows] == [
        (None, None),
        ("telemetry", "Microsoft"),
        ("updates", "Microsoft"),
    ]
    assert "\n  updates, telemetry; 1 routine unexplained\n" in run_netappmine("patterns", database_path).stdout
    run_verdict_command(database_path, "accept", rows[0]["id"])
    assert read_routines(database_path, "svchost")[-1]["hosts"] == [UNKNOWN_HOST]
    assert "\n  updates, telemetry; 1 routine accepted\n" in run_netappmine("patterns", database_path).stdout


def test_purpose_is_accepted_for_one_application_or_all_and_can_be_undone(database_path):
    result = run_verdict_command(database_path, "accept", "--purpose", "telemetry", "--app", "svchost")
    assert result.stderr == "Accepted svchost: all telemetry routines.\n"
    assert read_accepted_routines(database_path) == {("svchost", "telemetry")}
    run_verdict_command(database_path, "accept", "--purpose", "telemetry")
    assert read_accepted_routines(database_path) == {("svchost", "telemetry"), ("mailer", "telemetry")}
    run_verdict_command(database_path, "undo")
    assert read_accepted_routines(database_path) == {("svchost", "telemetry")}


def test_purpose_verdicts_survive_export_and_import(database_path, tmp_path):
    run_verdict_command(database_path, "accept", "--purpose", "updates", "--app", "svchost")
    run_verdict_command(database_path, "flag", "--purpose", "ads")
    verdict_path = tmp_path / "verdicts.toml"
    copy_path = tmp_path / "copy.db"
    run_verdict_command(database_path, "export", verdict_path)
    run_verdict_command(copy_path, "import", verdict_path)
    original, copy = (read_json_rows("verdict", "list", "--db", path) for path in (database_path, copy_path))
    assert [(row["app"], row["purpose"]) for row in copy] == [("svchost", "updates"), ("*", "ads")]
    assert [row | {"time": 0} for row in copy] == [row | {"time": 0} for row in original]


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ([], "either IDs or --purpose"),
        (["p1234567", "--purpose", "ads"], "either IDs or --purpose"),
        (["p1234567", "--app", "svchost"], "--app needs --purpose"),
        (["--purpose", "ads", "--for", "domain"], "--for applies only to IDs"),
        (["--purpose", "spying"], "'telemetry'"),
        (["--purpose", "ads", "--app", "nobody"], "no application 'nobody'"),
    ],
)
def test_invalid_purpose_arguments_are_rejected(database_path, arguments, expected_error):
    result = run_netappmine("verdict", "accept", *arguments, "--db", database_path)
    assert result.returncode != 0
    assert expected_error in result.stderr


@pytest.mark.parametrize(
    ("keys", "expected_error"),
    [
        ('purpose = "spying"', "no purpose 'spying'"),
        ('purpose = "ads"\nkinds = ["upload"]', "takes no kinds or destinations"),
        (f'purpose = "ads"\ndestinations = ["{TELEMETRY_HOST}"]', "takes no kinds or destinations"),
    ],
)
def test_invalid_purpose_in_a_verdict_file_is_rejected(tmp_path, keys, expected_error):
    verdict_path = tmp_path / "verdicts.toml"
    verdict_path.write_text(f'[[verdict]]\nanswer = "accepted"\napp = "*"\n{keys}\n')
    assert expected_error in run_netappmine("verdict", "import", verdict_path, "--db", tmp_path / "new.db").stderr


def test_report_shows_purposes_and_the_privacy_ranking(database_path):
    page = run_netappmine("report", database_path, check=True).stdout
    sections = {section.partition("</h2>")[0]: section for section in page.split("<h2>")}
    assert sections["Telemetry and ads"].index("svchost") < sections["Telemetry and ads"].index("mailer")
    assert "<td>updates, telemetry</td>" in sections["Who they are, and whom they talk to"]
    assert "<p>updates, telemetry; 1 routine unexplained</p>" in sections["Routines"]
    assert "<li>Telemetry: about every 5 minutes, svchost contacts" in sections["Routines"]


def test_profile_gives_a_domain_only_what_all_its_hosts_share(database_path):
    (profile,) = read_json_rows("profile", database_path, "--app", "svchost")
    domain = profile["domains"][0]
    assert (domain["name"], domain["purpose"], domain["company"]) == ("microsoft.com", None, "Microsoft")
    assert [host["purpose"] for host in domain["hosts"]] == ["telemetry", "updates"]
