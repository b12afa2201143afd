from collections import Counter

import pytest

from capture.process import Process
from sample_pcaps.synthesis import PlannedConnection, plan_dns_lookup
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS, store_planned_connections
from tests.support.commands import read_json_rows, run_netappmine

BROWSER = Process(8, "/usr/bin/browser")
CONNECTIONS = [
    PlannedConnection(BROWSER, START_SECONDS, "8.8.4.4", "ad.doubleclick.net", bytes_in=90_000),
    PlannedConnection(MAILER, START_SECONDS + 10, "8.8.4.5", "www.google-analytics.com"),
    PlannedConnection(MAILER, START_SECONDS + 20, "193.99.144.80", "mail.letterbox.example", port=993),
    PlannedConnection(BROWSER, START_SECONDS + 300, REMOTE_IP, bytes_in=900_000),
    plan_dns_lookup(BROWSER, START_SECONDS + 310, "ad.doubleclick.net", "8.8.4.4"),
]


@pytest.fixture(scope="module")
def database_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("breakdown") / "history.db"
    store_planned_connections(CONNECTIONS, path).database.close()
    return path


@pytest.mark.parametrize("filters", [(), ("--app", "mailer"), ("--since", START_SECONDS + 200)])
def test_each_dimension_totals_the_rows_of_the_connections_command(database_path, filters):
    fields = ("bytes_out", "bytes_in")
    expected = Counter()
    for connection in read_json_rows("connections", database_path, *filters):
        for dimension in ("company", "purpose", "country"):
            key = (dimension, connection[dimension])
            expected.update({(*key, "connections"): 1} | {(*key, field): connection[field] for field in fields})
    rows = read_json_rows("breakdown", database_path, *filters)
    assert {
        (row["by"], row["name"], field): row[field] for row in rows for field in ("connections", *fields)
    } == expected


def test_table_has_the_most_traffic_first_and_the_unknown_remainder_last(database_path):
    lines = run_netappmine("breakdown", database_path, "--by", "country", check=True).stdout.splitlines()
    assert [line.split("  ")[0] for line in lines] == ["Country", "US", "DE", "Local or unknown"]
    assert lines[1].endswith("browser, mailer")


@pytest.mark.parametrize("dimension", ["company", "country"])
def test_connections_option_selects_the_connections_of_each_row(database_path, dimension):
    for row in read_json_rows("breakdown", database_path, "--by", dimension):
        connections = read_json_rows("connections", database_path, f"--{dimension}", row["name"] or "unknown")
        assert [connection[dimension] for connection in connections] == [row["name"]] * row["connections"]
