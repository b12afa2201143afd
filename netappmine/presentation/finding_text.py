"""Format a finding for every output, so that a formatting error affects only that finding."""

from collections.abc import Sequence
from typing import NamedTuple

from netappmine.model.findings import MAX_DESTINATIONS, Finding, RelatedRoutine
from netappmine.presentation.advice import format_circumstances, get_advice
from netappmine.presentation.evidence import EvidenceText, format_evidence
from netappmine.presentation.findings import (
    TITLES_BY_KIND,
    format_finding_extent,
    format_finding_summary,
    format_finding_title,
    format_usual_behavior,
)
from netappmine.presentation.formatting import format_list
from netappmine.presentation.programs import format_actor

MAX_LISTED_DESTINATIONS = 8


class FindingText(NamedTuple):
    """The formatted parts of a finding. A part that does not apply is empty."""

    kind_title: str
    title: str
    summary: str
    usual: str = ""
    destinations: str = ""
    """Lists the destinations that the summary omits, because a verdict covers them."""
    circumstances: str = ""
    extent: str = ""
    advice: str = ""
    evidence: tuple[EvidenceText, ...] = ()
    error: Exception | None = None
    """Why formatting failed. The other fields then hold a fallback text."""


def format_finding(finding: Finding, routines: Sequence[RelatedRoutine] = ()) -> FindingText:
    """Return the text of `finding`. On any error, return a fallback that names its application and destinations."""
    try:
        summary = format_finding_summary(finding)
        return FindingText(
            kind_title=TITLES_BY_KIND[finding.kind],
            title=format_finding_title(finding),
            summary=summary,
            usual=format_usual_behavior(finding, routines),
            destinations=_format_destinations(finding.destinations, summary),
            circumstances=format_circumstances(finding),
            extent=format_finding_extent(finding),
            advice=get_advice(finding),
            evidence=format_evidence(finding),
        )
    except Exception as error:
        return _format_fallback(finding, error)


def format_failure_warning(finding_ids: list[str]) -> str:
    """Return the status text for findings that cannot be formatted, or "" if `finding_ids` is empty."""
    if not finding_ids:
        return ""
    noun = "finding" if len(finding_ids) == 1 else "findings"
    return f"{noun} {format_list(finding_ids)} cannot be formatted; all other findings are complete"


def _format_destinations(destinations: list[str], summary: str) -> str:
    """List the `destinations` that `summary` does not name, the newest first."""
    words = {word.strip(".,()") for word in summary.split()}
    others = [name for name in reversed(destinations) if not words.issuperset(name.split())]
    if len(destinations) < 2 or not others:
        return ""
    if len(destinations) >= MAX_DESTINATIONS:  # the finding may have more than it lists
        return f"Its destinations include {format_list(others[:MAX_LISTED_DESTINATIONS], MAX_LISTED_DESTINATIONS)}."
    verb = "also concerns" if len(others) < len(destinations) else "concerns"
    return f"It {verb} {format_list(others, MAX_LISTED_DESTINATIONS)}."


def _format_fallback(finding: Finding, error: Exception) -> FindingText:
    kind_title = TITLES_BY_KIND.get(finding.kind, TITLES_BY_KIND["unreadable"])
    subject = format_actor(finding.app, finding.on_behalf_of)
    destinations = f" and {format_list(finding.destinations)}" if finding.destinations else ""
    return FindingText(
        kind_title=kind_title,
        title=f"{kind_title}: {subject}",
        summary=f"This finding about {subject}{destinations} cannot be formatted.",
        usual=f"{type(error).__name__}: {error}.",
        advice="Review the application's connections, and then accept or flag this finding.",
        error=error,
    )
