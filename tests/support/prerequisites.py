"""Skip tests that this computer cannot run."""

import os

import pytest


def skip_if_missing(missing_prerequisites):
    """Skip the test if a prerequisite is missing, or fail it under NETAPPMINE_SKIP_NO_TEST, which CI sets."""
    if missing_prerequisites:
        abort_test = pytest.fail if os.environ.get("NETAPPMINE_SKIP_NO_TEST") else pytest.skip
        abort_test(f"needs {', '.join(missing_prerequisites)}")
