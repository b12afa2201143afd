"""Suspicious desktop scenarios raise an alarm, and ordinary ones do not."""

import pytest

from tests.support.scenarios.definitions import Scenario
from tests.support.scenarios.evaluation import DESKTOPS, Case, detect_case_findings, list_cases

FIRST_DAY = (False,)
AFTER_LEARNING = (True,)
BOTH_PHASES = FIRST_DAY + AFTER_LEARNING
KNOWN_FAILURES = {
    "Delivery Optimization exchanges updates with peers": AFTER_LEARNING,
    "a Java game in the user's profile joins a friend's server": BOTH_PHASES,
    "a logon script on a share queries the domain controller": BOTH_PHASES,
    "a package's postinstall script registers the product": BOTH_PHASES,
    "a portable ssh client on the desktop holds a session to a server on the local network": BOTH_PHASES,
}
"""For each scenario that detection misjudges, the values of `is_after_learning` that are not tested.

`python -m benchmarks.scenarios` evaluates these too.
"""
CASES = [
    case for case in list_cases() if case.is_after_learning not in KNOWN_FAILURES.get(case.scenario.description, ())
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_only_suspicious_scenario_raises_alarm(case):
    findings = detect_case_findings(case)
    assert any(finding.is_alarm for finding in findings) == case.is_suspicious, findings


@pytest.mark.parametrize("desktop", DESKTOPS, ids=lambda desktop: desktop.name)
def test_daily_traffic_alone_causes_no_finding(desktop):
    case = Case(desktop, Scenario("no activity"), is_suspicious=False, is_after_learning=True)
    assert detect_case_findings(case) == []


def test_known_failures_name_existing_scenarios():
    assert KNOWN_FAILURES.keys() <= {case.scenario.description for case in list_cases()}
