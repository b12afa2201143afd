"""Lists match a stored host by its CNAME targets, in every query."""

import pytest

from netappmine.concepts.time_units import SECOND
from netappmine.engine.blocklists import blocklist_downloads
from netappmine.engine.queries import live_traffic
from netappmine.enrichment.list_matcher import ListMatcher
from netappmine.model.lists import ListInfo
from netappmine.model.time_periods import Period
from netappmine.model.traffic import QueryScope
from netappmine.store.cnames import MAX_TARGETS, add_cnames, read_cnames
from netappmine.store.paths import get_lists_directory
from sample_pcaps.synthesis import PlannedConnection, plan_dns_lookup
from tests.capture.payloads import build_dns_response
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS
from tests.support.simulated_traffic import convert_to_connection

HOST = "stats.news.example"
TARGET = "edge.listed.example"


@pytest.fixture(autouse=True)
def threat_list(tmp_path, private_home):
    path = tmp_path / "list.txt"
    path.write_text("listed.example\n")
    blocklist_downloads.download_list(ListInfo("feed", "threat", str(path)), 1)


@pytest.fixture
def history(create_history):
    planned = [
        plan_dns_lookup(MAILER, START_SECONDS, HOST, REMOTE_IP)._replace(response=build_dns_response(HOST, TARGET))
    ]
    return create_history(
        [
            *planned,
            *(PlannedConnection(MAILER, START_SECONDS + 1 + 600 * index, REMOTE_IP, HOST) for index in range(30)),
        ]
    )


def test_connections_match_by_cname(history):
    assert {tuple(row.lists) for row in history.queries.iter_connections() if row.host == HOST} == {("feed",)}


def test_profile_matches_by_cname(history):
    (domain,) = history.queries.read_listed_domains(QueryScope(), "mailer")
    assert [(host.name, host.is_threat) for host in domain.hosts] == [(HOST, True)]


def test_patterns_match_by_cname(history):
    (pattern,) = history.patterns.mine_patterns(QueryScope(), "mailer").patterns
    assert [part.list_kind for part in pattern.parts] == ["threat"]


def test_threat_finding_matches_by_cname(history):
    (reviewed,) = history.findings.get_review(QueryScope()).findings
    assert HOST in reviewed.finding.destinations
    assert reviewed.finding.is_alarm


def test_live_activity_matches_by_cname():
    connection = convert_to_connection(PlannedConnection(MAILER, START_SECONDS, REMOTE_IP, HOST))
    connection.cnames = (TARGET,)
    (activity,) = live_traffic.build_top_talkers(
        [live_traffic.TrafficDelta(0, 1, connection, 60, 0)],
        SECOND,
        lambda keys: {},
        ListMatcher(get_lists_directory()),
    )
    assert activity.lists == ("feed",)


def test_targets_accumulate_up_to_the_limit(history):
    targets = [f"edge{index}.example" for index in range(MAX_TARGETS)]
    with history.database.open_transaction(write=True) as db_connection:
        add_cnames(db_connection, [(HOST, (targets[0],))])
        assert read_cnames(db_connection, [HOST, "other.example", None]) == {HOST: (TARGET, targets[0])}
        add_cnames(db_connection, [(HOST, (target,)) for target in targets])
        assert read_cnames(db_connection, [HOST]) == {HOST: tuple(targets)}


def test_targets_are_deleted_with_their_host(history):
    history.retention.erase_history(Period(), [])
    with history.database.open_transaction() as db_connection:
        assert read_cnames(db_connection, [HOST]) == {}
