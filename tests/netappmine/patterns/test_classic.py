import random

from netappmine.concepts.time_units import MINUTE
from netappmine.presentation.patterns import format_pattern_summary
from sample_pcaps.synthesis import PlannedConnection, derive_address
from tests.netappmine.patterns.traffic_plans import AGENT, mine_app_patterns
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS


def mine_classic_patterns(history, app="mailer"):
    return mine_app_patterns(history, app, classic=True)


def build_mail_checks(count, address_count=1):
    host = "imap.example.org"
    return [
        PlannedConnection(MAILER, START_SECONDS + 300 * index, derive_address(host, index % address_count), host, 993)
        for index in range(count)
    ]


def test_periodic_connection_is_one_pattern_with_three_items_and_an_interval(create_history):
    result = mine_classic_patterns(create_history(build_mail_checks(40)))
    (pattern,) = result.patterns
    assert (
        format_pattern_summary(pattern, result) == "mailer contacts imap.example.org on TCP 993. In 40 of 40 records."
    )
    assert (len(pattern.parts), len(pattern.items), pattern.interval) == (1, 3, 5 * MINUTE)


def test_host_with_two_addresses_has_a_maximal_pattern_for_each(create_history):
    result = mine_classic_patterns(create_history(build_mail_checks(40, address_count=2)))
    assert [pattern.count for pattern in result.patterns if pattern.is_maximal] == [20, 20]


def test_default_support_of_one_fifth_is_inclusive(create_history):
    rare_plan = [PlannedConnection(MAILER, START_SECONDS + 100 + 300 * index, REMOTE_IP) for index in range(7)]

    def mine_counts(mail_count):
        result = mine_classic_patterns(create_history(build_mail_checks(mail_count) + rare_plan))
        return {pattern.count for pattern in result.patterns}

    assert mine_counts(28) == {28, 7}
    assert mine_counts(29) == {29}


def test_small_dataset_lists_distinct_records_without_high_ports(create_history):
    plan = [
        PlannedConnection(MAILER, START_SECONDS + 60 * index, REMOTE_IP, port=(999, 1000)[index % 2])
        for index in range(15)
    ]
    assert sorted(len(pattern.items) for pattern in mine_classic_patterns(create_history(plan)).patterns) == [2, 3]


def test_dense_dataset_returns_partial_result_marked_as_truncated(create_history):
    rng = random.Random(2)
    plan = [
        PlannedConnection(AGENT, START_SECONDS + 10 * slice_index, f"10.{network}.0.1")
        for slice_index in range(60)
        for network in range(50)
        if rng.random() < 0.8
    ]
    result = mine_classic_patterns(create_history(plan), "agent")
    assert result.is_truncated
    assert result.patterns


def test_network_scan_returns_pattern_of_maximum_size_marked_as_truncated(create_history):
    plan = [
        PlannedConnection(
            MAILER, START_SECONDS + index / 1000, f"10.0.{index // 250}.{index % 250}", port=22, bytes_out=0, bytes_in=0
        )
        for index in range(1500)
    ]
    result = mine_classic_patterns(create_history(plan))
    assert result.is_truncated
    assert [len(pattern.items) for pattern in result.patterns] == [2000]
