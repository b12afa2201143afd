import json
from pathlib import Path

import pytest

EXPECTED_DIRECTORY = Path(__file__).with_name("expected")


@pytest.fixture
def assert_golden(pytestconfig):
    """Compare a JSON value with `expected/NAME.json`. With `--snapshot`, rewrite that file first."""

    def compare_with_file(name, value):
        path = EXPECTED_DIRECTORY / f"{name}.json"
        actual = json.dumps(value, indent=1) + "\n"
        if pytestconfig.getoption("snapshot"):
            path.write_text(actual, "utf-8")
        assert actual == path.read_text("utf-8"), "if intended, run `pytest tests/golden --snapshot`"

    return compare_with_file
