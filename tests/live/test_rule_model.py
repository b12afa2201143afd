"""Compare the real enforcer with the reference model. NETAPPMINE_LIVE_DECISIONS sets the length of the run."""

import json
import os
import shutil
import subprocess
import sys
import time
from itertools import count

import pytest

from netappmine.attribution.program_paths import get_path_key
from netappmine.concepts.clock import get_current_timestamp
from netappmine.daemon.ipc.monitor_client import apply_rules
from netappmine.model.rules import Rule
from netappmine.store import rules as stored_rules
from netappmine.store.database import Database
from sample_pcaps.synthesis import build_client_hello
from tests.support import rule_model
from tests.support.paths import SCRIPTS_DIRECTORY
from tests.support.router import Router
from tests.support.testbed import CLIENT_IP
from tests.support.user_catalog import write_user_purposes
from tests.support.waiting import wait_until

DECISION_COUNT = int(os.environ.get("NETAPPMINE_LIVE_DECISIONS", 1500))
SEED = int(os.environ.get("NETAPPMINE_LIVE_SEED", 1))
ARRIVAL_TIMEOUT_SECONDS = 10
BLOCKED_WAIT_SECONDS = 0.01
KEEP_ALIVE_RULE = Rule("unused.py")
"""Keeps the enforcer running, and so seeing the lookups, while no other rule can block."""


class LiveSystem:
    """Each payload ends in a unique marker, so that one which arrives late is still noticed."""

    policy_actions = ("deny",)  # `ask` would hold each connection until its timeout

    def __init__(self, testbed):
        self.blocked_markers = set()
        self.server_log = testbed.directory / "server.log"
        self._testbed = testbed
        self._marker_ids = count()
        addresses = [*rule_model.NAMED_ADDRESSES, *rule_model.BARE_ADDRESSES]
        for address in (*addresses, rule_model.RESOLVER_ADDRESS, rule_model.CALLER_ADDRESS):
            testbed.server.run_ip_commands(f"addr add {address} dev wire")
        for address in set(rule_model.LISTENER_ADDRESSES) - {CLIENT_IP}:
            testbed.client.run_ip_commands(f"addr add {address}/24 dev wire")
        self._router = Router(testbed)
        testbed.server.start_script(
            *(self.server_log, rule_model.RESOLVER_ADDRESS, json.dumps(rule_model.ADDRESSES_BY_NAME)),
            *(*rule_model.REMOTE_PORTS, "--", *addresses),
            script=SCRIPTS_DIRECTORY / "echo_server.py",
        )
        for script in (*rule_model.SCRIPTS, "launcher.py"):
            shutil.copy(SCRIPTS_DIRECTORY / "socket_worker.py", testbed.directory / script)
        self._launcher = self._start_worker(testbed.client)
        self._caller = self._start_worker(testbed.server)
        self.look_up_name(
            rule_model.Flow((rule_model.KNOWN_SCRIPT,), "udp", addresses[0], rule_model.REMOTE_PORTS[0]), "a"
        )
        wait_until(lambda: rule_model.KNOWN_SCRIPT in {connection.app for connection in testbed.read_connections()})
        self._policy_time = get_current_timestamp()

    def set_interface(self, interface):
        self._router.route_through(interface)

    def get_path_key(self, script):
        return get_path_key(str(self._testbed.directory / script))

    def set_rules(self, rules):
        with Database(self._testbed.database) as database, database.open_transaction(write=True) as db_connection:
            for rule in stored_rules.read_rules(db_connection):
                stored_rules.delete_rule(db_connection, rule.id)
            for rule in (*rules, KEEP_ALIVE_RULE):
                stored_rules.save_rule(db_connection, rule._replace(time=self._policy_time))
        apply_rules(self._testbed.database)

    def look_up_name(self, flow, name):
        question = b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0\0\1\0\1"
        query = b"\0\7\1\0\0\1\0\0\0\0\0\0" + question
        is_answered = self._send_payload(flow.process, query, "open_flow", "dns", "udp", flow.ip, flow.port)
        self.close_socket("dns", flow.process)
        return is_answered

    def open_flow(self, handle, flow):
        payload = b"hello"
        if flow.host:
            hello = build_client_hello(flow.host)
            tls_record = b"\x16\3\1" + len(hello).to_bytes(2) + hello
            payload = tls_record if handle % 2 else f"GET / HTTP/1.1\r\nHost: {flow.host}\r\n\r\n".encode()
        return self._send_payload(flow.process, payload, "open_flow", str(handle), flow.proto, flow.ip, flow.port)

    def use_flow(self, handle, flow):
        return self._send_payload(flow.process, b"more", "exchange_payload", str(handle))

    def send_and_close(self, flow, is_expected):
        marker = self._create_marker()
        self._run_in_process(flow.process, "send_and_close", flow.ip, flow.port, marker)
        if is_expected:
            return wait_until(lambda: marker in self.server_log.read_text())
        time.sleep(BLOCKED_WAIT_SECONDS)  # the next step may change the rules
        self.blocked_markers.add(marker)
        return marker in self.server_log.read_text()

    def close_socket(self, handle, process):
        self._run_in_process(process, "close_socket", str(handle))

    def bind_listener(self, endpoint, process):
        self._run_in_process(process, "bind_listener", str(endpoint), *endpoint)

    def connect_to_listener(self, endpoint, flow, is_expected):
        marker = self._create_marker()
        timeout = ARRIVAL_TIMEOUT_SECONDS if is_expected else BLOCKED_WAIT_SECONDS
        send_command(self._caller, "open_flow", "inbound", *endpoint, marker, flow.ip, timeout)
        received = self._run_in_process(flow.process, "receive_payload", str(endpoint), timeout)
        send_command(self._caller, "close_socket", "inbound")
        assert received in (marker, None), "the payload of an earlier, blocked connection arrived"
        return received is not None

    def _send_payload(self, process, payload, *command):
        marker = self._create_marker()
        if not (is_answered := self._run_in_process(process, *command, payload.hex() + marker)):
            self.blocked_markers.add(marker)
        return is_answered

    def _create_marker(self):
        return f"<{next(self._marker_ids):08}>".encode().hex()

    def _run_in_process(self, process, *command):
        for script in process:
            command = "send_to_child", script, *command
        return send_command(self._launcher, *command)

    def _start_worker(self, namespace):
        script = self._testbed.directory / "launcher.py"
        return namespace.start(sys.executable, "-IS", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def send_command(worker, *command):
    print(json.dumps(command), file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


@pytest.mark.timeout(120 + DECISION_COUNT // 10)
def test_enforcer_matches_reference_model_in_random_scenario(testbed):
    write_user_purposes(rule_model.PURPOSES_BY_DOMAIN)
    testbed.start_monitor()
    system = LiveSystem(testbed)
    scenario = rule_model.Scenario(system, SEED)
    scenario.run(DECISION_COUNT)
    arrived_markers = {payload[-20:] for payload in system.server_log.read_text().split()}
    assert arrived_markers.isdisjoint(system.blocked_markers)
    assert len(scenario.outcome_counts) == 8, "each direction and protocol must be both allowed and blocked"
    print(scenario.outcome_counts)
