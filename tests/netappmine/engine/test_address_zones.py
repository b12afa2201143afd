"""The zone that capture decides is the one that every query, finding and lock uses."""

from dataclasses import replace

import pytest

from capture.process import Process
from netappmine.engine.api import EngineApi
from netappmine.engine.preprocessor.replay import store_replay
from netappmine.model.rules import Rule
from netappmine.model.traffic import QueryScope
from netappmine.presentation.programs import format_connection_subject
from netappmine.store.database import Database
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import MAILER, START_SECONDS, synthesize_capture
from tests.support.commands import read_json_rows
from tests.support.simulated_traffic import convert_to_connection

NEIGHBOR = "2a02:8070:1:2::40"


@pytest.fixture
def api():
    with EngineApi(Database()) as api:
        yield api


def store_planned(api, planned, zone):
    connections = [replace(connection, zone=zone) for connection in map(convert_to_connection, planned)]
    store_replay(api.database, [connections])


@pytest.mark.parametrize(
    ("ip", "captured_zone", "expected_zone", "label"),
    [
        ("10.0.1.255", "lan", "lan", "local network"),
        ("10.0.1.255", None, "broadcast", "broadcast"),
        ("131.111.8.63", "broadcast", "broadcast", "broadcast"),
        (NEIGHBOR, "lan", "lan", "local network"),
    ],
)
def test_stored_zone_decides_label_routine_and_lock_entry(api, ip, captured_zone, expected_zone, label):
    store_planned(
        api,
        [PlannedConnection(MAILER, START_SECONDS + 600 * index, ip, is_udp=True) for index in range(30)],
        captured_zone,
    )
    assert {(row.zone, format_connection_subject(row)) for row in api.queries.iter_connections()} == {
        (expected_zone, label)
    }
    (routine,) = api.patterns.mine_patterns(QueryScope(), "mailer").patterns
    assert (routine.parts[0].zone, routine.parts[0].domain) == (expected_zone, label)
    assert api.firewall.draft_rule(Rule("mailer", allowed=()))[0].allowed == (label,)


def test_one_address_keeps_the_zone_of_each_network(api):
    store_planned(api, [PlannedConnection(MAILER, START_SECONDS, NEIGHBOR)], "lan")
    store_planned(api, [PlannedConnection(MAILER, START_SECONDS + 9000, NEIGHBOR)], "internet")
    assert [row.zone for row in api.queries.iter_connections()] == ["lan", "internet"]
    assert set(api.firewall.draft_rule(Rule("mailer", allowed=()))[0].allowed) == {"local network", NEIGHBOR}


def test_host_ending_in_255_raises_the_same_finding_as_its_neighbor(tmp_path):
    def read_findings(ip):
        planned = PlannedConnection(Process(9, "/memfd:payload (deleted)"), START_SECONDS, ip, port=4444)
        path = tmp_path / f"{ip}.pcapng"
        path.write_bytes(synthesize_capture([planned]))
        return [(row["kinds"], row["severity"]) for row in read_json_rows("findings", path)]

    assert read_findings("10.0.1.255") == read_findings("10.0.1.254") == [(["program"], "high")]
