import random
from itertools import batched

import pytest

from capture.process import Process
from netappmine.concepts.time_units import SECOND
from netappmine.engine.api import EngineApi
from netappmine.engine.preprocessor.replay import store_replay
from netappmine.model.search import ConnectionSearch
from netappmine.model.time_periods import Period
from netappmine.model.traffic import QueryScope
from netappmine.store.database import Database
from sample_pcaps.synthesis import PlannedConnection, derive_address
from tests.support.captures import MAILER, START_SECONDS
from tests.support.simulated_traffic import convert_to_connection

SORT_KEY_FUNCTIONS = {
    "start": lambda row: row.start,
    "length": lambda row: row.end - row.start,
    "app": lambda row: row.app,
    "host": lambda row: row.host,
    "address": lambda row: tuple(map(int, row.remote_ip.split("."))),
    "service": lambda row: row.remote_port,
    "country": lambda row: row.country or "",
    "company": lambda row: row.company or row.owner or "",
    "sent": lambda row: row.bytes_out,
    "received": lambda row: row.bytes_in,
}


def generate_connection(rng):
    host = f"h{rng.randrange(40)}.example"
    planned = PlannedConnection(
        process=Process(1, f"/bin/app{rng.randrange(5)}"),
        start=START_SECONDS + rng.uniform(0, 9000),
        ip=derive_address(host),
        host=host,
        port=rng.choice((22, 443, 993)),
        bytes_out=rng.randrange(999),
        bytes_in=rng.randrange(999),
        duration=rng.lognormvariate(3, 2),
    )
    return convert_to_connection(planned)


@pytest.fixture(scope="module")
def queries():
    """The queries on 600 connections whose ids are not in the order of their start."""
    rng = random.Random(1)
    connections = [generate_connection(rng) for _ in range(600)]
    with EngineApi(Database()) as api:
        store_replay(api.database, map(list, batched(connections, 50, strict=True)))
        yield api.queries


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("sort_key", SORT_KEY_FUNCTIONS)
def test_sorted_search_equals_python_sort(queries, sort_key, descending):
    period = Period((START_SECONDS + 2000) * SECOND, (START_SECONDS + 7000) * SECOND)
    rows = [row for row in queries.iter_connections() if row.end >= period.since and row.start < period.until]
    expected = sorted(rows, key=lambda row: (SORT_KEY_FUNCTIONS[sort_key](row), row.start), reverse=descending)
    search = ConnectionSearch(sort_key=sort_key, descending=descending)
    for limit in (None, 1, 3, 30, 1000):
        assert queries.read_connections(QueryScope(period), search, limit) == expected[:limit]


@pytest.mark.parametrize(
    ("text", "is_match"),
    [
        ("APP3 993", lambda row: row.app == "app3" and (row.remote_port == 993 or "993" in row.remote_ip)),
        ("h1 tcp out", lambda row: row.host.startswith("h1")),
        ("198.19.", lambda row: row.remote_ip.startswith("198.19.")),
        ("udp", lambda row: False),
        ("h_.ex%", lambda row: False),
    ],
)
def test_text_search_returns_connections_that_match_every_word(queries, text, is_match):
    expected = list(filter(is_match, queries.iter_connections()))
    assert list(queries.iter_connections(search=ConnectionSearch(text=text))) == expected


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("sort_key", ["address", "host"])
def test_addresses_sort_by_all_128_bits_with_ipv4_first(sort_key, descending):
    addresses = [
        *("9.0.0.1", "10.0.0.2", "10.0.0.10", "224.0.0.251", "::1", "64:ff9b::808:808"),
        *("2001:db8::2", "2001:db8::10", "2001:db8::1:0:0:1", "2001:db8::8000:0:0:1", "2001:db8:0:1::1"),
        *("fd00::1", "fe80::1", "ff02::fb"),
    ]
    shuffled = random.Random(1).sample(addresses * 3, 3 * len(addresses))
    planned = [PlannedConnection(MAILER, START_SECONDS + index, address) for index, address in enumerate(shuffled)]
    expected = sorted(shuffled, key=addresses.index, reverse=descending)
    search = ConnectionSearch(sort_key=sort_key, descending=descending)
    with EngineApi(Database()) as api:
        store_replay(api.database, [[connection] for connection in map(convert_to_connection, planned)])
        for limit in (None, *range(1, 20)):
            rows = api.queries.iter_connections(search=search, limit=limit)
            assert [row.remote_ip for row in rows] == expected[:limit]
