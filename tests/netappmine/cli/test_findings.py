"""The `findings`, `verdict`, `report` and `end` commands."""

import codecs
import html.parser
import os
import pickle
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from capture.process import Process
from netappmine.concepts.time_units import DAY, SECOND
from netappmine.engine.findings.detection_runner import DetectionRunner
from netappmine.store.database import Database
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import REMOTE_IP, START_SECONDS, synthesize_capture
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.paths import SAMPLES_DIRECTORY

SAMPLE_PATH = SAMPLES_DIRECTORY / "office-week.pcapng.gz"


@pytest.fixture(scope="module")
def replayed_sample_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("replayed") / "week.db"
    run_netappmine("replay", SAMPLE_PATH, "--db", path, check=True)
    return path


@pytest.fixture
def database_path(replayed_sample_path, tmp_path):
    """A private copy of the replayed sample."""
    return replayed_sample_path.copy_into(tmp_path)


def read_alarms_by_app(*arguments):
    return {row["app"]: row for row in read_json_rows("findings", *arguments) if row["severity"] != "low"}


def run_verdict_command(database_path, *arguments):
    result = run_netappmine("verdict", *arguments, "--db", database_path)
    assert result.returncode == 0, result.stderr
    return result


def write_capture(directory, connections):
    path = directory / "capture.pcapng"
    path.write_bytes(synthesize_capture(connections))
    return path


def test_findings_on_sample_lists_its_two_changes():
    kinds_by_app = {app: row["kinds"] for app, row in read_alarms_by_app(SAMPLE_PATH, "--learn", "4d").items()}
    assert kinds_by_app == {"refresh.py": ["rhythm", "application"], "jotter": ["upload"]}


def test_findings_exit_code_is_3_only_with_pending_findings():
    assert run_netappmine("findings", SAMPLE_PATH, "--exit-code").returncode == 3
    result = run_netappmine("findings", SAMPLE_PATH, "--exit-code", "--learn", "2w", "--app", "jotter")
    assert result.returncode == 0
    assert "Learning what is normal: 31%" in result.stderr


def test_verdict_accept_flag_and_undo_change_finding_status(database_path):
    findings = read_alarms_by_app(database_path)
    run_verdict_command(database_path, "accept", findings["jotter"]["id"], "--note", "my photos")
    run_verdict_command(database_path, "flag", findings["refresh.py"]["id"], "--for", "application")
    assert {app: row["status"] for app, row in read_alarms_by_app(database_path).items()} == {"refresh.py": "flagged"}
    assert read_alarms_by_app(database_path, "--all")["jotter"]["note"] == "my photos"
    run_verdict_command(database_path, "undo", 1)
    assert read_alarms_by_app(database_path)["jotter"]["status"] == "open"
    assert "no finding or pattern 'nope'" in run_netappmine("verdict", "accept", "nope", "--db", database_path).stderr


def test_verdicts_round_trip_through_toml_and_survive_forget(database_path, tmp_path):
    finding_id = read_alarms_by_app(database_path)["jotter"]["id"]
    run_verdict_command(database_path, "accept", finding_id, "--note", 'a "quoted"\nnote')
    run_verdict_command(database_path, "accept", read_json_rows("patterns", database_path, "--app", "restic")[0]["id"])
    exported_text = run_verdict_command(database_path, "export").stdout
    assert 'destinations = [\n    "vault.coldstore.example",' in exported_text

    toml_path = tmp_path / "verdicts.toml"
    toml_path.write_bytes(codecs.BOM_UTF8 + exported_text.replace("\n", "\r\n").encode())
    other_database_path = tmp_path / "other.db"
    assert "Added 2 of 2" in run_verdict_command(other_database_path, "import", toml_path).stderr
    assert "Added 0 of 2" in run_verdict_command(other_database_path, "import", toml_path).stderr
    assert run_verdict_command(other_database_path, "export").stdout == exported_text

    run_netappmine("forget", "--yes", "--since", "2000-01-01", "--db", database_path)
    run_netappmine("replay", SAMPLE_PATH, "--db", database_path)
    assert list(read_alarms_by_app(database_path)) == ["refresh.py"]


@pytest.mark.parametrize(
    ("toml_text", "expected_message"),
    [
        ("[[verdict]]\napp = 'x'", "needs an app, and an answer"),
        ("[[verdict]]\nkinds = 3", "Expected `array`, got `int` - at `$.kinds`"),
        ("x = [", "Invalid"),
        ("[other]", "only [[verdict]]"),
    ],
)
def test_verdict_import_of_invalid_file_names_cause_and_creates_no_database(tmp_path, toml_text, expected_message):
    toml_path = tmp_path / "invalid.toml"
    toml_path.write_text(toml_text)
    result = run_netappmine("verdict", "import", toml_path, "--db", tmp_path / "new.db")
    assert result.returncode == 1
    assert expected_message in result.stderr
    assert not (tmp_path / "new.db").exists()


@pytest.mark.parametrize("start", [START_SECONDS - 10**6, START_SECONDS + 10**7])
def test_findings_with_baseline_reports_only_new_destination(database_path, tmp_path, start):
    process = Process(1, "/usr/bin/thunderbird")
    connections = [
        PlannedConnection(process, start, REMOTE_IP, "imap.letterbox.example", 993),
        PlannedConnection(process, start + 5, "198.51.100.7", "new.example", 993),
    ]
    (finding,) = read_json_rows("findings", write_capture(tmp_path, connections), "--baseline", database_path)
    assert finding["destinations"] == ["new.example"]
    assert finding["first"] == start + 5


def test_findings_does_not_unpickle_stored_baseline(database_path, tmp_path):
    marker_path = tmp_path / "unpickled"

    class DirectoryCreator:
        def __reduce__(self):
            return os.mkdir, (str(marker_path),)

    with Database(database_path) as database:
        DetectionRunner(database, 3 * DAY).save_state()
    with closing(sqlite3.connect(database_path)) as db_connection, db_connection:
        db_connection.execute("UPDATE documents SET content = ?", (pickle.dumps(DirectoryCreator()),))
    assert set(read_alarms_by_app(database_path)) == {"jotter", "refresh.py"}
    assert not marker_path.exists()


def test_forget_app_erases_its_findings_and_baseline(database_path):
    with Database(database_path) as database:
        detection_runner = DetectionRunner(database, 3 * DAY)
        detection_runner.process_until(START_SECONDS * SECOND + 5 * DAY)
        detection_runner.save_state()
    run_netappmine("forget", "--yes", "--app", "refresh.py", "--db", database_path)
    assert list(read_alarms_by_app(database_path)) == ["jotter"]
    assert b"refresh.py" not in database_path.read_bytes()


def test_report_escapes_markup_and_has_no_scripts_or_links(tmp_path):
    connections = [
        PlannedConnection(Process(1, "/bin/a"), START_SECONDS, REMOTE_IP),
        *(PlannedConnection(Process(2, "/tmp/<script>x"), START_SECONDS + 4000 * n, REMOTE_IP) for n in range(1, 6)),
    ]
    report_path = tmp_path / "report.html"
    run_netappmine("report", write_capture(tmp_path, connections), "--learn", "1m", "-o", report_path, check=True)
    tags_and_attributes = set()
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags_and_attributes.update([tag, *dict(attributes)])
    parser.feed(report_path.read_text())
    assert "svg" in tags_and_attributes
    assert not tags_and_attributes & {"script", "src", "href"}
    assert "Suspect program: &lt;script&gt;x" in report_path.read_text()


def test_report_refuses_to_overwrite_unrelated_file(tmp_path):
    capture_path = write_capture(tmp_path, [PlannedConnection(Process(1, "/bin/a"), START_SECONDS, REMOTE_IP)])
    assert "is not an earlier output" in run_netappmine("report", capture_path, "-o", capture_path).stderr


@pytest.mark.linux
def test_end_lists_process_and_terminates_it_only_with_yes(tmp_path):
    executable_path = shutil.copy("/bin/sleep", tmp_path / "suspect")
    database_path = tmp_path / "history.db"
    connection = PlannedConnection(Process(9, str(executable_path)), START_SECONDS, REMOTE_IP)
    run_netappmine("replay", write_capture(tmp_path, [connection]), "--db", database_path, check=True)
    end_arguments = "end", read_alarms_by_app(database_path)["suspect"]["id"], "--db", database_path
    with subprocess.Popen([executable_path, "30"]) as process:
        stderr = run_netappmine(*end_arguments, input="", text=True).stderr
        assert str(process.pid) in stderr
        assert "add --yes" in stderr
        assert process.poll() is None
        assert "Ended 1 process." in run_netappmine(*end_arguments, "--yes").stderr
        assert process.wait() == -signal.SIGTERM
