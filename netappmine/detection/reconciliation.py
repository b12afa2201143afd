"""Match newly detected findings to stored ones, so that a stored finding keeps its id and its verdict.

Detection runs again after a replay into the history's past, or when the learning period changes. It then
finds some stored causes again, possibly with another id and, after pruning, with less evidence. It does
not find others at all. So a stored finding is never deleted or replaced here: it only gains evidence.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from netappmine.detection.aggregator import generate_finding_ids
from netappmine.detection.severity import compute_score, get_severity
from netappmine.detection.verdict_matching import build_finding_subject, find_deciding_verdict
from netappmine.model.findings import MAX_DESTINATIONS, DecodingFailure, Finding, ImportedText
from netappmine.model.verdicts import Verdict


def assign_stored_ids(
    new_findings: Iterable[Finding],
    stored: Mapping[str, Finding],
    claimed_ids: Collection[str],
    verdicts: Sequence[Verdict],
) -> None:
    """Set `stored_id` on each of `new_findings` that has the cause of a stored finding, or only its id.

    `claimed_ids` are the stored findings that the baseline already updates. A match that would change the
    stored finding's verdict is rejected, and the new evidence becomes a separate finding.
    """
    unclaimed_by_app: dict[str, list[Finding]] = {}
    for finding in stored.values():
        if finding.id not in claimed_ids:
            unclaimed_by_app.setdefault(finding.app_key, []).append(finding)
    for finding in sorted(new_findings, key=lambda finding: finding.id not in stored):  # equal ids go first
        unclaimed = unclaimed_by_app.get(finding.app_key, [])
        if match := _find_match(finding, unclaimed, verdicts):
            finding.stored_id = match.id
            if not _is_imported(match):  # one format 1 finding can correspond to several current ones
                unclaimed.remove(match)
        elif finding.id in stored:
            candidate_ids = generate_finding_ids(finding.id)
            finding.stored_id = next(candidate for candidate in candidate_ids if candidate not in stored)


def apply_stored_id(finding: Finding, stored: Mapping[str, Finding]) -> Finding:
    """Return `finding` under its `stored_id`, merged with the stored finding that has that id."""
    if not finding.stored_id:
        return finding
    if finding.stored_id in stored:
        return _merge_findings(stored[finding.stored_id], finding)
    return replace(finding, id=finding.stored_id, stored_id="")


def _find_match(new: Finding, candidates: list[Finding], verdicts: Sequence[Verdict]) -> Finding | None:
    """Return the candidate with the id or the cause of `new` whose verdict a merge would not change."""

    def get_answer(finding: Finding) -> str | None:
        verdict = find_deciding_verdict(build_finding_subject(finding), verdicts)
        return verdict.answer if verdict else None

    matches = [
        old
        for old in candidates
        if (old.id == new.id or _has_same_cause(old, new))
        and get_answer(old) in (None, get_answer(_merge_findings(old, new)))
    ]
    return max(matches, key=lambda old: (old.id == new.id, _count_shared_destinations(old, new)), default=None)


def _has_same_cause(old: Finding, new: Finding) -> bool:
    old_end = max(old.last_seen, old.time)
    if new.first_seen > old_end:
        return False
    if _is_imported(old):  # format 1 had fewer kinds, and did not record on whose behalf a tool ran
        is_covered = new.time <= old_end or set(new.kinds) <= set(old.kinds)
        return is_covered and _count_shared_destinations(old, new) > 0
    if old.behalf_key != new.behalf_key or old.first_seen > max(new.last_seen, new.time):
        return False
    if set(old.kinds).isdisjoint(new.kinds):
        return False
    are_both_application_wide = old.is_application_wide and new.is_application_wide
    return are_both_application_wide or _count_shared_destinations(old, new) > 0


def _count_shared_destinations(old: Finding, new: Finding) -> int:
    return len({*old.network_groups, *old.destinations} & {*new.network_groups, *new.destinations})


def _merge_findings(old: Finding, new: Finding) -> Finding:
    """Return `old` with the evidence of `new` added. For each kind, keep the heavier or newer indicator."""
    if _is_imported(old):
        return replace(old, last_seen=max(old.last_seen, new.last_seen))
    if isinstance(old.indicators[0], DecodingFailure):
        return replace(new, id=old.id, stored_id="")
    indicators_by_kind = {indicator.kind: indicator for indicator in old.indicators}
    for indicator in new.indicators:
        if indicator.weight >= indicators_by_kind.get(indicator.kind, indicator).weight:
            indicators_by_kind[indicator.kind] = indicator
    has_better_context = compute_score(new.context.evidence) >= compute_score(old.context.evidence)
    merged = replace(
        old,
        context=new.context if has_better_context else old.context,
        path=new.path if has_better_context else old.path,
        bytes_sent=max(old.bytes_sent, new.bytes_sent),
        first_seen=min(old.first_seen, new.first_seen),
        last_seen=max(old.last_seen, new.last_seen),
        connection_count=max(old.connection_count, new.connection_count),
        indicators=sorted(indicators_by_kind.values(), key=lambda indicator: -indicator.weight),
        stored_groups=list(dict.fromkeys(old.network_groups + new.network_groups))[:MAX_DESTINATIONS],
        destinations=list(dict.fromkeys(old.destinations + new.destinations))[:MAX_DESTINATIONS],
    )
    if not old.evidence and set(new.kinds) <= set(old.kinds):  # an earlier release's assessment stays
        return replace(merged, context=old.context, indicators=old.indicators)
    merged.severity = max(old.severity, get_severity(compute_score(merged.evidence)))
    if merged.is_alarm and not merged.alarm_time:
        merged.alarm_time = new.alarm_time or new.time
    return merged


def _is_imported(finding: Finding) -> bool:
    return isinstance(finding.indicators[0], ImportedText)
