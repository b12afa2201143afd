"""The text of the findings for two weeks of a simulated workstation with planted changes.

After a change to detection, regenerate the snapshots with `pytest --snapshot`, and review the differences.
"""

from pathlib import Path

import pytest

from netappmine.model.findings import SEVERITY_NAMES
from netappmine.presentation.findings import format_finding_extent, format_finding_summary, format_usual_behavior
from netappmine.presentation.formatting import format_timestamp
from tests.support.detection_score import score_detection


def format_snapshot_entry(finding):
    lines = [
        f"{format_timestamp(finding.time)} {SEVERITY_NAMES[finding.severity]} {', '.join(finding.stored_groups)}",
        format_finding_summary(finding),
        format_usual_behavior(finding),
        format_finding_extent(finding),
    ]
    return "\n  ".join(lines) + "\n"


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_workstation_findings_cover_every_planted_change_and_match_the_snapshot(seed, utc, request):
    score = score_detection(seed)
    assert [change.description for change, delay in score.delays.items() if delay is None] == []
    text = "".join(map(format_snapshot_entry, score.findings))
    snapshot_path = Path(__file__).with_name(f"workstation-{seed}.txt")
    if request.config.getoption("snapshot"):
        snapshot_path.write_text(text)
    assert text == snapshot_path.read_text()
