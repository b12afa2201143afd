"""A real monitor connected to a scripted helper and enforcer, which need no privilege and use no network."""

import queue
import socket
import tempfile
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import pytest

from capture.connection import Connection
from capture.constants import TCP
from capture.framing import MessageDecoder, encode_message
from capture.live.enforcer.messages import FlowQuery, InForce, Lease, LeaseRequest, ToEnforcer
from capture.live.messages import CaptureReport, CaptureRequest, EnforceRequest, HelperReady, RemoveNamesRequest
from netappmine.concepts.time_units import SECOND
from netappmine.daemon.ipc import monitor_client
from netappmine.daemon.monitor.core import Monitor
from tests.support.captures import LOCAL_IP, MAILER, REMOTE_IP, START_SECONDS
from tests.support.waiting import wait_until

LOCAL_PORT = 40000
VERDICT_TIMEOUT_SECONDS = 10


class ScriptedEnforcer:
    """Confirms each lease, and queries the monitor as the real enforcer does. It blocks no traffic."""

    def __init__(self):
        self._monitor_socket = None
        self._lock = threading.Lock()
        self._verdicts = queue.SimpleQueue()

    def block_connection(self, process=MAILER, **fields):
        """Query a new connection, which must be denied, and then report that the kernel has blocked it."""
        assert not self.is_allowed(process, **fields)
        assert not self.is_allowed(process, is_blocked=True, **fields)

    def send_message(self, message):
        self._send_message(self._monitor_socket, message)

    def is_allowed(self, process=MAILER, port=443, ip=REMOTE_IP, **fields):
        """Return the monitor's verdict on a new connection, or True if no enforcer is running."""
        query = FlowQuery(1, process, (TCP, LOCAL_IP, LOCAL_PORT, ip, port), is_inbound=False, **fields)
        with self._lock:
            if self._monitor_socket is None:
                return True
            self._verdicts = queue.SimpleQueue()
            self._monitor_socket.sendall(encode_message(LeaseRequest()) + encode_message(query))
        return self._verdicts.get(timeout=VERDICT_TIMEOUT_SECONDS)

    def serve_monitor(self, monitor_socket, stream):
        """Handle the monitor's messages in `stream` until it disconnects."""
        self._monitor_socket = monitor_socket
        try:
            self._send_message(monitor_socket, LeaseRequest())
            while message := MessageDecoder(ToEnforcer).read(stream):
                if isinstance(message, Lease):
                    self._send_message(monitor_socket, InForce(message.generation, None))
                elif not message.is_deferred:
                    self._verdicts.put(message.is_allowed)
        finally:
            with self._lock:
                if self._monitor_socket is monitor_socket:
                    self._monitor_socket = None
                    self._verdicts.put(True)

    def _send_message(self, monitor_socket, message):
        with self._lock:
            monitor_socket.sendall(encode_message(message))


class ScriptedHelper:
    """Answers each request as the real helper does. Its clock, `now`, changes only through `advance_clock`."""

    def __init__(self, socket_path):
        self.now = START_SECONDS * SECOND
        self.requests = []
        self.removed_names = set()
        self.enforcer = ScriptedEnforcer()
        self._session_lock = threading.Lock()
        self._send_lock = threading.Lock()
        self._serials = count(1)
        self._monitor_socket = None
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(socket_path))
        self._listener.listen()
        threading.Thread(target=self._accept_clients, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def disconnect_monitor(self):
        """Simulate a crash of the helper."""
        self._monitor_socket.shutdown(socket.SHUT_RDWR)

    def report_connection(self, process=MAILER, ip=REMOTE_IP, host=None, **fields):
        """Report one brief connection. Return its serial number and the connection."""
        update = next(self._serials), self.build_connection(process, ip, host, **fields)
        self.send_report([update])
        return update

    def report_connections(self, connection_count, process=MAILER):
        connection = self.build_connection(process, REMOTE_IP, None)
        self.send_report([(next(self._serials), connection) for _ in range(connection_count)])

    def build_connection(self, process, ip, host, **fields):
        """Return an outbound HTTPS connection at the current time, with `fields` replaced."""
        connection = Connection(
            proto="tcp",
            local_ip=LOCAL_IP,
            local_port=LOCAL_PORT,
            remote_ip=ip,
            remote_port=443,
            direction="out",
            start=self.now,
            end=self.now,
            packets=9,
            bytes_out=700,
            bytes_in=900,
            host=host,
            host_source="tls",
            client=None,
            process=process,
        )
        return replace(connection, **fields)

    def advance_clock(self, seconds, step=10):
        """Advance `now` by `seconds`, and send a report after each `step` seconds."""
        for _ in range(0, seconds, step):
            self.now += step * SECOND
            self.send_report()

    def send_report(self, updates=(), **fields):
        report = CaptureReport(self.now, is_paused=self.requests[-1].is_paused, interfaces=["wire"], **fields)
        # Packing modifies each connection, so it gets a copy.
        report.pack_updates((serial, connection and replace(connection)) for serial, connection in updates)
        self._send_message(report)

    def _send_message(self, message):
        with self._send_lock:
            self._monitor_socket.sendall(encode_message(message))

    def _accept_clients(self):
        with suppress(OSError):
            while True:
                client_socket, _ = self._listener.accept()
                threading.Thread(target=self._serve_client, args=[client_socket], daemon=True).start()

    def _serve_client(self, client_socket):
        decoder = MessageDecoder(CaptureRequest | RemoveNamesRequest | EnforceRequest)
        with client_socket, client_socket.makefile("rb") as stream, suppress(OSError):
            requests = iter(lambda: decoder.read(stream), None)
            first_request = next(requests, None)
            if isinstance(first_request, EnforceRequest):
                self.enforcer.serve_monitor(client_socket, stream)
            elif first_request:
                with self._session_lock:
                    self._monitor_socket = client_socket
                    self._serials = count(1)
                    self._handle_requests(chain([first_request], requests))

    def _handle_requests(self, requests):
        for index, request in enumerate(requests):
            if isinstance(request, RemoveNamesRequest):
                self.removed_names |= request.names
                continue
            self.requests.append(request)
            if index == 0:  # the pid differs for each session, as that of a restarted helper would
                self._send_message(HelperReady(self.now, "probe", no_probe_reason="", pid=len(self.requests)))
            self.send_report()


class MonitorFixture(ExitStack):
    """Runs a monitor on a thread, which writes to the path `database` and captures from `helper`."""

    def __init__(self, database):
        if not hasattr(socket, "AF_UNIX"):
            pytest.skip("the scripted helper needs Unix sockets")
        super().__init__()
        self.database = database
        self._helper_socket_path = Path(self.enter_context(tempfile.TemporaryDirectory()), "helper")
        self.helper = ScriptedHelper(self._helper_socket_path)
        self.callback(self.helper.close)
        self.callback(self.stop)
        self._thread = None

    def start(self, **options):
        """Start a monitor with `options`, and wait until it has received the helper's first report."""
        self._monitor = Monitor(self.database, {}, self._helper_socket_path, lambda status: None, **options)
        self._thread = threading.Thread(target=self._monitor.run)
        self._thread.start()
        wait_until(lambda: self.get_status().state not in ("off", "starting"))
        return self

    def stop(self):
        if self._thread:
            self._monitor.stop()
            self._thread.join()
            self._thread = None

    def get_status(self):
        return monitor_client.read_status(self.database)

    def send(self, command):
        return monitor_client.send_command(self.database, command)
