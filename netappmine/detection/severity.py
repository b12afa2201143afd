"""Compute a finding's score and severity from its evidence. `model.evidence` has the weights.

The score is the sum of the strongest item of each family, including the strongest mitigation.
"""

from collections.abc import Collection, Iterable

from netappmine.model.evidence import Evidence, EvidenceFamily
from netappmine.model.findings import HIGH, LOW, MEDIUM

NOTE_SCORE = 2
"""A finding with a lower score is not reported, but it can still gain evidence."""
ALARM_SCORE = 4
HIGH_SCORE = 7


def weigh_evidence(evidence: Iterable[Evidence]) -> dict[Evidence, int]:
    """Return the items of `evidence` that count, with what each adds to the score. A mitigation comes last."""
    strongest: dict[EvidenceFamily, Evidence] = {}
    mitigations = []
    is_conclusive = False
    for item in evidence:
        family = item.type.family
        is_conclusive = is_conclusive or item.type.is_conclusive
        if family == "mitigation":
            mitigations.append(item)
        elif family not in strongest or item.weight > strongest[family].weight:
            strongest[family] = item
    weights = {item: item.weight for item in sorted(strongest.values(), key=lambda item: -item.weight)}
    total = sum(weights.values())
    context_total = total - (strongest["behavior"].weight if "behavior" in strongest else 0)
    offsets = {
        item: max(item.weight, -(total if item.type.excuses_behavior else context_total)) for item in mitigations
    }
    if not is_conclusive and any(offsets.values()):
        mitigation = min(offsets, key=offsets.__getitem__)
        weights[mitigation] = offsets[mitigation]
    return weights


def compute_score(evidence: Iterable[Evidence]) -> int:
    return sum(weigh_evidence(evidence).values())


def is_reportable(evidence: Collection[Evidence]) -> bool:
    """Return whether `evidence` suffices for a note. New software that no package installed always does."""
    codes = {item.code for item in evidence}
    return codes >= {"new-application", "unpackaged"} or compute_score(evidence) >= NOTE_SCORE


def get_severity(score: int) -> int:
    if score >= HIGH_SCORE:
        return HIGH
    return MEDIUM if score >= ALARM_SCORE else LOW
