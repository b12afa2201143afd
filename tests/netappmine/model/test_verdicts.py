import pytest

from netappmine.model.findings import Finding, StoppedRoutine
from netappmine.model.learning import LearningProgress
from netappmine.model.time_periods import ALL_TIME, Period
from netappmine.model.verdicts import (
    ACCEPTED,
    CLOSED,
    FLAGGED,
    OPEN,
    FindingReview,
    ReviewedFinding,
    Verdict,
    VerdictSubject,
)


def build_finding(resumed_after=0):
    return Finding(
        id="a1",
        app="curl",
        app_key="/usr/bin/curl",
        time=100,
        first_seen=50,
        last_seen=200,
        indicators=[StoppedRoutine(period=10, longest_interval=20, resumed_after=resumed_after)],
        on_behalf_of="backup.sh",
    )


@pytest.mark.parametrize(
    ("scope", "expected_kinds", "expected_destinations"),
    [
        ("destination", ("upload",), ("www.a.example",)),
        ("domain", ("upload",), ("a.example",)),
        ("kind", ("upload",), ()),
        ("application", (), ()),
    ],
)
def test_build_verdict_has_fewer_conditions_for_a_wider_scope(scope, expected_kinds, expected_destinations):
    subject = VerdictSubject(
        app="curl",
        app_key="/usr/bin/curl",
        kinds=("upload",),
        network_groups=("a.example",),
        destinations=("www.a.example",),
    )
    verdict = subject.build_verdict(ACCEPTED, scope)
    assert (verdict.kinds, verdict.destinations) == (expected_kinds, expected_destinations)


@pytest.mark.parametrize(
    ("answer", "resumed_after", "expected_status", "is_pending"),
    [(None, 0, OPEN, True), (None, 30, CLOSED, False), (ACCEPTED, 0, ACCEPTED, False), (FLAGGED, 30, FLAGGED, True)],
)
def test_finding_status_is_its_verdict_or_else_its_resolution(answer, resumed_after, expected_status, is_pending):
    reviewed = ReviewedFinding(build_finding(resumed_after), answer and Verdict(answer, "curl"))
    assert (reviewed.status, reviewed.is_pending) == (expected_status, is_pending)


@pytest.mark.parametrize(
    ("period", "apps", "expected_count"),
    [
        (Period(since=200), (), 1),
        (Period(since=201), (), 0),
        (Period(until=101), (), 1),
        (Period(until=100), (), 0),
        (ALL_TIME, ("curl",), 1),
        (ALL_TIME, ("backup.sh",), 1),
        (ALL_TIME, ("*",), 1),
        (ALL_TIME, ("mailer",), 0),
    ],
)
def test_filter_findings_selects_by_overlap_and_by_either_application(period, apps, expected_count):
    review = FindingReview([ReviewedFinding(build_finding(), None)], [], LearningProgress(0))
    assert len(review.filter_findings(period, apps).findings) == expected_count
