"""Commands on a history in which a new application appears after the learning period."""

import pytest

from capture.process import Process
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS, store_planned_connections, synthesize_capture
from tests.support.commands import read_json_rows, run_netappmine

DAY_SECONDS = 86_400
MAIL_CHECKS = [PlannedConnection(MAILER, START_SECONDS + 3600 * hour, REMOTE_IP, "mail.example") for hour in range(168)]
NEW_PROCESS = Process(9, "/usr/local/bin/uploader")
ARRIVAL_SECONDS = START_SECONDS + 6 * DAY_SECONDS
NEW_CONNECTION = PlannedConnection(NEW_PROCESS, ARRIVAL_SECONDS, REMOTE_IP)


@pytest.mark.parametrize(
    ("argument_templates", "foreign_content"),
    [
        (("report", "{}", "-o"), "<!doctype html><title>My site</title>"),
        (("verdict", "export", "--db", "{}"), '[[verdict]]\nanswer = "accepted"\napp = "mine"\n'),
    ],
)
def test_export_overwrites_its_earlier_output_but_no_other_file(tmp_path, argument_templates, foreign_content):
    database_path = tmp_path / "a.db"
    output_path = tmp_path / "out"
    store_planned_connections([*MAIL_CHECKS, NEW_CONNECTION], database_path).database.close()
    run_netappmine("verdict", "flag", read_json_rows("findings", database_path)[0]["id"], "--db", database_path)
    arguments = [*(template.format(database_path) for template in argument_templates), output_path]
    assert [run_netappmine(*arguments).returncode for _ in range(2)] == [0, 0]
    output_path.write_text(foreign_content)
    assert run_netappmine(*arguments).returncode == 1
    assert output_path.read_text() == foreign_content


def test_connection_with_a_wrong_timestamp_does_not_end_the_learning_period(tmp_path):
    capture_path = tmp_path / "a.pcapng"
    connection_in_1970 = PlannedConnection(MAILER, 100, REMOTE_IP)
    capture_path.write_bytes(synthesize_capture([*MAIL_CHECKS, NEW_CONNECTION, connection_in_1970]))
    assert [row["app"] for row in read_json_rows("findings", capture_path)] == ["uploader"]


def test_accepting_a_new_application_does_not_cover_its_later_destinations(tmp_path):
    database_path = tmp_path / "a.db"
    first_upload = PlannedConnection(NEW_PROCESS, ARRIVAL_SECONDS, REMOTE_IP, "sync.example", bytes_out=2 * 10**8)
    store_planned_connections([*MAIL_CHECKS[:145], first_upload], database_path).database.close()
    for finding in read_json_rows("findings", database_path):
        run_netappmine("verdict", "accept", finding["id"], "--db", database_path)
    assert read_json_rows("findings", database_path) == []
    later_upload = PlannedConnection(NEW_PROCESS, ARRIVAL_SECONDS + DAY_SECONDS, "203.0.113.5", bytes_out=2 * 10**8)
    store_planned_connections([later_upload], database_path).database.close()
    assert any("203.0.113.5" in row["destinations"] for row in read_json_rows("findings", database_path))
