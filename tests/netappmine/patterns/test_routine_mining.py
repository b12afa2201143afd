"""Routines come from the stored records, through FP-Tail."""

import random
from itertools import combinations

import pytest
from sqlalchemy import delete

from netappmine.concepts.time_units import SECOND
from netappmine.engine.patterns.pattern_sources import mine_routines
from netappmine.mining import itemsets, mine
from netappmine.mining.selection import MAX_CLOSED_ITEMSETS, mine_closed_itemsets
from netappmine.model.errors import UserError
from netappmine.model.time_periods import ALL_TIME, Period
from netappmine.store.schema import contacts, records
from tests.netappmine.patterns.traffic_plans import DAY, HOUR, build_connection, generate_times, mine_routines_by_leader
from tests.support.captures import START_SECONDS

HOSTS = ["a.example", "b.example", "c.example"]


def build_visits(times, hosts, step=0.4):
    return [build_connection(time + index * step, host) for time in times for index, host in enumerate(hosts)]


def mine_hosts(history, period=ALL_TIME):
    return sorted(routine.hosts for routine in mine_routines(history.database, period, None)["browser"].patterns)


def test_without_fp_tail_no_routine_has_two_destinations(create_history, monkeypatch):
    history = create_history(build_visits(range(0, DAY, HOUR), HOSTS))
    assert mine_hosts(history) == [HOSTS]
    monkeypatch.setitem(itemsets.MINERS, "fp-tail", lambda context: None)
    assert mine_hosts(history) == [[host] for host in HOSTS]


def test_without_stored_records_there_is_no_routine(create_history):
    history = create_history(build_visits(range(0, DAY, HOUR), HOSTS))
    with history.database.open_transaction(write=True) as db_connection:
        db_connection.execute(delete(records))
    assert mine_hosts(history) == []


@pytest.mark.parametrize("contact_id", [1, 3])
def test_missing_contact_is_reported_as_damage(create_history, contact_id):
    history = create_history(build_visits(range(0, DAY, HOUR), HOSTS))
    with history.database.open_transaction(write=True) as db_connection:
        db_connection.execute(delete(contacts).where(contacts.c.id == contact_id))
    with pytest.raises(UserError, match="is damaged"):
        mine_hosts(history)


@pytest.mark.parametrize("step", [0.4, 4])
@pytest.mark.parametrize("offset", [0, 4.9, 9.3, 9.9])
def test_slice_boundary_does_not_split_routine(create_history, offset, step):
    history = create_history(build_visits([hour * HOUR + offset for hour in range(12)], HOSTS, step))
    (routine,) = mine_routines_by_leader(history).values()
    assert (routine.hosts, routine.count, routine.totals.connection_count) == (HOSTS, 12, 36)


def test_adjacent_records_do_not_join_visits_that_are_far_apart(create_history):
    history = create_history(build_visits(range(0, DAY, HOUR), HOSTS[:2], step=19))
    assert mine_hosts(history) == [["a.example"], ["b.example"]]


def test_routine_contained_in_a_frequent_itemset_is_not_maximal(create_history):
    plan = build_visits(generate_times(1, HOUR, 4 * DAY), ["a.example"])
    plan += build_visits(generate_times(2, 2 * HOUR, 4 * DAY), ["b.example", "a.example"])
    plan += build_visits(generate_times(3, HOUR, 4 * DAY), ["c.example"])
    routines = mine_routines_by_leader(create_history(plan))
    assert {tuple(routine.hosts): routine.is_maximal for routine in routines.values()} == {
        ("a.example",): False,
        ("b.example", "a.example"): True,
        ("c.example",): True,
    }


def test_page_with_many_unreliable_third_parties_is_one_routine(create_history):
    rng = random.Random(1)
    third_parties = [f"{first}{second}.example" for first, second in combinations("abcdefghij", 2)]
    plan = []
    for time in generate_times(1, HOUR, 3 * DAY, min_gap=300):
        loaded_hosts = [host for host in third_parties if rng.random() < 0.85]
        plan += build_visits([time], ["site.example", *loaded_hosts], step=0.1)
    ((leader, routine),) = mine_routines_by_leader(create_history(plan)).items()
    assert (leader, set(routine.hosts[1:])) == ("site.example", set(third_parties))


def test_partitioned_mining_gives_every_frequent_item_with_exact_counts():
    rng = random.Random(1)
    rows = [[item for item in range(20) if rng.random() < 0.8] for _ in range(40)]
    assert len(mine(rows, min_count=10, target="closed")) > MAX_CLOSED_ITEMSETS
    closed = mine_closed_itemsets(rows, 10)
    assert {item for items, _ in closed for item in items} == set(range(20))
    assert all(count == sum(set(items) <= set(row) for row in rows) for items, count in closed)


def test_connection_that_spans_the_period_is_a_routine(create_history):
    history = create_history([build_connection(0, "gate.example", duration=10 * HOUR)])
    period = Period((START_SECONDS + HOUR) * SECOND, (START_SECONDS + 3 * HOUR) * SECOND)
    assert mine_hosts(history, period) == [["gate.example"]]


def test_batches_do_not_change_the_result(create_history, monkeypatch):
    history = create_history(build_visits(generate_times(1, HOUR, DAY), HOSTS, step=0))
    expected = mine_routines(history.database, ALL_TIME, None)
    monkeypatch.setattr("netappmine.engine.patterns.mining_inputs.BATCH_SIZE", 2)
    assert mine_routines(history.database, ALL_TIME, None) == expected
