"""The helper's reports, as `BufferedReportWriter` stores them."""

import sqlite3
import threading
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netappmine.concepts.time_units import HOUR, SECOND
from netappmine.engine.api import EngineApi
from netappmine.engine.preprocessor.buffered_writer import BufferedReportWriter
from netappmine.engine.preprocessor.replay import store_replay
from netappmine.model.errors import UserError
from netappmine.model.time_periods import Period
from netappmine.model.traffic import QueryScope
from netappmine.store.database import Database
from tests.support.captures import START_SECONDS, build_pcap, build_tcp_packet, replay_single_connection

START_TIME = START_SECONDS * SECOND
OPEN_CONNECTION = replace(replay_single_connection(build_pcap([build_tcp_packet()])), bytes_out=100, open=True)
PACKETS = st.tuples(
    st.integers(1, 6),  # the connection's serial
    st.integers(1, 8),  # seconds since the previous packet
    st.integers(1, 999),  # size in bytes
    st.sampled_from(["no flush", "failed flush", "flush", "flush"]),  # what follows its report
)


@pytest.fixture
def history(create_history):
    return create_history([])


@pytest.fixture
def writer():
    return BufferedReportWriter()


def read_bytes_out(history, since, until):
    return history.queries.read_summary(QueryScope(Period(since, until))).roster[0].bytes_out


def flush_with_write_error(writer, database):
    with pytest.raises(UserError), database.open_transaction() as db_connection:
        db_connection.exec_driver_sql("PRAGMA query_only = ON")
        writer.flush(database)
    with database.open_transaction() as db_connection:
        db_connection.exec_driver_sql("PRAGMA query_only = OFF")


def test_later_report_adds_bytes_to_its_own_slot_and_leaves_earlier_slots_unchanged(history, writer):
    writer.add_report(START_TIME, True, [(1, OPEN_CONNECTION)], [])
    for hour, previous_total, total in ((1, 100, 600_000_100), (2, 600_000_100, 600_000_150)):
        now = START_TIME + hour * HOUR
        update = replace(OPEN_CONNECTION, end=now, bytes_out=total, activity=(now, previous_total, 0))
        writer.add_report(now, True, [(1, update)], [])
        writer.flush(history.database)
        assert read_bytes_out(history, START_TIME, START_TIME + HOUR) == 100
        assert read_bytes_out(history, START_TIME + HOUR, START_TIME + HOUR + SECOND) == 600_000_000
        assert [start for start, _ in history.patterns.iter_records(QueryScope(), "*")] == [START_TIME, now]


@pytest.mark.parametrize("cause", ["reported end", "new helper", "new monitor"])
def test_open_connection_is_closed_by_its_end_or_a_restart(history, writer, cause):
    writer.add_report(START_TIME, True, [(1, OPEN_CONNECTION)], [])
    writer.flush(history.database)
    assert next(history.queries.iter_connections()).open
    if cause == "reported end":
        writer.add_report(START_TIME, True, [], [1])
    elif cause == "new helper":
        writer.start_helper_run(START_TIME)
    else:
        BufferedReportWriter().attach_database(history.database)
    writer.flush(history.database)
    assert not next(history.queries.iter_connections()).open


@settings(max_examples=40)
@given(st.lists(PACKETS, min_size=1, max_size=40))
def test_random_reports_with_write_errors_store_the_same_as_a_replay(packets):
    writer = BufferedReportWriter()
    now = START_TIME
    connections = {}
    slot_starts = {}
    with EngineApi(Database()) as live, EngineApi(Database()) as replayed:
        for serial, gap_seconds, size, next_action in packets:
            now += gap_seconds * SECOND
            empty = replace(OPEN_CONNECTION, local_port=serial, start=now, packets=0, bytes_out=0)
            previous = connections.get(serial, empty)
            new_activity = ()
            if now - slot_starts.setdefault(serial, now) >= 5 * SECOND:
                new_activity = (now, previous.bytes_out, 0)
                slot_starts[serial] = now
            current = replace(previous, end=now, packets=previous.packets + 1, bytes_out=previous.bytes_out + size)
            connections[serial] = replace(current, activity=previous.activity + new_activity)
            writer.add_report(now, True, [(serial, replace(current, activity=new_activity))], [])
            if next_action == "failed flush":
                flush_with_write_error(writer, live.database)
            elif next_action == "flush":
                writer.flush(live.database)
        writer.flush(live.database)
        store_replay(replayed.database, [list(connections.values())])
        assert list(live.queries.iter_connections()) == list(replayed.queries.iter_connections())
        for until in range(START_TIME + 10 * SECOND, now, 20 * SECOND):
            assert read_bytes_out(live, START_TIME, until) == read_bytes_out(replayed, START_TIME, until)


def test_withdrawn_connection_is_deleted(history, writer):
    for update in ((1, OPEN_CONNECTION), (1, None), (2, replace(OPEN_CONNECTION, local_port=9))):
        writer.add_report(START_TIME, True, [update], [])
        writer.flush(history.database)
    assert [connection.local_port for connection in history.queries.iter_connections()] == [9]


def test_flush_of_locked_database_waits_for_the_lock(create_history, writer, tmp_path):
    path = tmp_path / "history.db"
    history = create_history([], path)
    writer.add_report(START_TIME, True, [(1, OPEN_CONNECTION)], [])
    with closing(sqlite3.connect(path, check_same_thread=False)) as other_connection:
        other_connection.execute("BEGIN IMMEDIATE")
        release_timer = threading.Timer(0.2, other_connection.rollback)
        release_timer.start()
        writer.flush(history.database)
        release_timer.join()
    assert len(list(history.queries.iter_connections())) == 1


def test_suspend_or_clock_change_between_reports_is_not_monitored_time(history, writer):
    writer.start_helper_run(START_TIME)
    for seconds in (4, 8, 9000, 9004, 500, 504):
        writer.add_report(START_TIME + seconds * SECOND, True, [], [])
        writer.flush(history.database)
    assert history.queries.read_monitored_periods() == [
        Period(START_TIME + since * SECOND, START_TIME + until * SECOND + 1)  # `until` is exclusive
        for since, until in ((0, 8), (500, 504), (9000, 9004))
    ]
