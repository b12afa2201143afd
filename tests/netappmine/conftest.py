"""Fixtures for the tests of the netappmine package."""

import time
from contextlib import ExitStack

import pytest

from tests.support.captures import store_planned_connections


@pytest.fixture
def create_history():
    """A function that replays planned connections into a database, which is closed after the test."""
    with ExitStack() as exit_stack:

        def store_history(planned_connections, target=None):
            history = store_planned_connections(planned_connections, target)
            exit_stack.enter_context(history.database)
            return history

        yield store_history


@pytest.fixture
def utc():
    """Make UTC the local time zone."""
    if not hasattr(time, "tzset"):
        yield None if time.timezone == 0 else pytest.skip("needs the local time zone to be UTC")
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()
