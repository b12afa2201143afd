"""Detect an unusual volume: far more bytes within a day, or within a shorter period, than ever in the reference."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from netappmine.changes.inputs import HourlyBytes
from netappmine.concepts.time_units import DAY, HOUR
from netappmine.detection.detectors.upload import DAILY_FACTOR, MEGABYTE, RECEIVED_BYTES_PER_ACK_BYTE
from netappmine.model.changes import VolumeChange
from netappmine.model.time_periods import Period

MIN_UPLOAD_BYTES = 10 * MEGABYTE
MIN_DOWNLOAD_BYTES = 100 * MEGABYTE


def detect_unusual_volumes(
    hours: Sequence[HourlyBytes], period: Period, reference_duration: int
) -> Iterator[VolumeChange]:
    """Yield an unusual upload, and then an unusual download. The window is no longer than `reference_duration`."""
    window = max(1, -(-min(DAY, period.until - period.since, reference_duration) // HOUR)) * HOUR
    for is_upload, min_bytes in ((True, MIN_UPLOAD_BYTES), (False, MIN_DOWNLOAD_BYTES)):
        earlier_counts: list[tuple[int, int]] = []
        period_counts: list[tuple[int, int]] = []
        for hour in hours:
            counts = earlier_counts if hour.start < period.since else period_counts
            counts.append((hour.start, hour.bytes_out if is_upload else hour.bytes_in))
        peak = _compute_peak(period_counts, window)
        if peak < min_bytes or (is_upload and _is_mostly_acknowledgments(hours, period)):
            continue
        previous_peak = _compute_peak(earlier_counts, window)
        if peak > DAILY_FACTOR * previous_peak:
            busiest_hour_start, _ = max(period_counts, key=lambda count: count[1])
            yield VolumeChange(busiest_hour_start, is_upload, window, peak, previous_peak)


def _is_mostly_acknowledgments(hours: Iterable[HourlyBytes], period: Period) -> bool:
    excess_bytes = sum(
        max(0, hour.bytes_out - hour.bytes_in // RECEIVED_BYTES_PER_ACK_BYTE)
        for hour in hours
        if hour.start >= period.since
    )
    return excess_bytes < MIN_UPLOAD_BYTES


def _compute_peak(counts: Iterable[tuple[int, int]], window: int) -> int:
    """Return the largest sum within `window` of `counts`, which are (time, byte count) pairs in time order."""
    counts_in_window: deque[tuple[int, int]] = deque()
    total = 0
    peak = 0
    for time, byte_count in counts:
        counts_in_window.append((time, byte_count))
        total += byte_count
        while counts_in_window[0][0] <= time - window:
            total -= counts_in_window.popleft()[1]
        peak = max(peak, total)
    return peak
