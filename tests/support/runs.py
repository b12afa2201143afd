"""Start `netappmine run` in a test bed, and build the traffic of a run without one."""

import json
import os
import shlex
import sys
from dataclasses import replace

from capture.connection import Connection
from capture.live.messages import get_connection_fields
from capture.live.run.messages import RunConnection, RunTraffic
from capture.process import Ancestor, Process
from netappmine.concepts.time_units import SECOND
from netappmine.model.runs import Run
from tests.support.captures import LOCAL_IP, REMOTE_IP, START_SECONDS
from tests.support.commands import NETAPPMINE_COMMAND
from tests.support.testbed import CURL, SERVER_IP

RUN_START = START_SECONDS * SECOND
INSTALLER = Process(pid=700, path="/opt/installer/installer", uid=1000)
DOWNLOADER = Process(pid=701, path="/usr/bin/curl", uid=1000).replace_ancestors((Ancestor(700, INSTALLER.path),))
CURL_COMMAND = shlex.join(CURL)


class RunLauncher:
    """Runs commands in the client namespace of `testbed`, whose server resolves every name to its own address."""

    def __init__(self, testbed):
        self.testbed = testbed
        self.directory = testbed.directory
        self.prefix = testbed.build_resolver_prefix()
        testbed.server.start_script("resolve", SERVER_IP)

    def build_command(self, *arguments):
        return [*self.prefix, *NETAPPMINE_COMMAND, "run", "--db", self.testbed.database, *arguments]

    def run(self, *arguments, **options):
        return self.testbed.client.run(
            *self.build_command(*arguments), **{"check": False, "cwd": self.directory} | options
        )

    def start(self, *arguments, **options):
        return self.testbed.client.start(*self.build_command(*arguments), cwd=self.directory, **options)

    def run_shell(self, options, script):
        return self.run(*options, "--", "sh", "-c", script)

    def run_python(self, options, source):
        return self.run(*options, "--", sys.executable, "-IS", "-c", source)

    def read_report(self, file_name="report.jsonl"):
        return [json.loads(line) for line in (self.directory / file_name).read_text().splitlines()]

    def find_remnants(self):
        """Return the cgroups below the test bed's, and the netfilter tables of its client."""
        tables = self.testbed.client.run("nft", "list", "tables").stdout.splitlines()
        return [entry.name for entry in os.scandir(self.testbed.cgroup) if entry.is_dir()] + tables


def build_run(*command, offset_seconds=0, **fields):
    start = RUN_START + offset_seconds * SECOND
    defaults = {"working_directory": "/project", "uid": 1000, "start": start, "end": start + SECOND, "exit_status": 0}
    return Run(command=command or ("installer",), **defaults | fields)


def build_connection(host, process=INSTALLER, offset_seconds=0, **fields):
    start = RUN_START + offset_seconds * SECOND
    connection = Connection(
        proto="tcp",
        local_ip=LOCAL_IP,
        local_port=41000,
        remote_ip=REMOTE_IP,
        remote_port=443,
        direction="out",
        start=start,
        end=start + 1000,
        packets=9,
        bytes_out=700,
        bytes_in=9000,
        host=host,
        host_source=host and "tls",
        client=None,
        process=process,
    )
    return replace(connection, **fields)


def build_traffic(connection, **fields):
    """Return a batch with `connection`, whose destination is its host unless `fields` has `destinations`."""
    values = get_connection_fields(replace(connection, process=None))
    reported = RunConnection(values, 0, **{"destinations": (connection.host or connection.remote_ip,)} | fields)
    return RunTraffic([reported], [connection.process])
