"""Turn capture files into connections.

A worker process tracks the packets of all files in one pass. Ended flows go to a temporary file, so memory use is
proportional to the number of open flows.

Which addresses are local or on-link is certain only after the last packet, and pcapng may list host names at the
end of the file too. A long capture is therefore converted with a provisional summary of its first packets, and
converted again if the final summary differs.
"""

import os
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

from capture.connection import Connection
from capture.files.merger import CaptureMerger
from capture.flows.flow import Flow
from capture.flows.flow_batch import FlowBatch, assign_zones, pack_flows
from capture.flows.local_addresses import AddressStatsCollector, LocalAddresses
from capture.flows.losses import count_losses, format_losses
from capture.flows.tracker import FlowTracker
from capture.flows.zone_inference import ZoneMap, infer_zones
from capture.spool import Spool

MIN_FORK_INPUT_SIZE = 1 << 20
"""Input of fewer bytes is read in this process, which is faster than forking."""

# The provisional summary is made after this many ended flows or this many packets, whichever comes first.
PROVISIONAL_FLOW_COUNT = 20_000
PROVISIONAL_PACKET_COUNT = 200_000

# Batches are small enough to stay in the CPU cache.
CONNECTION_BATCH_SIZE = 4000
FLOW_BATCH_SIZE = 1000

MAX_BATCH_DELAY_SECONDS = 0.05
"""After this much wall-clock time the worker sends a partial batch, so that progress is reported."""
ZONE_CACHE_SIZE = 8192

ProgressCallback = Callable[[float], object]
"""Receives the fraction of the input that has been read. It may raise an exception to cancel the replay."""


class LocalAddressesChangedError(Exception):
    """The final summary's local addresses, zones or host names differ from those of the provisional summary.

    Discard the batches received so far, and iterate over the `Replay` again.
    """


class ReplaySummary(NamedTuple):
    local: LocalAddresses
    host_names: dict[str, str]
    """Host names by address, from pcapng's name resolution blocks."""
    packet_count: int
    duplicate_count: int
    """Number of packets that were captured a second time and ignored."""
    warnings: list[str]
    is_final: bool
    zones: ZoneMap


class Replay:
    """Iterates over the connections of capture files in batches. `summary` is set when the iteration ends.

    The worker process starts reading in the constructor. If `local_addresses` is empty, they are inferred.
    With `all_hosts`, flows without a local endpoint are included too.
    """

    summary: ReplaySummary

    def __init__(
        self,
        paths: Sequence[Path],
        local_addresses: Sequence[str] = (),
        all_hosts: bool = False,
        on_progress: ProgressCallback = lambda fraction: None,
    ) -> None:
        self._spool = Spool(_track_files(paths, local_addresses), should_fork=not _is_small_input(paths))
        self._all_hosts = all_hosts
        self._on_progress = on_progress
        self._has_final_summary = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def __iter__(self) -> Iterator[list[Connection]]:
        """Yield batches of connections. Only the first iteration can raise `LocalAddressesChangedError`."""
        assumed_summary = self.summary if self._has_final_summary else None
        get_zone = None
        pending_flow_batches: list[FlowBatch] = []
        batch: list[Connection] = []
        for message in self._spool:
            if isinstance(message, ReplaySummary):
                assumed_summary = assumed_summary or message
                if message.is_final:
                    self._set_final_summary(message, assumed_summary)
            else:
                flow_batch, fraction_read = message
                pending_flow_batches.append(flow_batch)
                self._on_progress(fraction_read)
            while assumed_summary and pending_flow_batches:
                get_zone = get_zone or lru_cache(ZONE_CACHE_SIZE)(assumed_summary.zones.get_zone)
                connections = self._build_connections(pending_flow_batches.pop(0), assumed_summary)
                assign_zones(connections, get_zone, assumed_summary.zones.is_empty)
                batch += connections
                while len(batch) > CONNECTION_BATCH_SIZE:
                    yield batch[:CONNECTION_BATCH_SIZE]
                    del batch[:CONNECTION_BATCH_SIZE]
        yield batch

    def _set_final_summary(self, final_summary: ReplaySummary, assumed_summary: ReplaySummary) -> None:
        self.summary = final_summary
        self._has_final_summary = True
        if _get_assumptions(final_summary) != _get_assumptions(assumed_summary):
            raise LocalAddressesChangedError

    def _build_connections(self, flow_batch: FlowBatch, summary: ReplaySummary) -> list[Connection]:
        connections = flow_batch.build_connections(summary.local.addresses, self._all_hosts)
        if summary.host_names:
            for connection in connections:
                if connection.host is None and connection.remote_ip in summary.host_names:
                    connection.host = summary.host_names[connection.remote_ip]
                    connection.host_source = "file"
        return connections


def _get_assumptions(summary: ReplaySummary) -> tuple[object, ...]:
    """Return the parts of `summary` on which the connections depend."""
    return summary.local.addresses, summary.host_names, summary.zones


def _is_small_input(paths: Sequence[Path]) -> bool:
    return all(map(os.path.isfile, paths)) and sum(path.stat().st_size for path in paths) < MIN_FORK_INPUT_SIZE


def _track_files(
    paths: Sequence[Path], local_addresses: Sequence[str]
) -> Generator[tuple[FlowBatch, float] | ReplaySummary]:
    """Yield (ended flows, fraction of the input read) pairs, at most one provisional summary, and the final one."""
    merger = CaptureMerger(paths)
    tracker = FlowTracker()
    collector = AddressStatsCollector()

    def build_summary(is_final: bool) -> ReplaySummary:
        if local_addresses:
            local = LocalAddresses(frozenset(local_addresses), "as given")
        else:
            local = collector.infer_local_addresses(merger.get_interface_addresses())
        decoder = tracker.decoder
        return ReplaySummary(
            local=local,
            host_names=merger.get_host_names(),
            packet_count=merger.count_packets(),
            duplicate_count=decoder.duplicate_filter.duplicate_count,
            warnings=merger.get_warnings() + format_losses(count_losses(tracker)),
            is_final=is_final,
            zones=infer_zones(merger.get_prefixes(), local.addresses, collector.stats_by_ip, decoder.arp_senders),
        )

    pending_flows: list[Flow] = []
    sent_count = 0
    last_sent_at = time.monotonic()
    has_sent_summary = False
    for fraction_read in merger.feed_tracker(tracker):
        ended_flows = tracker.pop_ended_flows()
        collector.add_flows(ended_flows)
        pending_flows += ended_flows
        if len(pending_flows) >= FLOW_BATCH_SIZE or time.monotonic() - last_sent_at > MAX_BATCH_DELAY_SECONDS:
            for start in range(0, max(1, len(pending_flows)), FLOW_BATCH_SIZE):
                yield pack_flows(pending_flows[start : start + FLOW_BATCH_SIZE]), fraction_read
            sent_count += len(pending_flows)
            pending_flows = []
            last_sent_at = time.monotonic()
            if (
                not has_sent_summary
                and sent_count
                and (sent_count > PROVISIONAL_FLOW_COUNT or merger.count_packets() > PROVISIONAL_PACKET_COUNT)
            ):
                has_sent_summary = True
                yield build_summary(is_final=False)
    yield pack_flows(pending_flows), 1
    yield build_summary(is_final=True)
