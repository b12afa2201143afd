"""The monitor and the real helper: storing, recording, pausing, and recovering from failures."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from capture.framing import MessageDecoder, encode_message
from capture.live.messages import CaptureReport, CaptureRequest, HelperMessage
from netappmine.daemon.ipc.monitor_client import send_command
from netappmine.daemon.ipc.monitor_protocol import SetPaused, SetRecording
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.paths import SAMPLES_DIRECTORY
from tests.support.testbed import CLIENT_IP, CURL, NOBODY, SERVER_IP, SERVER_IPV6, read_process_status
from tests.support.waiting import wait_until, wait_until_equal

DNS_QUERY_FOR_PRINTF = r"\0\1\1\0\0\1\0\0\0\0\0\0\1c\7example\0\0\1\0\1"
LIVE_ONLY_FIELDS = ("sha256", "package", "origin", "open")


def move_database_to_small_disk(testbed, size_mb):
    """Mount a tmpfs of `size_mb` megabytes for the database."""
    mount_point = testbed.directory / "disk"
    mount_point.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size_mb}m", "tmpfs", mount_point], check=True)
    testbed.callback(subprocess.run, ["umount", "--lazy", mount_point])
    testbed.database = mount_point / "live.db"


def fill_disk(testbed):
    """Fill the disk from `move_database_to_small_disk`, and return the path of the file that fills it."""
    filler = testbed.database.with_name("filler")
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(16 << 20))
    return filler


def start_helper(testbed, use_libpcap):
    """Start the helper without a monitor or the probe, and return an iterator over its reports."""
    source = f"from capture.live.helper.main import main; main(use_libpcap={use_libpcap})"
    helper = testbed.client.start(sys.executable, "-c", source, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    helper.stdin.buffer.write(encode_message(CaptureRequest(use_probe=False)))
    helper.stdin.flush()
    messages = iter(lambda: MessageDecoder(HelperMessage).read(helper.stdout.buffer), None)
    return (message for message in messages if isinstance(message, CaptureReport))


def test_open_connection_is_stored_and_then_updated(testbed):
    testbed.start_monitor()
    holder = testbed.client.start_script("hold", SERVER_IP, 7000)
    (initial_state,) = wait_until(testbed.read_connections)
    print(file=holder.stdin, flush=True)
    wait_until(lambda: testbed.read_connections()[0].packets > initial_state.packets)
    assert [connection.proto for connection in testbed.stop_monitor(signal.SIGTERM)] == ["tcp", "udp"]


@pytest.mark.needs("ping", "tshark")
def test_recording_replays_to_same_history_and_contains_no_secrets(testbed):
    def read_comparable_rows(command, source):
        return sorted((row | dict.fromkeys(LIVE_ONLY_FIELDS) for row in read_json_rows(command, source)), key=str)

    recording = testbed.directory / "live.pcapng"
    testbed.start_monitor("--record", recording)
    testbed.server.start_script("resolve", SERVER_IP)
    client = testbed.client
    client.start_script("serve", 9000, script=testbed.copy_traffic_script("local server.py"))
    curl_config = "url=http://a.example/hush\ncookie=c=hush\ndata=hush"
    client.run(*CURL, "--resolve", f"a.example:80:{SERVER_IP}", "--config", "-", input=curl_config)
    client.run(*CURL, "--resolve", f"b.example:443:{SERVER_IP}", "https://b.example/", check=False)
    client.run("bash", "-c", f"printf '{DNS_QUERY_FOR_PRINTF}' > /dev/udp/{SERVER_IP}/53")
    client.run_script("udp", SERVER_IP, 7001, 4000)
    client.run_script("tcp", SERVER_IPV6, 7000, 20)
    client.run_script("udp", "127.0.0.1", 9000)
    client.run("ping", "-c1", SERVER_IP)
    testbed.server.run_script("tcp", CLIENT_IP, 9000)
    testbed.server.run(*CURL, f"{CLIENT_IP}:1", check=False)
    assert {"a.example", "b.example", "c.example"} < {connection.host for connection in testbed.stop_monitor()}

    for command in ("connections", "records"):
        assert read_comparable_rows(command, testbed.database) == read_comparable_rows(command, recording)
    field_names = ("frame.comment", "http.host", "tls.handshake.extensions_server_name")
    tshark_options = ["-Tfields", *(f"-e{name}" for name in field_names)]
    tshark = subprocess.run(["tshark", "-r", recording, *tshark_options], capture_output=True, text=True, check=True)
    for expected in ("Cmd: /usr/bin/curl", "\ta.example", "\tb.example"):
        assert expected in tshark.stdout
    assert b"hush" not in recording.read_bytes()
    assert recording.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("options", [(), ("--no-probe",)], ids=["probe", "psutil"])
def test_helper_has_no_privileges_while_capturing(testbed, options):
    testbed.start_monitor(*options)
    status = read_process_status(testbed.get_helper_pid())
    assert status["Uid"] == status["Gid"] == [str(NOBODY)] * 4
    assert (status["Groups"], status["NoNewPrivs"]) == ([], ["1"])
    assert {int(status[name][0], 16) for name in ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb")} == {0}
    assert "promiscuity 0" in testbed.client.run("ip", "-d", "link", "show", "wire").stdout


def test_killed_helper_is_restarted_and_gap_is_stored(testbed):
    testbed.start_monitor()
    testbed.client.run_script("tcp", SERVER_IP, 7000)
    wait_until(testbed.read_connections)
    killed_pid = testbed.get_helper_pid()
    os.kill(killed_pid, signal.SIGKILL)
    wait_until(lambda: (status := testbed.get_status()).helper_pid != killed_pid and status.state == "watching")
    testbed.client.run_script("tcp", SERVER_IP, 7001)
    assert [connection.remote_port for connection in testbed.stop_monitor()] == [7000, 7001]
    assert len(read_json_rows("status", "--db", testbed.database)[0]["watched"]) == 2


def test_killed_monitor_leaves_usable_database_and_no_helper(testbed):
    monitor = testbed.start_monitor()
    helper_pid = testbed.get_helper_pid()
    testbed.client.run_script("tcp", SERVER_IP, 7000, 5)
    wait_until_equal(lambda: len(testbed.read_connections()), 5)
    monitor.kill()
    monitor.communicate()  # returns when the helper exits, since it shares the monitor's standard error
    wait_until(lambda: helper_pid not in testbed.list_cgroup_pids(), 2)
    testbed.start_monitor()
    testbed.client.run_script("tcp", SERVER_IP, 7001)
    assert len(testbed.stop_monitor()) == 6


def test_second_writer_is_refused(testbed):
    testbed.start_monitor()
    second_monitor = testbed.client.run(*testbed.build_monitor_command("--duration", 1), check=False)
    assert second_monitor.returncode == 1
    assert "another monitor" in second_monitor.stderr
    replay = run_netappmine("replay", SAMPLES_DIRECTORY / "television.pcap.gz", "--db", testbed.database)
    assert "a monitor is writing" in replay.stderr


def test_open_read_transaction_does_not_block_monitor(testbed):
    testbed.start_monitor()
    with closing(sqlite3.connect(testbed.database, isolation_level=None)) as reader:
        reader.executescript("BEGIN; SELECT * FROM connections")
        testbed.client.run_script("tcp", SERVER_IP, 7000)
        assert wait_until(testbed.read_connections)


def test_full_disk_is_reported_and_connections_are_stored_once_space_is_freed(testbed):
    move_database_to_small_disk(testbed, size_mb=4)
    monitor = testbed.start_monitor()
    filler = fill_disk(testbed)
    testbed.client.run_script("tcp", SERVER_IP, 7000, 300)
    assert "full" in monitor.stderr.readline()
    filler.unlink()
    assert len(testbed.stop_monitor()) == 300


@pytest.mark.parametrize("is_monitored", [True, False], ids=["monitored", "idle"])
def test_forget_succeeds_on_full_disk(testbed, is_monitored):
    move_database_to_small_disk(testbed, size_mb=8)
    run_netappmine("replay", SAMPLES_DIRECTORY / "office-week.pcapng.gz", "--db", testbed.database)
    if is_monitored:
        testbed.start_monitor()
        testbed.client.run_script("tcp", SERVER_IP, 7000, 300)
        wait_until(lambda: len(read_json_rows("connections", testbed.database, "--since", "1h")) >= 300)
    fill_disk(testbed)
    if is_monitored:
        testbed.client.run_script("tcp", SERVER_IP, 7000, 3000)
        wait_until(lambda: "full" in read_json_rows("status", "--db", testbed.database)[0]["problem"])
    result = run_netappmine("forget", "--db", testbed.database, "--app", "firefox", "--yes")
    assert result.returncode == 0, result.stderr
    apps = {row["app"] for row in read_json_rows("apps", testbed.database)}
    assert "thunderbird" in apps
    assert "firefox" not in apps


def test_pause_and_record_commands_affect_only_their_own_periods(testbed):
    recording = testbed.directory / "part.pcapng"
    testbed.start_monitor()
    send_command(testbed.database, SetPaused(True))
    wait_until_equal(lambda: testbed.get_status().state, "paused")
    testbed.client.run_script("tcp", SERVER_IP, 7000)
    send_command(testbed.database, SetRecording(str(recording)))
    send_command(testbed.database, SetPaused(False))
    wait_until_equal(lambda: testbed.get_status().state, "watching")
    testbed.client.run_script("tcp", SERVER_IP, 7001)
    send_command(testbed.database, SetRecording(""))
    wait_until_equal(lambda: testbed.get_status().recording_path, "")
    testbed.client.run_script("tcp", SERVER_IP, 7002)
    assert [connection.remote_port for connection in testbed.stop_monitor()] == [7001, 7002]
    assert [row["remote_port"] for row in read_json_rows("connections", recording) if row["pid"]] == [7001]


def test_packets_dropped_while_helper_is_stopped_are_reported(testbed):
    testbed.start_monitor()
    helper_pid = testbed.get_helper_pid()
    os.kill(helper_pid, signal.SIGSTOP)
    testbed.client.run_script("tcp", SERVER_IP, 7000, 5000)
    os.kill(helper_pid, signal.SIGCONT)
    testbed.stop_monitor()
    assert "packets dropped" in testbed.monitor_log


def test_libpcap_source_reports_connection_with_its_owner(testbed):
    reports = start_helper(testbed, use_libpcap=True)
    next(reports)
    holder = testbed.client.start_script("hold", SERVER_IP, 7000)
    connections = (connection for report in reports for _, connection in report.updates)
    connection = next(connection for connection in connections if connection.proto == "tcp")
    assert (connection.local_ip, connection.direction, connection.process.pid) == (CLIENT_IP, "out", holder.pid)


@pytest.mark.parametrize("use_libpcap", [False, True], ids=["ring", "libpcap"])
def test_interface_is_not_promiscuous_and_is_unlisted_once_removed(testbed, use_libpcap):
    testbed.client.add_veth_pair("usb0", testbed.server, [], [])
    reports = start_helper(testbed, use_libpcap)
    assert "usb0" in next(reports).interfaces
    assert "promiscuity 0" in testbed.client.run("ip", "-d", "link", "show", "usb0").stdout
    testbed.client.run_ip_commands("link del usb0")
    assert any("usb0" not in report.interfaces for report in reports)
