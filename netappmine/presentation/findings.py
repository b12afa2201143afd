"""Format findings, verdicts and the learning progress as sentences."""

from collections.abc import Sequence

from netappmine.model.applications import ALL_APPS
from netappmine.model.findings import EvidenceTimeline, Finding, RelatedRoutine
from netappmine.model.learning import MIN_BASELINE_DURATION, LearningProgress
from netappmine.model.verdicts import Verdict
from netappmine.presentation.formatting import (
    format_count,
    format_duration,
    format_frequency,
    format_list,
    format_size,
    format_timestamp,
)
from netappmine.presentation.indicators import format_indicators
from netappmine.presentation.programs import format_actor

TITLES_BY_KIND = {
    "application": "New application",
    "impostor": "Different program, same name",
    "program": "Suspect program",
    "replaced": "Program replaced",
    "shell": "Remote shell",
    "threat": "Listed threat",
    "tunnel": "DNS tunnel",
    "unresolved": "Nonexistent domains",
    "listener": "New listener",
    "refused": "Blocked by a lock",
    "destination": "New destination",
    "service": "New service",
    "rhythm": "Periodic connections",
    "burst": "Burst of connections",
    "upload": "Unusual upload",
    "sweep": "Network scan",
    "inbound": "New inbound connection",
    "hours": "Unusual hours",
    "stopped": "Routine stopped",
    "following": "Follows another application",
    "unreadable": "Unreadable finding",
}
MAX_LISTED_ROUTINES = 4
MAX_LISTED_KINDS = 9
MIN_STATED_BYTES = 100_000
_KINDS_WITHOUT_ROUTINES = ("stopped", "listener", "inbound", "replaced", "program")
"""The actor's outbound routines do not help to explain findings of these kinds."""


def format_finding_title(finding: Finding) -> str:
    return f"{TITLES_BY_KIND[finding.kind]}: {format_actor(finding.app, finding.on_behalf_of)}"


def format_finding_summary(finding: Finding) -> str:
    """Return the sentences that say what happened."""
    return " ".join(text.summary for text in format_indicators(finding) if text.summary)


def format_usual_behavior(finding: Finding, routines: Sequence[RelatedRoutine] = ()) -> str:
    """Return the sentences that say why the finding is unusual, including the `routines` that it departs from."""
    sentences = [text.usual for text in format_indicators(finding) if text.usual]
    if routines and finding.kind not in _KINDS_WITHOUT_ROUTINES:
        sentences.append(f"Its routine is to contact {_format_routines(routines)}.")
    return " ".join(dict.fromkeys(sentences))


def format_finding_extent(finding: Finding) -> str:
    """Return the connection count and the time range of the finding, and what a suspect program sent."""
    first_seen = format_timestamp(finding.first_seen, with_seconds=False)
    last_seen = format_timestamp(finding.last_seen, with_seconds=False)
    if finding.kind == "listener" or (finding.kind == "threat" and not finding.connection_count):
        return f"Since {first_seen}."
    if not finding.connection_count:
        return f"Last seen on {first_seen}."
    time_range = f"on {first_seen}" if first_seen == last_seen else f"from {first_seen} to {last_seen}"
    volume = f", with {format_size(finding.bytes_sent)} sent" if finding.bytes_sent >= MIN_STATED_BYTES else ""
    return f"{format_count(finding.connection_count, 'connection')}, {time_range}{volume}."


def format_timeline_title(timeline: EvidenceTimeline) -> str:
    quantity = "Bytes sent" if timeline.is_in_bytes else "Connections"
    return f"{quantity} per {format_duration(timeline.step).removeprefix('1 ')}"


def format_learning_progress(learning: LearningProgress) -> str:
    duration = format_duration(learning.duration)
    end_time = format_timestamp(learning.earliest_end_time, with_seconds=False)
    if learning.completed_share >= 1:
        return f"Learned what is normal from the {duration} up to {end_time}."
    text = f"Learning what is normal: {int(100 * learning.completed_share)}% of {duration}"
    if 0 < learning.elapsed < MIN_BASELINE_DURATION <= learning.duration:
        text = f"There is no baseline, because {format_duration(learning.elapsed)} of traffic is too little. {text}"
    if learning.earliest_end_time:
        text += f"; until {end_time}, only what is suspect in itself is reported"
    return f"{text}."


def format_verdict(verdict: Verdict) -> str:
    """Return the actor, and either the purpose or the kinds and destinations, that `verdict` covers."""
    actor = format_actor(verdict.app, verdict.on_behalf_of)
    if verdict.purpose:
        return f"{'every application' if verdict.app == ALL_APPS else actor}: all {verdict.purpose} routines"
    kinds = format_list([TITLES_BY_KIND.get(kind, kind).lower() for kind in verdict.kinds], MAX_LISTED_KINDS)
    destinations = f", for {format_list(verdict.destinations)}" if verdict.destinations else ""
    return f"{actor}: {kinds or 'everything'}{destinations}"


def _format_routines(routines: Sequence[RelatedRoutine]) -> str:
    phrases = [
        f"{routine.destination} {format_frequency(routine.period)}" if routine.period else routine.destination
        for routine in routines
    ]
    return format_list(list(dict.fromkeys(phrases)), MAX_LISTED_ROUTINES)
