"""Quantities, lists and untrusted text."""

import pytest

from netappmine.concepts.time_units import DAY, HOUR, MINUTE, SECOND
from netappmine.presentation.formatting import (
    escape_control_characters,
    escape_csv_cell,
    format_count,
    format_duration,
    format_duration_range,
    format_frequency,
    format_list,
    format_size,
)


@pytest.mark.parametrize(
    ("count", "noun", "expected"), [(0, "rule", "0 rules"), (1, "rule", "1 rule"), (1200, "address", "1,200 addresses")]
)
def test_format_count_uses_the_plural_except_for_one(count, noun, expected):
    assert format_count(count, noun) == expected


@pytest.mark.parametrize(
    ("byte_count", "expected"),
    [(5, "5 B"), (999, "999 B"), (999.5, "1.0 kB"), (9_949, "9.9 kB"), (9_960, "10 kB"), (2 * 10**15, "2,000.0 TB")],
)
def test_format_size_near_a_boundary_rounds_into_the_next_format(byte_count, expected):
    assert format_size(byte_count) == expected


@pytest.mark.parametrize(
    ("duration", "expected"),
    [(90 * SECOND, "90 seconds"), (62 * MINUTE, "1 hour"), (90 * MINUTE, "90 minutes"), (3.4 * DAY, "3 days")],
)
def test_format_duration_uses_the_largest_unit_with_a_small_rounding_error(duration, expected):
    assert format_duration(duration) == expected


@pytest.mark.parametrize(
    ("period", "expected"), [(DAY, "once a day"), (HOUR, "every hour"), (11 * HOUR, "every 11 hours")]
)
def test_format_frequency_omits_a_count_of_one(period, expected):
    assert format_frequency(period) == expected


def test_format_duration_range_uses_the_unit_of_the_shorter_duration():
    assert format_duration_range(45 * MINUTE, 2 * HOUR) == "45 to 120 minutes"


@pytest.mark.parametrize(
    ("items", "expected"),
    [("", ""), ("a", "a"), ("ab", "a and b"), ("abcd", "a, b, c and d"), ("abcde", "a, b, c and 2 more")],
)
def test_format_list_truncates_only_if_two_items_are_omitted(items, expected):
    assert format_list(list(items)) == expected


def test_escape_control_characters_keeps_printable_unicode():
    assert escape_control_characters("é\x1b[2J\u202e\n") == "é\\x1b[2J\\u202e\\n"


@pytest.mark.parametrize(("text", "expected"), [("=1+1", "'=1+1"), ("@a", "'@a"), ("\t=1", "'\\t=1"), ("a=1", "a=1")])
def test_escape_csv_cell_quotes_only_a_formula_prefix(text, expected):
    assert escape_csv_cell(text) == expected
