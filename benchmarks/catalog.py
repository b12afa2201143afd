"""The catalog's load time, memory and lookup time. Loading is measured in fresh processes."""

import gc
import multiprocessing
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import NamedTuple

import psutil

from benchmarks.support.measurement import Row, measure_call_seconds, print_table
from netappmine.daemon.memory import release_free_memory

SHARED_MODULES = (
    "msgspec",
    "platformdirs",
    "publicsuffixlist",
    "netappmine.concepts.destinations",
    "netappmine.concepts.hostnames",
    "netappmine.concepts.services",
    "netappmine.store.database",
)
"""The monitor and the commands that read a history import these anyway, so their cost is not the catalog's."""
PROCESS_COUNT = 20
HOST_COUNT = 20_000
"""More than any cache holds."""


class LoadCost(NamedTuple):
    destination_seconds: float
    """Includes importing the catalog's modules."""
    program_seconds: float
    megabytes: float
    """The growth of the resident set, with both sections loaded and the cache of destinations full."""


def generate_hosts() -> Iterator[str]:
    domains = ("events.data.microsoft.com", "doubleclick.net", "s3.us-east-1.amazonaws.com", "unlisted.example")
    return (f"host{index}.{domains[index % len(domains)]}" for index in range(HOST_COUNT))


def measure_load() -> LoadCost:
    for module_name in SHARED_MODULES:
        import_module(module_name)
    gc.disable()  # commands set a threshold that they rarely reach
    release_free_memory()
    initial_bytes = psutil.Process().memory_info().rss
    start_time = time.perf_counter()
    from netappmine.catalog.destinations import classify_destination

    classify_destination("ad.doubleclick.net", "tcp", 443)
    destinations_loaded_at = time.perf_counter()
    from netappmine.catalog.programs import find_program

    find_program("svchost")
    programs_loaded_at = time.perf_counter()
    for host in generate_hosts():
        classify_destination(host, "tcp", 443)
    release_free_memory()  # as the monitor does periodically
    return LoadCost(
        destination_seconds=destinations_loaded_at - start_time,
        program_seconds=programs_loaded_at - destinations_loaded_at,
        megabytes=(psutil.Process().memory_info().rss - initial_bytes) / 1e6,
    )


def measure_lookup_microseconds(classify: Callable[[str, str, int], object], hosts: list[str]) -> float:
    return measure_call_seconds(lambda: [classify(host, "tcp", 443) for host in hosts]) / len(hosts) * 1e6


def measure_catalog() -> Iterator[Row]:
    from netappmine.catalog.build_index import write_indexes
    from netappmine.catalog.destination_files import DestinationDocument
    from netappmine.catalog.destinations import classify_destination
    from netappmine.catalog.loading import SHIPPED_DIRECTORY, read_catalog_files

    write_indexes(SHIPPED_DIRECTORY)  # as a build does
    groups = [
        group for file in read_catalog_files("destinations", DestinationDocument) for group in file.document.groups
    ]
    yield "Host patterns", f"{sum(len(entry.hosts) for group in groups for entry in group.entries):,}"
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        costs = [pool.apply(measure_load) for _ in range(PROCESS_COUNT)]
    yield "Importing and loading the destinations", f"{min(cost.destination_seconds for cost in costs) * 1000:.0f} ms"
    yield "Then loading the programs", f"{min(cost.program_seconds for cost in costs) * 1000:.0f} ms"
    yield "Resident memory, with a full cache", f"{max(cost.megabytes for cost in costs):.1f} MB"
    hosts = list(generate_hosts())
    yield "A cached lookup", f"{measure_lookup_microseconds(classify_destination, hosts[:1000] * 20):.2f} µs"
    yield "An uncached lookup", f"{measure_lookup_microseconds(classify_destination, hosts):.1f} µs"


def main() -> None:
    print_table("Catalog", ("Measure", "Result"), measure_catalog())


if __name__ == "__main__":
    main()
