"""Previews, locks and earlier names, which are all read from the stored connections."""

from dataclasses import replace

import pytest

from capture.connection import Connection
from capture.constants import TCP, UDP
from capture.hostnames.resolved_names import ResolvedName
from capture.live.enforcer.messages import DnsAnswer, FlowQuery
from capture.live.messages import CaptureReport
from capture.process import Ancestor, Process
from netappmine.concepts.addresses import get_address_zone
from netappmine.concepts.time_units import SECOND
from netappmine.engine.firewall.flow_names import FlowNameCache
from netappmine.engine.firewall.rule_evaluator import RuleEvaluator, RuleSet
from netappmine.engine.firewall.rules import build_lock, preview_rules, read_earlier_names
from netappmine.engine.preprocessor.replay import store_replay
from netappmine.model.rules import Rule
from netappmine.store.database import Database
from netappmine.store.rules import save_rule
from tests.support.captures import LOCAL_IP, MAILER, START_SECONDS

START = START_SECONDS * SECOND
SERVER_IP = "45.9.1.1"
LOCAL_PORT = 40000
HOST = "imap.post.example"
LOCK = Rule("mailer", MAILER.path, allowed=("post.example",))


def build_connection(host=HOST, host_source="tls", process=MAILER, **fields):
    connection = Connection(
        proto="tcp",
        local_ip=LOCAL_IP,
        local_port=LOCAL_PORT,
        remote_ip=SERVER_IP,
        remote_port=443,
        direction="out",
        start=START_SECONDS * SECOND,
        end=(START_SECONDS + 1) * SECOND,
        packets=4,
        bytes_out=500,
        bytes_in=900,
        host=host,
        host_source=host_source,
        client=None,
        process=process,
    )
    return replace(connection, **fields)


def store_connections(*connections):
    database = Database()
    store_replay(database, [list(connections)])
    return database


class RestartedMonitor:
    """The rule evaluation of a monitor whose predecessor stored `connections`."""

    def __init__(self, *connections):
        rule_set = RuleSet([LOCK])
        self.flow_names = FlowNameCache()
        with store_connections(*connections) as database:
            for earlier_name in read_earlier_names(database, rule_set, (START_SECONDS + 60) * SECOND):
                self.flow_names.add_earlier_name(earlier_name)
        self._evaluator = RuleEvaluator(rule_set, self.flow_names, get_address_zone)

    def get_host(self, is_new, local_port=LOCAL_PORT, protocol=TCP, process=MAILER, remote_ip=SERVER_IP):
        query = FlowQuery(0, process, (protocol, LOCAL_IP, local_port, remote_ip, 443), False, is_new=is_new)
        return self._evaluator.evaluate_flow(query).attempt.contact.host


@pytest.mark.parametrize("host_source", ["dns", "mdns"])
def test_latest_looked_up_name_applies_to_new_connections_to_its_address(host_source):
    monitor = RestartedMonitor(
        build_connection(HOST, host_source),
        build_connection("other.example", host_source, start=START + 1, end=START + 9 * SECOND, local_port=40001),
        build_connection(HOST, host_source, start=START + 2, local_port=40002),
    )
    assert monitor.get_host(is_new=True, local_port=50000) == HOST


@pytest.mark.parametrize("process", [MAILER, None])
@pytest.mark.parametrize(("answer_time", "expected"), [(START - SECOND, HOST), (START + SECOND, "cached.example")])
def test_later_of_a_cached_answer_and_a_stored_lookup_applies(process, answer_time, expected):
    monitor = RestartedMonitor(build_connection(HOST, "dns"))
    answer = DnsAnswer(process, [SERVER_IP], ResolvedName("cached.example", "dns"))
    monitor.flow_names.add_dns_answer(answer, answer_time)
    assert monitor.get_host(is_new=True, local_port=50000) == expected


@pytest.mark.parametrize(("in_force_since", "expected"), [(START + SECOND, HOST), (START, "cached.example")])
def test_lookup_while_the_enforcer_was_down_replaces_its_cached_answer(in_force_since, expected):
    monitor = RestartedMonitor()
    answer = DnsAnswer(MAILER, [SERVER_IP], ResolvedName("cached.example", "dns"))
    monitor.flow_names.add_dns_answer(answer, START - SECOND)
    report = CaptureReport(START)
    report.pack_updates([(1, build_connection(HOST, "dns"))])
    monitor.flow_names.add_missed_lookups(report, until=in_force_since)
    assert monitor.get_host(is_new=True, local_port=50000) == expected


@pytest.mark.parametrize("host_source", ["tls", "http", "proxy"])
def test_handshake_name_applies_only_to_its_own_connection(host_source):
    monitor = RestartedMonitor(build_connection(HOST, host_source))
    assert monitor.get_host(is_new=False) == HOST
    assert monitor.get_host(is_new=False, local_port=50000) is None
    assert monitor.get_host(is_new=True, local_port=50000) is None


def test_handshake_name_is_dropped_when_a_new_connection_reuses_the_ports():
    monitor = RestartedMonitor(build_connection())
    assert monitor.get_host(is_new=True) is None
    assert monitor.get_host(is_new=False) is None


def test_handshake_name_precedes_a_reported_lookup_until_the_connection_ends():
    monitor = RestartedMonitor(build_connection())
    report = CaptureReport(START_SECONDS * SECOND)
    report.pack_updates([(1, build_connection("other.example", "dns", open=True))])
    monitor.flow_names.add_report(report)
    assert monitor.get_host(is_new=False) == HOST
    monitor.flow_names.add_report(CaptureReport(START_SECONDS * SECOND, ended_serials=[1]))
    assert monitor.get_host(is_new=False) is None


def test_udp_handshake_name_applies_only_to_its_own_process():
    monitor = RestartedMonitor(build_connection(HOST, "quic", proto="udp"))
    assert monitor.get_host(is_new=True, protocol=UDP) == HOST
    assert monitor.get_host(is_new=True, protocol=UDP, process=Process(8, MAILER.path)) is None


def test_open_connection_to_a_local_proxy_keeps_its_name():
    monitor = RestartedMonitor(build_connection(HOST, "proxy", remote_ip="127.0.0.1"))
    assert monitor.get_host(is_new=False, remote_ip="127.0.0.1") == HOST


def test_preview_counts_proxied_connections_although_the_proxy_address_is_allowed():
    with store_connections(
        build_connection("site.example", "proxy"), build_connection("site.example", "tls", local_port=40001)
    ) as database:
        preview = preview_rules(database, [LOCK._replace(allowed=(SERVER_IP,))])
    assert (preview.connection_count, preview.destinations) == (1, ("site.example",))


def test_preview_omits_the_connections_that_an_exception_allows():
    with store_connections(build_connection(), build_connection("www.post.example", local_port=40001)) as database:
        with database.open_transaction(write=True) as db_connection:
            save_rule(db_connection, Rule("mailer", MAILER.path, to=HOST, is_exception=True))
        preview = preview_rules(database, [Rule(to="post.example")])
    assert (preview.connection_count, preview.destinations) == (1, ("www.post.example",))


def test_lock_distinguishes_ancestors_of_the_same_name():
    first = Process(5, "/opt/first/installer")
    second = Process(6, "/opt/second/installer")

    def build_child(parent):
        return Process(9, "/usr/bin/fetcher").replace_ancestors((Ancestor(parent.pid, parent.path),))

    processes = {
        "first.example": first,
        "second.example": second,
        "first-child.example": build_child(first),
        "second-child.example": build_child(second),
    }
    connections = [
        build_connection(host, process=process, local_port=LOCAL_PORT + index)
        for index, (host, process) in enumerate(processes.items())
    ]
    with store_connections(*connections) as database:
        allowed = [
            build_lock(database, Rule("installer", parent.path, allowed=()), []).allowed for parent in (first, second)
        ]
    assert allowed == [("first.example", "first-child.example"), ("second.example", "second-child.example")]
