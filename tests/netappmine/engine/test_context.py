"""The caches of `EngineContext` give the same results as a newly opened database."""

import pytest

from netappmine.concepts.time_units import DAY, MINUTE
from netappmine.engine.api import EngineApi
from netappmine.engine.queries import profiles
from netappmine.model.applications import ALL_APPS
from netappmine.model.traffic import QueryScope
from netappmine.store.database import Database
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS, store_planned_connections

DEFAULT_SCOPE = QueryScope()
SCOPES = (
    DEFAULT_SCOPE,
    QueryScope(trailing_duration=10 * MINUTE),
    QueryScope(trailing_duration=30 * DAY),
    QueryScope(classic=True),
    QueryScope(support=(1, 2)),
)


def store_connections(path, minutes):
    connections = [PlannedConnection(MAILER, START_SECONDS + 60 * minute, REMOTE_IP) for minute in minutes]
    store_planned_connections(connections, path).database.close()


def read_results(api, scope):
    return (
        api.queries.read_summary(scope),
        api.queries.read_profile(scope, ALL_APPS),
        api.queries.read_breakdown(scope),
        api.applications.read_roster_tree(scope),
        api.patterns.mine_patterns_by_app(scope),
        api.changes.read_changes(scope, None),
    )


def assert_results_are_current(api, scope):
    with EngineApi(Database(api.database.path)) as new_api:
        assert read_results(api, scope) == read_results(new_api, scope)


@pytest.fixture
def api(tmp_path):
    store_connections(tmp_path / "history.db", range(40))
    with EngineApi(Database(tmp_path / "history.db")) as api:
        yield api


def test_results_do_not_depend_on_earlier_scopes(api):
    for scope in (*SCOPES, *reversed(SCOPES)):
        assert_results_are_current(api, scope)


def test_default_scope_is_cached_while_another_is_in_use_until_the_history_changes(api):
    profile = read_results(api, DEFAULT_SCOPE)[1]
    read_results(api, SCOPES[1])
    assert read_results(api, DEFAULT_SCOPE)[1] is profile
    read_results(api, SCOPES[1])
    store_connections(api.database.path, range(40, 50))
    assert_results_are_current(api, DEFAULT_SCOPE)


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("added_minutes", [(), range(40, 50)])
def test_results_are_current_after_a_rename(api, scope, added_minutes):
    read_results(api, DEFAULT_SCOPE)
    read_results(api, scope)
    if added_minutes:
        store_connections(api.database.path, added_minutes)
    api.applications.rename_app("mailer", "Mail")
    assert_results_are_current(api, scope)
    assert_results_are_current(api, DEFAULT_SCOPE)


def test_timeline_from_another_thread_equals_the_direct_one(api, monkeypatch):
    expected = read_results(api, DEFAULT_SCOPE)
    monkeypatch.setattr(profiles, "MIN_BYTES_FOR_PREFETCH", 0)
    with EngineApi(Database(api.database.path)) as new_api:
        assert read_results(new_api, DEFAULT_SCOPE) == expected
