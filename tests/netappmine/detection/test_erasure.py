"""What `forget` removes from findings and baselines."""

import pytest

from netappmine.concepts.time_units import SECOND
from netappmine.detection.erasure import erase_from_app_baseline, erase_from_host_baseline, is_finding_erased
from netappmine.model.findings import Finding, Following, ImportedText
from netappmine.model.time_periods import ALL_TIME, Period
from sample_pcaps.make_samples import HOUR
from tests.support.planted_changes import REPORTED_CHANGES, build_following_connections
from tests.support.simulated_traffic import (
    AFTER_LEARNING,
    BROWSER,
    CLOCK,
    EDITOR,
    MAIL,
    USUAL_TRAFFIC,
    run_detection_engine,
)

FOLLOWING = Following("a", "b", leader_key="leader", leader_destination="c", hit_count=5, trial_count=5)


@pytest.mark.parametrize(
    ("indicator", "period", "app_keys", "expected"),
    [
        (FOLLOWING, ALL_TIME, ["leader"], True),
        (FOLLOWING, ALL_TIME, ["other"], False),
        (FOLLOWING, Period(21, 30), None, False),
        (FOLLOWING, Period(0, 10), None, False),
        (FOLLOWING, Period(20, 30), ["own"], True),
        (ImportedText("following", "", ""), ALL_TIME, ["other"], True),
        (ImportedText("upload", "", ""), ALL_TIME, ["other"], False),
    ],
)
def test_is_finding_erased_needs_an_overlap_and_an_erased_application(indicator, period, app_keys, expected):
    finding = Finding(id="id", app="app", app_key="own", time=15, first_seen=10, last_seen=20, indicators=[indicator])
    assert is_finding_erased(finding, period, app_keys) == expected


def test_erasure_removes_only_the_state_derived_from_the_erased_connections():
    engine = run_detection_engine(
        USUAL_TRAFFIC + REPORTED_CHANGES["new destination"].planned_connections + build_following_connections(0)
    )

    clock = engine.apps[CLOCK.path]
    period = Period(AFTER_LEARNING * SECOND, (AFTER_LEARNING + HOUR) * SECOND)
    assert erase_from_app_baseline(clock, period, [CLOCK.path])
    assert list(clock.destinations) == ["time.example"]
    assert clock.findings == {}
    assert clock.absences
    assert clock.destinations["time.example"].series_name in clock.series

    editor = engine.apps[EDITOR.path]
    assert BROWSER.path in editor.leaders
    assert erase_from_app_baseline(editor, ALL_TIME, [BROWSER.path])
    assert editor.destinations
    assert BROWSER.path not in {*editor.leaders, *(leader_key for leader_key, _, _ in editor.following)}
    assert not erase_from_app_baseline(engine.apps[BROWSER.path], ALL_TIME, [BROWSER.path])

    erase_from_host_baseline(engine.host, [CLOCK.path])
    assert CLOCK.path not in engine.host.routine_deadlines
    assert MAIL.path in engine.host.routine_deadlines
