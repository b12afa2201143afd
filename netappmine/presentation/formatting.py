"""Format quantities, times and lists, and escape untrusted text. Timestamps and durations are in microseconds."""

import time
from collections.abc import Sequence

from netappmine.concepts.time_units import DAY, HOUR, MINUTE, SECOND

MIGRATION_LABEL = "Upgrading the database"
_TIME_UNITS = ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute"))
_MAX_ROUNDING_ERROR = 0.08
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
"""A spreadsheet may evaluate a cell that starts with one of these."""


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or the regular plural of `noun`, as in `1,200 addresses`."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}{'es' if noun.endswith('ss') else 's'}"


def format_size(byte_count: float) -> str:
    """Return two or three significant digits in a decimal unit, as in `1.5 kB` or `120 MB`."""
    value = byte_count
    for unit in ("B", "kB", "MB", "GB"):
        if value < 999.5:
            return f"{value:.1f} {unit}" if value < 9.95 and unit != "B" else f"{value:.0f} {unit}"
        value /= 1000
    return f"{value:,.1f} TB"


def format_byte_rate(bytes_per_second: float) -> str:
    """Return a rate such as `1.5 kB/s`, or an empty string for 0."""
    return f"{format_size(bytes_per_second)}/s" if bytes_per_second else ""


def format_duration(duration: float) -> str:
    """Use the largest unit in which `duration` rounds to at least 3, or rounds with an error of at most 8%."""
    for unit, noun in _TIME_UNITS:
        count = round(duration / unit)
        if count >= 3 or (count and abs(duration / unit - count) <= _MAX_ROUNDING_ERROR * count):
            return format_count(count, noun)
    return format_count(round(duration / SECOND), "second")


def format_frequency(period: float) -> str:
    """Return a phrase such as `every 5 minutes`, `every hour` or `once a day`."""
    duration = format_duration(period)
    return "once a day" if duration == "1 day" else f"every {duration.removeprefix('1 ')}"


def format_duration_range(shortest: float, longest: float) -> str:
    """Return both durations in one unit, as in `30 to 45 minutes`."""
    unit, noun = next(((unit, noun) for unit, noun in _TIME_UNITS if shortest >= 1.5 * unit), (SECOND, "second"))
    return f"{round(shortest / unit):,} to {format_count(round(longest / unit), noun)}"


def format_date(timestamp: int) -> str:
    return _format_local_time("%Y-%m-%d", timestamp)


def format_time_of_day(timestamp: int) -> str:
    return _format_local_time("%H:%M", timestamp)


def format_timestamp(timestamp: int, with_seconds: bool = True) -> str:
    return _format_local_time("%Y-%m-%d %H:%M:%S" if with_seconds else "%Y-%m-%d %H:%M", timestamp)


def format_list(items: Sequence[str], max_items: int = 3) -> str:
    """Return `a, b and c`, or `a, b, c and 4 more`. One item beyond `max_items` is listed instead of `1 more`."""
    if len(items) > max_items + 1:
        items = [*items[:max_items], f"{len(items) - max_items:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_app_title(app: str) -> str:
    """Return the display name of an application, or of the dataset `*`, which combines all applications."""
    return "(all)" if app == "*" else app


def format_sentence(text: str) -> str:
    """Capitalize the first letter of `text`, and add a period if it ends in a letter or a digit."""
    return text[:1].upper() + text[1:] + ("." if text[-1:].isalnum() else "")


def format_losses(counts_by_label: dict[str, int]) -> list[str]:
    """Return `label: count` for each count that is not 0."""
    return [f"{label}: {count:,}" for label, count in counts_by_label.items() if count]


def escape_control_characters(text: str) -> str:
    """Replace control and invisible characters with escapes, so that untrusted text cannot control a display."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def escape_csv_cell(text: str) -> str:
    """Escape `text` so that a spreadsheet does not evaluate it, and a terminal does not interpret it."""
    escaped = escape_control_characters(text)
    return f"'{escaped}" if text.startswith(_FORMULA_PREFIXES) else escaped


def _format_local_time(time_format: str, timestamp: int) -> str:
    return time.strftime(time_format, time.localtime(timestamp // SECOND))
