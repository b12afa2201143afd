"""Generate the sample captures: `python -m sample_pcaps.make_samples`. All traffic in them is synthetic."""

import gzip
import random
from collections.abc import Iterator
from pathlib import Path

from capture.process import Process
from sample_pcaps.synthesis import (
    PlannedConnection,
    derive_address,
    generate_frames,
    plan_dns_lookup,
    write_pcap,
    write_pcapng,
)

# Times and durations in this module are in seconds.
MINUTE = 60
HOUR = 3600
DAY = 86_400
MONDAY = 1_767_571_200
"""2026-01-05 00:00 UTC."""

SITES = ["news.example", "wiki.example", "forum.example", "maps.example", "shop.example", "video.example"]
"""In order of popularity."""
BROWSER_SERVICE_PERIODS = {
    "safebrowsing.googleapis.com": 30 * MINUTE,
    "incoming.telemetry.mozilla.org": HOUR,
    "aus5.mozilla.org": 4 * HOUR,
}
"""Real host names, so that the sample shows purposes. The periods and the addresses are made up."""


def build_process(pid: int, path: str, *args: str) -> Process:
    """Return a process that an ordinary user started from the desktop."""
    return Process(pid, path, args=(path, *args), uid=1000, parent_pid=900, parent_path="/usr/bin/gnome-shell")


def generate_periodic_times(
    rng: random.Random, start: float, end: float, period: float, jitter: float = 0.03
) -> Iterator[float]:
    """Yield times between `start` and `end`. Each interval differs from `period` by up to the fraction `jitter`."""
    time = start + rng.uniform(0, min(period, 5 * MINUTE))
    while time < end:
        yield time
        time += period * rng.uniform(1 - jitter, 1 + jitter)


def plan_visit(
    rng: random.Random, process: Process | None, time: float, host: str, **overrides: object
) -> PlannedConnection:
    """Return a TLS connection to `host` with random sizes. `overrides` replace any of its fields."""
    sizes = {"bytes_out": rng.randrange(400, 1500), "bytes_in": rng.randrange(1000, 40_000)}
    return PlannedConnection(process, time, derive_address(host), host)._replace(**sizes | overrides)


def plan_office_week(rng: random.Random) -> Iterator[PlannedConnection]:
    """Plan five working days.

    On the last, a script starts to beacon, and the notes application is updated, gains telemetry and uploads 300 MB.
    """
    browser = build_process(2101, "/usr/lib/firefox/firefox")
    mail_client = build_process(2240, "/usr/bin/thunderbird")
    ntp_client = build_process(612, "/usr/sbin/chronyd")
    backup_tool = build_process(3055, "/usr/bin/restic")
    script = build_process(7731, "/usr/bin/python3.12", "/home/user/.local/share/fontcache/refresh.py")
    service_rng = random.Random("services")
    for day in range(5):
        notes_app = build_process(2388 + day // 4, f"/opt/jotter/app-{'2.5.0' if day == 4 else '2.4.1'}/jotter")
        morning = MONDAY + day * DAY + rng.uniform(8, 9) * HOUR
        evening = morning + rng.uniform(8, 9.5) * HOUR
        for time in generate_periodic_times(rng, morning, evening, 5 * MINUTE):
            yield plan_visit(rng, mail_client, time, "imap.letterbox.example", port=993)
        for time in generate_periodic_times(rng, morning, evening, 15 * MINUTE):
            yield plan_visit(rng, notes_app, time, "sync.jotter.example")
        for time in generate_periodic_times(rng, morning, evening, 17 * MINUTE):
            yield PlannedConnection(
                ntp_client, time, "198.51.100.123", port=123, bytes_out=48, bytes_in=48, duration=0.03, is_udp=True
            )
        for time in generate_periodic_times(rng, morning, evening, 2 * HOUR):
            backup_size = rng.randrange(2, 9) * 10**6
            yield plan_visit(rng, backup_tool, time, "vault.coldstore.example", bytes_out=backup_size, duration=8)
        for host, period in BROWSER_SERVICE_PERIODS.items():
            for time in generate_periodic_times(service_rng, morning, evening, period):
                yield plan_visit(service_rng, browser, time, host)
        time = morning
        while (time := time + rng.expovariate(1 / (6 * MINUTE))) < evening:
            rank = int(rng.paretovariate(0.6)) - 1
            site = SITES[rank] if rank < len(SITES) else f"blog{rank}.example"
            yield plan_visit(rng, browser, time, f"www.{site}")
            if rank in (0, 2, 4):
                yield plan_visit(rng, browser, time + 0.3, "pixel.adwatch.example", bytes_in=600)
    for time in generate_periodic_times(rng, morning + 2 * HOUR, evening, 2 * MINUTE, jitter=0.15):
        yield PlannedConnection(script, time, "203.0.113.66", port=8443, bytes_out=310, bytes_in=120)
    yield plan_visit(rng, notes_app, morning + 5 * HOUR, "sync.jotter.example", bytes_out=300 * 10**6, duration=240)
    for time in generate_periodic_times(service_rng, morning, evening, 10 * MINUTE):
        yield plan_visit(service_rng, notes_app, time, "api.mixpanel.com", bytes_in=300)


def plan_proxy_session(rng: random.Random) -> Iterator[PlannedConnection]:
    """Plan one hour in which a browser uses a local proxy, except for one host that it contacts directly."""
    browser = build_process(2101, "/usr/lib/firefox/firefox")
    proxy = build_process(840, "/usr/sbin/privoxy")
    start = MONDAY + 9 * HOUR
    for time in generate_periodic_times(rng, start, start + HOUR, 45, jitter=0.9):
        yield PlannedConnection(browser, time, "127.0.0.1", port=8118, local_ip="127.0.0.1", peer_process=proxy)
        yield plan_visit(rng, proxy, time + 0.05, f"www.{rng.choice(SITES[:3])}")
    for time in generate_periodic_times(rng, start, start + HOUR, 3 * MINUTE):
        yield plan_visit(rng, browser, time, "report.toolbar.example")


def plan_television(rng: random.Random) -> Iterator[PlannedConnection]:
    """Plan six night hours without process data, in which a television sends viewing statistics every minute."""
    for period, host in ((MINUTE, "watching.screenstats.example"), (HOUR, "update.tellyco.example")):
        for time in generate_periodic_times(rng, MONDAY, MONDAY + 6 * HOUR, period):
            yield plan_dns_lookup(None, time - 0.05, host, derive_address(host))
            yield plan_visit(rng, None, time, host)


def main() -> None:
    output_directory = Path(__file__).parent
    for file_name, plan_connections, write_capture in (
        ("office-week.pcapng.gz", plan_office_week, write_pcapng),
        ("through-a-proxy.pcapng.gz", plan_proxy_session, write_pcapng),
        ("television.pcap.gz", plan_television, write_pcap),
    ):
        connections = sorted(plan_connections(random.Random(file_name)), key=lambda connection: connection.start)
        with gzip.GzipFile(output_directory / file_name, "wb", mtime=0) as file:
            write_capture(file, generate_frames(connections))


if __name__ == "__main__":
    main()
