import pytest

from netappmine.model.rules import Rule
from netappmine.presentation.rules import format_rule_state


@pytest.mark.parametrize(
    ("reason", "expected"),
    [(None, "in force"), ("missing list", "not in force"), ("unknown application", "waiting")],
)
def test_rule_state_is_in_force_only_if_rule_can_match(reason, expected):
    assert format_rule_state(Rule(to="a.example"), "in force", reason, now=0) == expected
