"""The details of the process behind a live connection: its script, its origin, and its listening sockets."""

import shutil
import sys

from tests.support.commands import read_json_rows
from tests.support.testbed import CLIENT_IP, CURL, SERVER_IP
from tests.support.waiting import wait_until

CURL_TO_SERVER = f"curl -qsm5 --noproxy '*' {SERVER_IP}"
SERVICE_SOURCE = """
import socket
listener = socket.socket(fileno=9)
print("ready", flush=True)
with listener.accept()[0] as client:
    client.recv(9)
"""
SOCKET_ACTIVATOR_SOURCE = """
import os, socket, subprocess, sys
listener = socket.create_server(("", 9000))
os.dup2(listener.fileno(), 9)
subprocess.run([sys.executable, sys.argv[1]], pass_fds=[9], timeout=30)
"""


def test_tool_is_credited_to_nearest_script_and_arguments_are_not_stored(testbed):
    recording = testbed.directory / "live.pcapng"
    testbed.start_monitor("--record", recording)
    inner = testbed.write_script("inner.sh", f"#!/bin/sh\ntimeout 5 env {CURL_TO_SERVER}:7000/hunter2 | cat\ntrue\n")
    outer = testbed.write_script("outer.sh", f"#!/bin/bash\n{inner} hunter2\n{CURL_TO_SERVER}:7001\ntrue\n")
    testbed.client.run(outer)
    # The helper reads an ancestor's arguments from /proc, so this script keeps running.
    job_source = f"import os\nos.system({CURL_TO_SERVER + ':7002'!r})\nprint('ready', flush=True)\ninput()"
    testbed.client.start_script(script=testbed.write_script("job.py", job_source))
    connections = {connection.remote_port: connection for connection in testbed.stop_monitor()}
    expected_scripts = {7000: "inner.sh", 7001: "outer.sh", 7002: "job.py"}
    assert {connection.app for connection in connections.values()} == {"curl"}
    assert {port: connection.on_behalf_of for port, connection in connections.items()} == expected_scripts
    assert connections[7000].chain[:3] == ("timeout", "inner.sh", "outer.sh")
    replayed_rows = read_json_rows("connections", recording)
    assert {row["remote_port"]: row["on_behalf_of"] for row in replayed_rows if row["pid"]} == expected_scripts
    assert b"hunter2" not in testbed.database.read_bytes()


def test_inherited_listener_is_credited_to_accepting_process(testbed):
    testbed.start_monitor()
    service = testbed.write_script("service.py", SERVICE_SOURCE)
    testbed.client.start_script(service, script=testbed.write_script("activator.py", SOCKET_ACTIVATOR_SOURCE))
    testbed.server.run_script("tcp", CLIENT_IP, 9000)
    assert [connection.app for connection in testbed.stop_monitor()] == ["service.py"]


def test_origin_distinguishes_packaged_program_from_its_copy(testbed):
    testbed.start_monitor()
    curl_copy = shutil.copy(shutil.which("curl"), testbed.directory / "copy")
    testbed.client.run(*CURL, f"{SERVER_IP}:7000")
    testbed.client.run(curl_copy, *CURL[1:], f"{SERVER_IP}:7001")
    connections = {connection.app: connection for connection in testbed.stop_monitor()}
    assert (connections["copy"].origin, connections["copy"].package) == ("unpackaged", None)
    assert connections["curl"].origin == "packaged"
    assert connections["curl"].package.endswith(" curl")


def test_listening_shows_idle_server_and_now_shows_active_client(testbed):
    def read_columns(command, *columns):
        return {tuple(row[column] for column in columns) for row in read_json_rows(command, "--db", testbed.database)}

    def get_senders():
        return {(app, host) for app, host, rate_out in read_columns("now", "app", "host", "rate_out") if rate_out}

    testbed.start_monitor()
    testbed.client.start_script("serve", 9000, script=testbed.copy_traffic_script("server.py"))
    wait_until(lambda: ("server.py", "tcp", 9000) in read_columns("listening", "app", "proto", "port"))
    testbed.client.start_script("serve", 9001)
    testbed.client.start(sys.executable, testbed.copy_traffic_script("client.py"), "tcp", SERVER_IP, 7000, 600, 20)
    wait_until(lambda: ("client.py", SERVER_IP) in get_senders())
