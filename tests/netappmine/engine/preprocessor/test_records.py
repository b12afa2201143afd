"""The stored records and first-seen times equal those recomputed from the connections, whatever changes them."""

from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from capture.connection import Connection
from capture.process import Ancestor, Process
from netappmine.concepts.time_units import DAY, HOUR, SECOND, SLICE
from netappmine.engine.preprocessor import live, replay
from netappmine.engine.preprocessor.buffered_writer import BufferedReportWriter
from netappmine.engine.preprocessor.replay import store_replay
from netappmine.engine.preprocessor.report_batch import BlockedConnection
from netappmine.model.time_periods import Period
from netappmine.store.connection_deletion import delete_connections
from netappmine.store.database import Database
from netappmine.store.records import rebuild_records
from netappmine.store.schema import connection_rows
from netappmine.store.time_filters import build_overlap_filter

START_TIME = 1_767_571_200 * SECOND
SCRIPT = Ancestor(pid=9, path="/usr/bin/bash", args=("bash", "/opt/backup/nightly.sh"))
PROCESSES = (None, Process(10, "/opt/notes/notes"), Process(11, "/usr/bin/curl", ancestors=(SCRIPT,)))
HOSTS = (None, "a.example.org", "b.example.org", "example.net")
ADDRESSES = ("8.8.4.4", "192.168.1.9", "2001:db8::1", "::ffff:8.8.4.4")


@pytest.fixture
def database(monkeypatch):
    monkeypatch.setattr(live, "CACHE_SIZE", 8)
    monkeypatch.setattr(replay, "CACHE_SIZE", 8)
    with Database() as database:
        yield database


def generate_connection(rng, local_port):
    start = START_TIME + rng.randrange(40) * 5 * SECOND - rng.randrange(2)
    end = start + rng.choice([0, 1, 4 * SECOND, SLICE, 45 * SECOND, HOUR])
    host = rng.choice(HOSTS)
    return Connection(
        proto="tcp",
        local_ip="192.168.1.2",
        local_port=local_port,
        remote_ip=rng.choice(ADDRESSES),
        remote_port=443,
        direction=rng.choice(["out", "out", "in"]),
        start=start,
        end=end,
        packets=4,
        bytes_out=300,
        bytes_in=500,
        host=host,
        host_source=host and "tls",
        client=None,
        process=rng.choice(PROCESSES),
        activity=(end, 100, 100) if end - start >= SLICE else (),
        lookups=(start, "a.example.org", 1, end, "c.example.org", 2)[: 3 * rng.randrange(3)],
        zone=rng.choice([None, "internet", "lan"]),
    )


def query_rows(database, query):
    with database.open_transaction() as db_connection:
        return [tuple(row) for row in db_connection.exec_driver_sql(query)]


def assert_derived_rows_match(database):
    opened_counts = Counter()
    ended_counts = Counter()
    first_contacts = {}
    first_seen_by_app = {}
    for start, end, contact_id, actor_id, name_id, *app_ids in query_rows(
        database,
        """SELECT start, "end", contact_id, actor_id, coalesce(host_id, domain_id), app_id, behalf_id
        FROM connection_rows JOIN contacts ON contacts.id = contact_id JOIN actors ON actors.id = actor_id
        ORDER BY start""",
    ):
        opened_counts[start // SLICE, contact_id] += 1
        if end // SLICE != start // SLICE:
            ended_counts[end // SLICE, contact_id] += 1
        first_contacts.setdefault((actor_id, name_id), start)
        for app_id in filter(None, app_ids):
            first_seen_by_app.setdefault(app_id, start)
    expected_records = sorted((*key, opened_counts[key], ended_counts[key]) for key in opened_counts + ended_counts)
    assert query_rows(database, "SELECT * FROM records ORDER BY 1, 2") == expected_records
    stored = query_rows(database, "SELECT actor_id, name_id, first_seen FROM first_contacts")
    assert {(actor_id, name_id): first_seen for actor_id, name_id, first_seen in stored} == first_contacts
    assert dict(query_rows(database, "SELECT id, first_seen FROM apps WHERE first_seen")) == first_seen_by_app
    assert query_rows(database, "PRAGMA foreign_key_check") == []
    duplicate_contacts = """SELECT ip FROM contacts
        GROUP BY actor_id, address_key, proto, port, direction, host_id, zone HAVING count(*) > 1"""
    assert query_rows(database, duplicate_contacts) == []


@pytest.mark.parametrize("seed", range(8))
def test_records_follow_late_updated_withdrawn_and_blocked_connections(database, seed):
    rng = Random(seed)
    writer = BufferedReportWriter()
    open_connections = {}
    expected_packet_count = 0
    for serial in range(1, 80):
        action = rng.choice(["open", "open", "extend", "reassign", "withdraw", "end", "block"])
        old_serial = rng.choice([*open_connections]) if open_connections else None
        connection = generate_connection(rng, serial)
        if action == "block":
            writer.add_blocked_connection(BlockedConnection(replace(connection, packets=0), rule_id=1))
        elif action == "open" or old_serial is None:
            open_connections[serial] = connection
            expected_packet_count += connection.packets
            writer.add_report(START_TIME, True, [(serial, connection)], [])
        elif action == "withdraw":
            expected_packet_count -= open_connections.pop(old_serial).packets
            writer.add_report(START_TIME, True, [(old_serial, None)], [])
        elif action == "end":
            del open_connections[old_serial]
            writer.add_report(START_TIME, True, [], [old_serial])
        else:
            old = open_connections[old_serial]
            end = old.end + rng.randrange(20) * SECOND
            new = replace(old, end=end, packets=old.packets + 1, activity=(), lookups=())
            if action == "reassign":
                new = replace(new, host=connection.host, process=connection.process)
            open_connections[old_serial] = new
            expected_packet_count += 1
            writer.add_report(START_TIME, True, [(old_serial, new)], [])
        if rng.random() < 0.5:
            writer.flush(database)
            assert_derived_rows_match(database)
            assert query_rows(database, "SELECT total(packets) FROM connections") == [(expected_packet_count,)]


@pytest.mark.parametrize("seed", range(8))
def test_repeated_and_overlapping_replays_store_each_connection_once(database, seed):
    rng = Random(seed)
    connections = [generate_connection(rng, port) for port in range(1, 150)]
    expected_packets = {}
    for _ in range(4):
        sample = [
            replace(connection, end=connection.start, packets=1, activity=()) if rng.random() < 0.4 else connection
            for connection in rng.sample(connections, 120)
        ]
        old_count = len(expected_packets)
        for connection in sample:
            port = connection.local_port
            expected_packets[port] = max(connection.packets, expected_packets.get(port, 0))
        assert store_replay(database, [sample[:10], [], sample[10:]]) == len(expected_packets) - old_count
        assert query_rows(database, "SELECT local_port, packets FROM connections ORDER BY 1") == sorted(
            expected_packets.items()
        )
        assert_derived_rows_match(database)


@pytest.mark.parametrize("seed", range(8))
def test_deleting_and_rebuilding_a_period_keeps_records_correct(database, seed):
    rng = Random(seed)
    connections = [generate_connection(rng, port) for port in range(1, 60)]
    store_replay(database, [connections])
    since = START_TIME + rng.choice([0, 0, HOUR]) + rng.randrange(200 * SECOND)
    period = Period(since, since + rng.randrange(1, 30 * SECOND))
    expected_count = sum(connection.end >= since and connection.start < period.until for connection in connections)
    with database.open_transaction(write=True) as db_connection:
        db_connection.exec_driver_sql(f"UPDATE records SET opened_count = 99 WHERE slice = {since // SLICE}")
        rebuild_records(db_connection, period)
        assert_derived_rows_match(database)
        assert delete_connections(db_connection, build_overlap_filter(period)) == expected_count
    assert_derived_rows_match(database)


def test_first_seen_times_can_outlast_their_connection(database):
    first = replace(generate_connection(Random(0), 1), start=START_TIME, end=START_TIME, activity=(), lookups=())
    store_replay(database, [[first, replace(first, start=START_TIME + DAY, end=START_TIME + DAY)]])
    with database.open_transaction(write=True) as db_connection:
        assert delete_connections(db_connection, connection_rows.c.start == START_TIME, keep_first_seen=True) == 1
    assert query_rows(database, "SELECT first_seen FROM first_contacts UNION SELECT first_seen FROM apps") == [
        (START_TIME,)
    ]


def test_stored_program_has_the_keys_of_its_ancestors(database):
    store_replay(database, [[replace(generate_connection(Random(0), 1), process=PROCESSES[2])]])
    ancestors = "SELECT apps.name FROM programs, json_each(ancestor_keys) AS keys JOIN apps ON apps.key = keys.value"
    assert query_rows(database, ancestors) == [("nightly.sh",)]


def test_contacts_sort_by_address_with_ipv4_first(database):
    expected = ["9.0.0.1", "10.0.0.2", "200.1.1.1", "::1", "2001:db8::9", "2001:db8::10", "fe80::1"]
    connection = generate_connection(Random(0), 1)
    store_replay(database, [[replace(connection, remote_ip=ip) for ip in sorted(expected)]])
    assert query_rows(database, "SELECT ip FROM contacts ORDER BY address_key") == [(ip,) for ip in expected]
