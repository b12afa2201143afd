# cython: cpow=True
"""Periodicity: gaps between events that are too similar for a Poisson process.

A Poisson process has exponential gaps. For each of several bands around the central gap, the test takes the
rate that puts the most gaps into that band, and computes the probability of the observed count. Patterns apply
it to a whole history, and detection to the latest gaps.

A gap is negative if the computer slept during it: see `active_time`.
"""

from math import comb

from capture.constants import SECOND
from netappmine.concepts.significance import MAX_P_VALUE

MIN_GAP_COUNT = 4
WINDOW_SIZES = (6, 9, 14, 22, 40)
"""The numbers of latest gaps that `find_recent_periodicity` tests."""
BAND_WIDTHS = (0.8, 0.52, 0.33, 0.22, 0.12, 0.06, 0.02)
"""Half-widths, as fractions of the central gap. Each band contains the next."""
MAX_OVERNIGHT_BAND_WIDTH = 0.25
"""Wider bands are skipped if most gaps contain sleep."""
MAX_OUTLIER_SHARE = 0.3
"""The maximum fraction of the gaps that may lie outside a band."""
MAX_BURST_PERIOD = 6 * 3600 * SECOND
"""Bursts that are further apart may be the user's working days."""


def is_mostly_overnight(gaps: list[int]) -> bool:
    """Return whether most gaps contain sleep. Nights make even random events look somewhat periodic."""
    return 3 * len([gap for gap in gaps if gap > 0]) < len(gaps)


def select_comparable_gaps(gaps: list[int]) -> list[int]:
    """Return the gaps without sleep; or the lengths of all gaps, if most contain sleep."""
    return list(map(abs, gaps)) if is_mostly_overnight(gaps) else [gap for gap in gaps if gap > 0]


def compute_periodicity(gaps: list[int]) -> tuple[float, int]:
    """Return the p-value and the period of all `gaps`, which are sampled at evenly spaced quantiles."""
    ordered = sorted(select_comparable_gaps(gaps))
    size = min(len(ordered), WINDOW_SIZES[-1])
    sample = [ordered[index * len(ordered) // size] for index in range(size)]
    return _test_bands(sample, is_mostly_overnight(gaps))


def find_recent_periodicity(gaps: list[int], window_sizes: tuple[int, ...] = WINDOW_SIZES) -> tuple[float, int, int]:
    """Return the p-value, the period and the gap count of the most periodic window of the latest `gaps`."""
    best = _find_best_window(gaps, window_sizes)
    if best[0] > MAX_P_VALUE:
        burst_gaps = _merge_bursts(gaps)
        if 4 * len(burst_gaps) <= 3 * len(gaps):
            p_value, period, gap_count = _find_best_window(burst_gaps, window_sizes)
            if p_value < best[0] and period < MAX_BURST_PERIOD:
                return p_value, period, gap_count * len(gaps) // len(burst_gaps)
    return best


def _find_best_window(gaps: list[int], window_sizes: tuple[int, ...]) -> tuple[float, int, int]:
    """Test the latest `gaps` for each of `window_sizes`. Return the smallest p-value, its period and its gap count."""
    comparable_gaps = select_comparable_gaps(gaps)
    is_overnight = is_mostly_overnight(gaps)
    best = (1.0, 0, 0)
    size = 0
    for window_size in window_sizes:
        if size < len(comparable_gaps):
            size = min(window_size, len(comparable_gaps))
            p_value, period = _test_bands(sorted(comparable_gaps[-size:]), is_overnight)
            if p_value < best[0]:
                best = (p_value, period, size)
    return best


def _merge_bursts(gaps: list[int]) -> list[int]:
    """Add each short gap, which lies within a burst of events, to the next long gap."""
    merged_gaps = []
    burst_length = 0
    threshold = sorted(map(abs, gaps))[len(gaps) * 3 // 4] // 12 if gaps else 0
    for gap in gaps:
        if 0 < gap < threshold:
            burst_length += gap
        else:
            merged_gaps.append(gap + burst_length if gap > 0 else gap - burst_length)
            burst_length = 0
    return merged_gaps


def _test_bands(sorted_gaps: list[int], is_overnight: bool) -> tuple[float, int]:
    """Return the smallest p-value of any band, and the mean gap in that band."""
    gap_count = len(sorted_gaps)
    if gap_count < MIN_GAP_COUNT:
        return 1.0, 0
    center = (sorted_gaps[gap_count // 4] + sorted_gaps[gap_count - 1 - gap_count // 4]) / 2
    best_p_value = 1.0
    period = 0
    for width, probability in _BANDS:
        if is_overnight and width > MAX_OVERNIGHT_BAND_WIDTH:
            continue
        hit_count = 0
        total = 0
        for gap in sorted_gaps:
            if abs(gap - center) <= width * center:
                hit_count += 1
                total += gap
        if hit_count < MIN_GAP_COUNT or hit_count < (1 - MAX_OUTLIER_SHARE) * gap_count:
            break
        # The band is centered on the gaps, so one hit is certain.
        p_value = comb(gap_count, hit_count) * probability ** (hit_count - 1)
        p_value *= (1 - probability) ** (gap_count - hit_count)
        if p_value < best_p_value:
            best_p_value = p_value
            period = total // hit_count
    return best_p_value, period


def _compute_band_probability(width: float) -> float:
    """Return the largest probability, over all rates, that an exponential gap falls into the band."""
    ratio = (1 - width) / (1 + width)
    return float(ratio ** ((1 - width) / (2 * width)) * (1 - ratio))


_BANDS = [(width, _compute_band_probability(width)) for width in BAND_WIDTHS]
