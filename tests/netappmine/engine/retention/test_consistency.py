"""Random sequences of pruning and erasure keep the derived tables consistent with the remaining connections."""

import random
from collections import Counter

import pytest

from capture.process import Process
from netappmine.concepts.time_units import DAY, SLICE
from netappmine.engine.retention import pruning
from netappmine.model.time_periods import Period
from sample_pcaps.synthesis import PlannedConnection, derive_address, plan_dns_lookup
from tests.netappmine.engine.retention.helpers import (
    DAY_SECONDS,
    START_TIME,
    plan_proxied_connections,
    run_pruning,
    run_query,
)
from tests.support.captures import START_SECONDS

DAY_COUNT = 6
PROCESSES = [Process(10 + index, f"/opt/{name}") for index, name in enumerate(["alpha", "beta", "gamma"])]


def plan_random_connections(rng):
    """Return bursts of direct, proxied and unidentified connections. Some span several slices or days."""
    planned = []
    for _ in range(25):
        burst_start = START_SECONDS + rng.uniform(0, DAY_COUNT * DAY_SECONDS)
        for _ in range(rng.randint(1, 8)):
            process = rng.choice(PROCESSES)
            start = burst_start + rng.uniform(0, 25)
            host = f"h{rng.randrange(3)}.{rng.choice([f'own{process.pid}', 'shared'])}.example"
            seconds = rng.choice([0.5, 0.5, 12, 40, 4000, DAY_SECONDS])
            match rng.randrange(4):
                case 0:
                    planned += plan_proxied_connections(process, start, host)
                case 1:
                    planned.append(plan_dns_lookup(process, start, host, derive_address(host)))
                    planned.append(PlannedConnection(None, start + 1, derive_address(host), duration=seconds))
                case _:
                    planned.append(
                        PlannedConnection(
                            process, start, derive_address(host), rng.choice([host, None]), duration=seconds
                        )
                    )
    return planned


def apply_random_operation(rng, history):
    since = START_TIME + rng.randrange(DAY_COUNT * DAY)
    period = Period(since, since + rng.randrange(1, 2 * DAY))
    app_names = [rng.choice(["alpha", "beta", "gamma"])]
    match rng.randrange(5):
        case 0:
            run_pruning(history, keep_days=rng.randint(3, DAY_COUNT))
        case 1:
            run_pruning(history, max_bytes=history.database.get_used_bytes() - 1)
        case 2:
            history.retention.erase_history(period, [])
        case 3:
            history.retention.erase_history(period, app_names)
        case 4:
            history.retention.erase_history(Period(), app_names)


def assert_records_match(history):
    expected = Counter()
    for start, end, contact_id in run_query(history, 'SELECT start, "end", contact_id FROM connection_rows'):
        expected[start // SLICE, contact_id, "opened"] += 1
        if end // SLICE != start // SLICE:
            expected[end // SLICE, contact_id, "ended"] += 1
    actual = Counter()
    for slice_index, contact_id, opened_count, ended_count in run_query(history, "SELECT * FROM records"):
        assert opened_count or ended_count
        actual[slice_index, contact_id, "opened"] = opened_count
        actual[slice_index, contact_id, "ended"] = ended_count
    assert actual == expected


def assert_references_are_valid(history):
    assert run_query(history, "PRAGMA foreign_key_check") == []
    assert run_query(history, "SELECT id FROM contacts EXCEPT SELECT contact_id FROM connection_rows") == []
    assert run_query(history, "SELECT id FROM programs EXCEPT SELECT program_id FROM connection_rows") == []


def assert_seen_times_cover_connections(history):
    """No remaining connection is outside the times of its program, application or first contact."""
    query = """
        SELECT c.id FROM connection_rows AS c
        JOIN programs ON programs.id = c.program_id
        JOIN contacts ON contacts.id = c.contact_id
        JOIN actors ON actors.id = contacts.actor_id
        JOIN apps ON apps.id = actors.app_id
        LEFT JOIN first_contacts AS f ON f.actor_id = actors.id AND f.name_id = coalesce(host_id, contacts.domain_id)
        WHERE (max(programs.first_seen, apps.first_seen, f.first_seen) <= c.start AND c."end" <= last_seen) IS NOT 1
    """
    assert run_query(history, query) == []


@pytest.mark.parametrize("seed", range(8))
def test_derived_tables_match_the_remaining_connections(create_history, monkeypatch, seed):
    monkeypatch.setattr(pruning, "BATCH_ROW_COUNT", 40)
    monkeypatch.setattr(pruning, "ORPHAN_BATCH_ROW_COUNT", 7)
    monkeypatch.setattr(pruning, "MIN_PRUNED_FRACTION", 0.1)
    rng = random.Random(seed)
    history = create_history(plan_random_connections(rng))
    for _ in range(5):
        apply_random_operation(rng, history)
        assert_records_match(history)
        assert_references_are_valid(history)
        assert_seen_times_cover_connections(history)
