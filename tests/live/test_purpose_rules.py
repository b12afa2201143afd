"""Rules that depend on the catalog, as the real enforcer applies them."""

from tests.live.test_rules import is_allowed, run_block_command, wait_for_stored_apps
from tests.support.commands import read_json_rows
from tests.support.testbed import SERVER_IP
from tests.support.user_catalog import write_user_purposes
from tests.support.waiting import wait_until, wait_until_equal

HTTP_CLIENT = """
import socket, sys
with socket.create_connection((sys.argv[1], 7000), timeout=10) as client:
    client.sendall(f"GET / HTTP/1.1\\r\\nHost: {sys.argv[2]}\\r\\n\\r\\n".encode())
    client.shutdown(socket.SHUT_WR)
    client.recv(99)
"""
SYNC_HOST = "sync.notes.example"
TELEMETRY_HOST = "telemetry.notes.example"


def start_client(testbed):
    """Return a function that tests a request by a script which has used both hosts, on one address."""
    write_user_purposes({TELEMETRY_HOST: "telemetry"})
    testbed.start_monitor()
    script = testbed.write_script("notes.py", HTTP_CLIENT)

    def can_request(host):
        return is_allowed(testbed, script, SERVER_IP, host)

    assert can_request(TELEMETRY_HOST)
    assert can_request(SYNC_HOST)
    wait_for_stored_apps(testbed, "notes.py")
    wait_until(lambda: SYNC_HOST in {connection.host for connection in testbed.read_connections()})
    return can_request


def test_purpose_rule_spares_other_hosts_on_the_address_and_follows_the_catalog(testbed):
    can_request = start_client(testbed)
    run_block_command(testbed, "add", "--purpose", "telemetry")
    assert [can_request(TELEMETRY_HOST), can_request(SYNC_HOST)] == [False, True]
    write_user_purposes({SYNC_HOST: "telemetry"})
    run_block_command(testbed, "resume")  # avoids waiting for the monitor's next poll
    assert [can_request(TELEMETRY_HOST), can_request(SYNC_HOST)] == [True, False]


def test_lock_by_host_reports_a_new_host_but_not_an_excluded_purpose(testbed):
    def read_violations():
        findings = read_json_rows("findings", testbed.database)
        return [finding["destinations"] for finding in findings if finding["kind"] == "refused"]

    can_request = start_client(testbed)
    run_block_command(testbed, "lock", "--app", "notes.py", "--by-host", "--exclude-purpose", "telemetry", "--yes")
    run_block_command(testbed, "allow", "--app", "notes.py", "--to", SYNC_HOST)
    assert [can_request(host) for host in (SYNC_HOST, TELEMETRY_HOST, "new.notes.example")] == [True, False, False]
    wait_until_equal(read_violations, [["new.notes.example"]])
    run_block_command(testbed, "allow", "--app", "notes.py", "--to", TELEMETRY_HOST)
    assert can_request(TELEMETRY_HOST)
