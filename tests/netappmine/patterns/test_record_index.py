import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capture.process import Process
from netappmine.concepts.destinations import get_network_prefix
from netappmine.concepts.time_units import SECOND
from netappmine.enrichment.domains import get_registrable_domain
from netappmine.model.items import Item
from netappmine.model.time_periods import Period
from netappmine.model.traffic import QueryScope
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS, store_planned_connections

BROWSER = Process(1, "/bin/IE")


def test_classic_records_of_one_connection_match_table_3_of_the_thesis(create_history):
    start_seconds = START_SECONDS + 8 * 3600
    history = create_history([PlannedConnection(BROWSER, start_seconds, "35.9.20.20", port=80, duration=3600)])
    items = [
        Item("IE", "address", "35.9.20.20"),
        Item("IE", "domain", "35.9.0.0/16"),
        Item("IE", "service", "35.9.20.20", "tcp", 80, "out"),
    ]
    assert list(history.patterns.iter_records(QueryScope(classic=True), "*")) == [
        (start_seconds * SECOND, items),
        ((start_seconds + 3600) * SECOND, items),
    ]


@pytest.mark.parametrize(
    ("ip", "host", "domain"),
    [
        (REMOTE_IP, "a.b.example.co.uk", "example.co.uk"),
        (REMOTE_IP, "me.github.io", "me.github.io"),
        (REMOTE_IP, "www.shop.xn--55qx5d.cn", "shop.xn--55qx5d.cn"),
        (REMOTE_IP, "printer", "printer"),
        (REMOTE_IP, None, "198.51.0.0/16"),
        ("2001:db8:1::5", None, "2001:db8::/32"),
        ("::1", None, "::/32"),
    ],
)
def test_domain_item_is_the_registrable_domain_or_else_the_network(ip, host, domain):
    assert (get_registrable_domain(host) if host else get_network_prefix(ip)) == domain


def test_dataset_records_include_items_of_other_applications(create_history):
    history = create_history(
        [
            PlannedConnection(BROWSER, START_SECONDS, REMOTE_IP),
            PlannedConnection(MAILER, START_SECONDS + 1, REMOTE_IP),
            PlannedConnection(MAILER, START_SECONDS + 50, REMOTE_IP),
        ]
    )
    records = history.patterns.iter_records(QueryScope(), ["IE"])
    assert [{item.app for item in items} for _, items in records] == [{"IE", "mailer"}]


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(0, 9000), st.sampled_from([1, 30, 1400])), min_size=1, max_size=8),
    st.integers(0, 9000),
)
def test_adjacent_periods_partition_records_and_bytes_exactly(intervals, boundary_seconds):
    history = store_planned_connections(
        PlannedConnection(MAILER, START_SECONDS + start, f"10.0.0.{index}", duration=duration)
        for index, (start, duration) in enumerate(intervals)
    )
    boundary = (START_SECONDS + boundary_seconds // 10 * 10) * SECOND
    scopes = [QueryScope(Period(until=boundary)), QueryScope(Period(since=boundary))]
    expected_slices = {time // 10 * 10 for start, duration in intervals for time in (start, start + duration)}
    with history.database:
        records = list(history.patterns.iter_records(QueryScope(), "*"))
        assert [record for scope in scopes for record in history.patterns.iter_records(scope, "*")] == records
        assert {timestamp // SECOND - START_SECONDS for timestamp, _ in records} == expected_slices
        connections = list(history.queries.iter_connections())
        bytes_in = sum(history.queries.read_roster(scope)[0].bytes_in for scope in scopes)
        assert bytes_in == sum(connection.bytes_in for connection in connections)
        later_connections = [connection for connection in connections if connection.end >= boundary]
        assert list(history.queries.iter_connections(scopes[1])) == later_connections
