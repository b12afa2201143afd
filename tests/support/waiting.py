"""Poll for a condition, in place of a fixed sleep."""

import inspect
import textwrap
import time

DEFAULT_TIMEOUT_SECONDS = 30
FIRST_POLL_INTERVAL_SECONDS = 0.005
MAX_POLL_INTERVAL_SECONDS = 0.1


def wait_until(condition, timeout=DEFAULT_TIMEOUT_SECONDS):
    """Call `condition` until its result is true, and return that result. Fail after `timeout` seconds."""
    __tracebackhide__ = True
    value, is_met = _poll_value(condition, bool, timeout)
    assert is_met, (
        f"wait_until: {_describe_callable(condition)} was still false after {timeout} s; its last value was {value!r}"
    )
    return value


def wait_until_equal(get_actual, expected, timeout=DEFAULT_TIMEOUT_SECONDS):
    """Call `get_actual` until it returns `expected`. Fail after `timeout` seconds."""
    __tracebackhide__ = True
    actual, is_met = _poll_value(get_actual, lambda value: value == expected, timeout)
    assert is_met, (
        f"wait_until_equal: {_describe_callable(get_actual)} was not {expected!r} after {timeout} s; "
        f"its last value was {actual!r}"
    )


def _poll_value(get_value, is_accepted, timeout):
    """Return the last value and whether it was accepted. The last call begins after the timeout has elapsed."""
    deadline = time.monotonic() + timeout
    interval = FIRST_POLL_INTERVAL_SECONDS
    while True:
        is_last_attempt = time.monotonic() >= deadline
        value = get_value()
        if (is_met := is_accepted(value)) or is_last_attempt:
            return value, is_met
        time.sleep(interval)
        interval = min(2 * interval, MAX_POLL_INTERVAL_SECONDS)


def _describe_callable(function):
    """Return the source text of a lambda, or the name of any other callable."""
    name = getattr(function, "__qualname__", repr(function))
    if name.endswith("<lambda>"):
        try:
            return f"`{textwrap.shorten(inspect.getsource(function), 300)}`"
        except OSError:
            pass
    return f"`{name}`"
