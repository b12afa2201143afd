"""Generate large history databases directly from connections, which is faster than replaying packets."""

import random
from collections.abc import Iterator
from itertools import batched
from pathlib import Path

from benchmarks.support.paths import ensure_input_file
from capture.connection import Connection
from capture.process import Process
from netappmine.concepts.time_units import DAY, HOUR, MINUTE, SECOND
from netappmine.engine.api import EngineApi
from netappmine.engine.preprocessor.replay import store_replay
from netappmine.store.database import Database
from sample_pcaps.synthesis import LOCAL_IPV4, derive_address
from tests.support.captures import START_SECONDS

DAILY_START_OFFSET = 8 * HOUR
DAILY_ACTIVE_DURATION = 14 * HOUR
BROWSER_FRACTION = 0.6
"""The fraction of the connections that the browser makes. Periodic programs make the rest."""
BROWSER = Process(100, "/usr/lib/firefox/firefox", parent_path="/usr/bin/gnome-shell")
BATCH_SIZE = 4000


def ensure_history(connection_count: int, day_count: int = 90, app_count: int = 200) -> Path:
    """Return the path of a cached history of about `connection_count` connections, with its patterns and findings."""

    def write_history(path: Path) -> None:
        connections = generate_connections(connection_count, day_count, app_count)
        with Database(path, create=True) as database:
            store_replay(database, map(list, batched(connections, BATCH_SIZE, strict=False)))
            api = EngineApi(database)
            api.patterns.save_pattern_cache()
            api.findings.compute_review(learning_duration=None)

    return ensure_input_file(f"history-{connection_count}-{day_count}-{app_count}.db", write_history)


def generate_connections(connection_count: int, day_count: int, app_count: int) -> Iterator[Connection]:
    """Yield the connections of one browser and `app_count - 1` periodic programs, day by day in start order."""
    rng = random.Random(connection_count)
    programs = [Process(200 + rank, f"/opt/maker{rank % 17}/program{rank}") for rank in range(1, app_count)]
    browser_daily_count = BROWSER_FRACTION * connection_count / day_count
    periodic_daily_count = (1 - BROWSER_FRACTION) * connection_count / day_count
    for day_index in range(day_count):
        day_start = START_SECONDS * SECOND + day_index * DAY + DAILY_START_OFFSET
        connections = [
            *_generate_browsing(rng, day_start, browser_daily_count),
            *_generate_periodic_traffic(rng, day_start, periodic_daily_count, programs),
        ]
        yield from sorted(connections, key=lambda connection: connection.start)


def _generate_browsing(rng: random.Random, day_start: int, target_count: float) -> Iterator[Connection]:
    """Yield page loads at random times. Site popularity has a long tail, and each site has a fixed set of trackers."""
    connection_count = 0
    while connection_count < target_count:
        start = day_start + rng.random() * DAILY_ACTIVE_DURATION
        site_rank = int(rng.paretovariate(0.3))
        site_rng = random.Random(site_rank)
        hosts = [f"www.site{site_rank}.example", f"cdn.site{site_rank}.example"]
        hosts += [f"t.adnet{int(site_rng.paretovariate(0.5))}.example" for _ in range(site_rng.randrange(14))]
        for index, host in enumerate(hosts):
            yield _build_connection(rng, BROWSER, start + index * SECOND / 5, host, pool_size=4)
        connection_count += len(hosts)


def _generate_periodic_traffic(
    rng: random.Random, day_start: int, target_count: float, programs: list[Process]
) -> Iterator[Connection]:
    """Yield connections at one period for each of `programs`, with 5% jitter. Their counts follow Zipf's law."""
    total_weight = sum(1 / rank for rank in range(1, len(programs) + 1))
    for rank, process in enumerate(programs, 1):
        period = DAILY_ACTIVE_DURATION / (target_count / rank / total_weight)
        start = day_start + rng.random() * min(period, 30 * MINUTE)
        while start < day_start + DAILY_ACTIVE_DURATION:
            yield _build_connection(rng, process, start, f"api{rng.randrange(2)}.vendor{rank}.example", pool_size=3)
            start += period * rng.uniform(0.95, 1.05)


def _build_connection(rng: random.Random, process: Process, start: float, host: str, pool_size: int) -> Connection:
    """Return an HTTPS connection of random duration and size, to one of the `pool_size` addresses of `host`."""
    return Connection(
        proto="tcp",
        local_ip=LOCAL_IPV4,
        local_port=rng.randrange(32768, 61000),
        remote_ip=derive_address(host, rng.randrange(pool_size)),
        remote_port=443,
        direction="out",
        start=int(start),
        end=int(start + rng.lognormvariate(0, 2) * SECOND),
        packets=20,
        bytes_out=int(rng.lognormvariate(7, 1)),
        bytes_in=int(rng.lognormvariate(9, 2)),
        host=host,
        host_source="tls",
        client=None,
        process=process,
    )
