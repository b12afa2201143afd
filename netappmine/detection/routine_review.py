"""Apply the user's verdicts to routines, and order the routines for review."""

from collections.abc import Sequence

from netappmine.detection.verdict_matching import build_routine_subject, find_deciding_verdict
from netappmine.model.patterns import DatasetPatterns, Pattern
from netappmine.model.verdicts import ACCEPTED, FLAGGED, Verdict


def find_routine_verdict(routine: Pattern, verdicts: Sequence[Verdict]) -> Verdict | None:
    """Return the verdict that applies to `routine`. An itemset of classic mode has none."""
    return find_deciding_verdict(build_routine_subject(routine), verdicts) if verdicts and routine.timing else None


def is_unexplained(routine: Pattern) -> bool:
    """Return whether `routine` has no purpose and is not accepted. An itemset of classic mode is never unexplained."""
    return routine.timing is not None and routine.info.purpose is None and routine.answer != ACCEPTED


def apply_verdicts(dataset: DatasetPatterns, verdicts: Sequence[Verdict]) -> DatasetPatterns:
    """Return a copy of `dataset`, in the same order, in which each routine has its current `answer`."""
    routines = []
    for routine in dataset.patterns:
        verdict = find_routine_verdict(routine, verdicts)
        routines.append(routine._replace(answer=verdict.answer if verdict else None))
    return dataset._replace(patterns=tuple(routines))


def sort_for_review(dataset: DatasetPatterns) -> DatasetPatterns:
    """Move listed threats to the front, then flagged routines, then unexplained ones. The sort is stable."""
    return dataset._replace(patterns=tuple(sorted(dataset.patterns, key=_get_review_priority, reverse=True)))


def _get_review_priority(routine: Pattern) -> tuple[bool, ...]:
    return routine.has_listed_threat, routine.answer == FLAGGED, is_unexplained(routine)
