"""Totals and timelines, compared with sums over the connections that were stored."""

import random
from collections import Counter

import pytest

from capture.connection import Connection
from capture.process import Process
from netappmine.concepts.time_units import HOUR, MINUTE, SECOND
from netappmine.engine.api import EngineApi
from netappmine.engine.preprocessor.replay import store_replay
from netappmine.engine.queries.evidence import read_connection_ids, read_process_ids
from netappmine.engine.queries.profiles import ProfileReader
from netappmine.model.findings import Finding, ListedThreat
from netappmine.model.items import Item
from netappmine.model.search import ConnectionSearch
from netappmine.model.time_periods import ALL_TIME, Period
from netappmine.model.traffic import QueryScope
from netappmine.store.database import Database
from tests.support.captures import LOCAL_IP, START_SECONDS

FIRST_START = START_SECONDS * SECOND
MIDDLE_PERIOD = Period(FIRST_START + 2 * HOUR, FIRST_START + 3 * HOUR)


def generate_connection(rng):
    """Return a random connection whose first slot sends 100 bytes. A second slot, at its end, sends the rest."""
    start = FIRST_START + rng.randrange(5 * HOUR)
    end = start + rng.choice((10 * SECOND, 5 * MINUTE, 2 * HOUR))
    app_index = rng.randrange(3)
    return Connection(
        proto="tcp",
        local_ip=LOCAL_IP,
        local_port=rng.randrange(32768, 61000),
        remote_ip=f"45.9.{rng.randrange(3)}.1",
        remote_port=rng.choice((443, 993)),
        direction="out",
        start=start,
        end=end,
        packets=9,
        bytes_out=rng.randrange(200, 100_000),
        bytes_in=0,
        host=f"h{rng.randrange(3)}.site{rng.randrange(8)}.example",
        host_source="tls",
        client=None,
        process=Process(10 + app_index, f"/usr/bin/app{app_index}"),
        activity=(end, 100, 0),
    )


def iter_slots(connections, period):
    for connection in connections:
        for start, byte_count in ((connection.start, 100), (connection.end, connection.bytes_out - 100)):
            if period.since <= start < period.until:
                yield connection, start, byte_count


def get_app(connection):
    return connection.process.path.removeprefix("/usr/bin/")


def get_domain(connection):
    return connection.host.partition(".")[2]


@pytest.fixture(scope="module")
def connections():
    rng = random.Random(1)
    return [generate_connection(rng) for _ in range(400)]


@pytest.fixture
def api(connections):
    with EngineApi(Database()) as api:
        store_replay(api.database, [connections])
        yield api


@pytest.mark.parametrize("period", [ALL_TIME, MIDDLE_PERIOD])
@pytest.mark.parametrize("app", ["*", "app1"])
def test_bytes_count_in_their_slot_and_connections_count_if_they_overlap(api, connections, app, period):
    selected = [connection for connection in connections if app in ("*", get_app(connection))]
    reader = ProfileReader(api.database, period, classic=False)
    profile = reader.read_profile(app)
    bytes_by_domain = Counter()
    bytes_by_host = Counter()
    bytes_by_step = Counter()
    for connection, start, byte_count in iter_slots(selected, period):
        bytes_by_domain[get_domain(connection)] += byte_count
        bytes_by_host[connection.host] += byte_count
        bytes_by_step[start - (start - profile.traffic[0].start) % profile.step_duration] += byte_count
    overlap_count = sum(connection.end >= period.since and connection.start < period.until for connection in selected)

    (entry,) = [entry for entry in reader.read_roster({}) if entry.app == app]
    assert (entry.connections, entry.bytes_out) == (overlap_count, bytes_by_domain.total())
    assert list(entry.domains) == [domain for domain, _ in bytes_by_domain.most_common(5)]
    assert [(total.name, total.bytes_out) for total, _ in profile.domains] == bytes_by_domain.most_common()
    assert Counter({host.name: host.bytes_out for _, hosts in profile.domains for host in hosts}) == bytes_by_host
    assert Counter({step.start: step.bytes_out for step in profile.traffic}) == bytes_by_step


def test_totals_of_two_periods_share_one_database_connection(api):
    later = ProfileReader(api.database, Period(MIDDLE_PERIOD.until), classic=False)
    middle = ProfileReader(api.database, MIDDLE_PERIOD, classic=False)
    expected = later.read_profile("*")
    assert middle.read_profile("*") != expected
    assert later.read_profile("*") == expected


def test_totals_are_recomputed_after_a_rollback(api, connections):
    reader = ProfileReader(api.database, ALL_TIME, classic=False)
    with pytest.raises(KeyboardInterrupt), api.database.open_transaction():
        reader.read_roster({})
        raise KeyboardInterrupt
    assert reader.read_roster({})[0].connections == len(connections)


def test_evidence_is_the_traffic_of_the_findings_application_to_its_destinations(api):
    finding = Finding(
        id="a",
        app="app1",
        app_key="/usr/bin/app1",
        time=MIDDLE_PERIOD.since,
        first_seen=MIDDLE_PERIOD.since,
        last_seen=MIDDLE_PERIOD.until,
    )
    finding.destinations = ["site1.example", "45.9.2.0/24"]
    finding.indicators = [ListedThreat("site1.example", "malware")]
    matches = [
        connection
        for connection in api.queries.iter_connections()
        if connection.app == "app1" and (connection.domain == "site1.example" or connection.remote_ip == "45.9.2.1")
    ]
    overlapping_ids = [
        connection.id
        for connection in matches
        if connection.end >= MIDDLE_PERIOD.since and connection.start <= MIDDLE_PERIOD.until
    ]
    assert sum(api.findings.read_evidence(finding).values) == len(matches)
    with api.database.open_transaction() as db_connection:
        assert read_connection_ids(db_connection, finding, 5) == overlapping_ids[:5]
        assert read_process_ids(db_connection, finding) == {11: matches[-1].start}


def test_search_accepts_more_items_than_sqlite_has_parameters(api):
    items = [Item("app0", "service", f"45.{index >> 8}.{index & 255}.1", "tcp", 993, "out") for index in range(10_000)]
    expected = [
        connection
        for connection in api.queries.iter_connections()
        if (connection.app, connection.remote_port) == ("app0", 993)
    ]
    assert api.queries.read_connections(QueryScope(), ConnectionSearch(items=tuple(items)), 1000) == expected
