"""The parts of the baseline that are compiled classes, and their stored form."""

import random

import pytest

from netappmine.concepts.periodicity import WINDOW_SIZES
from netappmine.concepts.time_units import SECOND
from netappmine.detection.counters import TrafficClock, VisitSeries
from netappmine.engine.findings.detection_runner import APP_BASELINES
from netappmine.store.database import Database
from netappmine.store.documents import DocumentStore, get_field_types
from tests.support.simulated_traffic import USUAL_TRAFFIC, run_detection_engine


def test_recent_gaps_are_the_latest_ones_oldest_first():
    rng = random.Random(1)
    clock = TrafficClock()
    series = VisitSeries()
    gaps = []
    for _ in range(3 * WINDOW_SIZES[-1]):
        gaps.append(rng.randrange(1, 60 * SECOND))
        clock.advance_to(clock.now + gaps[-1])
        series.add_visit(clock)
        assert series.get_recent_gaps() == gaps[-WINDOW_SIZES[-1] :]
        assert series.get_recent_gaps(5) == gaps[-5:]


def test_stored_series_keep_every_field():
    apps = run_detection_engine(USUAL_TRAFFIC).apps
    with Database() as database, database.open_transaction(write=True) as db_connection:
        APP_BASELINES.save_many(db_connection, apps)
        for actor_key, app in apps.items():
            stored_series = APP_BASELINES.read(db_connection, actor_key).series
            for name, series in app.series.items():
                for field_name in get_field_types(VisitSeries):
                    assert getattr(stored_series[name], field_name) == getattr(series, field_name)


@pytest.mark.parametrize("values", [[], [0] * 6, [0] * 8, ["0"] * 7, 7, None])
def test_stored_counters_with_wrong_fields_are_treated_as_missing(values):
    store = DocumentStore("clock", TrafficClock)
    with Database() as database, database.open_transaction(write=True) as db_connection:
        store.save_many(db_connection, {"valid": [1] * 7, "invalid": values})
        assert store.read(db_connection, "valid").now == 1
        assert store.read(db_connection, "invalid") is None
