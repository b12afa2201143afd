# cython: wraparound=False, initializedcheck=False
"""Decode SQLite's `json_group_array` of integers without a Python object for each.

For the connections and records of a large history, this halves the time of reading them.
"""

from array import array

from netappmine.model.errors import DamagedDataError

ASCII_ZERO = 48
COMMA = 44
CLOSING_BRACKET = 93
MINUS = 45


def decode_integer_array(json_array: bytes, value_count: int) -> array[int]:
    """Return the `value_count` values of a JSON array without whitespace, such as `b"[1,-20]"`, as 64-bit integers."""
    if not value_count:
        return array("q")
    values = array("q", [0]) * value_count
    buffer = memoryview(values)
    count = 0
    value = 0
    sign = 1
    for code in json_array[1:]:
        if ASCII_ZERO <= code < ASCII_ZERO + 10:
            value = 10 * value + code - ASCII_ZERO
        elif code in (COMMA, CLOSING_BRACKET):
            buffer[count] = sign * value
            count += 1
            value = 0
            sign = 1
        elif code == MINUS:
            sign = -1
        else:
            raise DamagedDataError(f"an integer column holds a value with the character {chr(code)!r}")
    return values
