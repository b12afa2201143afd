"""The commands that replay captures and list the history, and how any command handles pipes and signals."""

import csv
import json
import shutil
import signal
import subprocess

import pytest

from capture.process import Process
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import REMOTE_IP, START_SECONDS, synthesize_capture
from tests.support.commands import NETAPPMINE_COMMAND, read_json_rows, run_netappmine
from tests.support.paths import PROJECT_ROOT, SAMPLES_DIRECTORY

SAMPLE_PATH = SAMPLES_DIRECTORY / "office-week.pcapng.gz"
SMALL_SAMPLE_PATH = SAMPLES_DIRECTORY / "television.pcap.gz"


@pytest.fixture(scope="module")
def database_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("replayed") / "week.db"
    run_netappmine("replay", SAMPLE_PATH, "--db", path, check=True)
    return path


def test_replay_without_database_prints_patterns_and_stores_nothing(tmp_path):
    result = run_netappmine("replay", SAMPLE_PATH)
    assert "About every 2 minutes, refresh.py contacts 203.0.113.66 on TCP 8443" in result.stdout
    assert "Local addresses: 192.168.7.23" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["apps", "connections", "records", "patterns"])
def test_listing_command_writes_json_csv_and_text(database_path, command):
    json_rows = read_json_rows(command, database_path)
    assert json_rows == read_json_rows(command, "-", input=SAMPLE_PATH.read_bytes())
    csv_rows = list(csv.DictReader(run_netappmine(command, database_path, "--csv").stdout.splitlines()))
    assert len(csv_rows) >= len(json_rows) > 5
    assert "thunderbird" in run_netappmine(command, database_path).stdout


def test_app_and_period_filters_restrict_rows(database_path):
    friday = START_SECONDS + 4 * 86_400
    filters = "--app", "JOTTER", "--since", friday, "--until", "2026-01-10T00:00Z"
    rows = read_json_rows("connections", database_path, *filters)
    assert {row["app"] for row in rows} == {"jotter"}
    assert min(row["end"] for row in rows) >= friday
    assert "refresh.py" not in {row["dataset"] for row in read_json_rows("patterns", database_path, "--until", friday)}


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["replay", "absent.pcap"], "cannot read absent.pcap: No such file or directory"),
        (["apps", PROJECT_ROOT], "no capture"),
        (["apps"], "there is no history yet"),
        (["apps", SAMPLE_PATH, "--app", "fire"], "there is no application 'fire'; there is firefox"),
        (["apps", SAMPLE_PATH, "--since", "soon"], "'soon' is not a time"),
        (["patterns", SAMPLE_PATH, "--support", "20"], "'20' is not a share"),
        (["replay", SAMPLE_PATH, "--local", "me"], "'me' does not appear to be an IPv4 or IPv6 address"),
    ],
)
def test_invalid_argument_fails_with_message_naming_it(arguments, expected_message):
    result = run_netappmine(*arguments)
    assert result.returncode in (1, 2)
    assert expected_message in result.stderr.splitlines()[-1]


def test_control_characters_and_formulas_in_names_are_escaped(tmp_path):
    connection = PlannedConnection(Process(1, "/x/=1+1"), START_SECONDS, REMOTE_IP, "\x1b[2j{0}.example")
    capture_path = tmp_path / "capture.pcapng"
    capture_path.write_bytes(synthesize_capture([connection]))
    for command in ("replay", "connections", "records", "patterns"):
        assert "\\x1b[2j{0}.example" in run_netappmine(command, capture_path).stdout
    (row,) = csv.DictReader(run_netappmine("connections", capture_path, "--csv").stdout.splitlines())
    assert row["app"] == "'=1+1"
    assert row["host"] == "\\x1b[2j{0}.example"


@pytest.mark.parametrize("arguments", ["connections", "connections --json", "records --csv"])
def test_command_with_closed_stdout_pipe_exits_silently(database_path, arguments):
    command = [*NETAPPMINE_COMMAND, *arguments.split(), database_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait() == 141


@pytest.mark.posix
def test_replay_without_standard_streams_succeeds(tmp_path):
    command = [*NETAPPMINE_COMMAND, "replay", SMALL_SAMPLE_PATH, "--db", tmp_path / "history.db"]
    assert subprocess.run(["sh", "-c", '"$@" >&- 2>&-', "sh", *command]).returncode == 0
    assert read_json_rows("connections", tmp_path / "history.db")


@pytest.mark.posix
def test_interrupted_replay_exits_silently_and_leaves_no_database(tmp_path):
    command = [*NETAPPMINE_COMMAND, "replay", "-", "--db", tmp_path / "history.db"]
    # The capture exceeds the pipe's capacity, so the write returns only once the command is reading.
    capture = synthesize_capture(PlannedConnection(None, START_SECONDS + offset, REMOTE_IP) for offset in range(2000))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(capture)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert process.stderr.read().strip() == b""
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("sample_path", sorted(SAMPLES_DIRECTORY.glob("*.gz")), ids=lambda path: path.name)
def test_patterns_without_compiled_modules_are_identical(tmp_path, sample_path):
    for package in ("capture", "netappmine"):
        shutil.copytree(PROJECT_ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    assert read_json_rows("patterns", sample_path, cwd=tmp_path) == read_json_rows("patterns", sample_path)


def test_app_asterisk_selects_all_applications_without_file_expansion(tmp_path):
    (tmp_path / "a.txt").touch()
    rows = read_json_rows("patterns", SMALL_SAMPLE_PATH, "--app", "*", cwd=tmp_path)
    assert {row["dataset"] for row in rows} == {"*"}


def test_json_output_escapes_non_ascii_characters(tmp_path):
    executable_path = "/opt/caf\u00e9\u009b\U0001f600"
    connection = PlannedConnection(Process(5, executable_path), START_SECONDS, REMOTE_IP)
    capture_path = tmp_path / "capture.pcapng"
    capture_path.write_bytes(synthesize_capture([connection]))
    output = run_netappmine("connections", capture_path, "--json").stdout
    assert output.isascii()
    assert json.loads(output)["path"] == executable_path
