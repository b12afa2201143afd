"""Convert results to rows for JSON and CSV. Field names and the CSV column order are public. Times are seconds."""

from collections.abc import Iterator, Sequence

from netappmine.attribution.locations import classify_program_location
from netappmine.concepts.time_units import SECOND
from netappmine.model.findings import SEVERITY_NAMES, RelatedRoutine
from netappmine.model.patterns import DatasetPatterns
from netappmine.model.traffic import AppProfile, HostTraffic
from netappmine.model.verdicts import ReviewedFinding
from netappmine.presentation.finding_text import format_finding
from netappmine.presentation.patterns import format_pattern_summary
from netappmine.presentation.writers import Row

PATTERN_FIELDS = [
    "dataset",
    "count",
    "records",
    "maximal",
    "items",
    "summary",
    "support",
    "interval",
    "similar",
    "last",
    "id",
    "hosts",
    "on_behalf_of",
    "first",
    "ongoing",
    "days",
    "hours",
    "connections",
    "bytes_out",
    "bytes_in",
    "purpose",
    "company",
    "description",
    "verdict",
]
FINDING_FIELDS = [
    "id",
    "app",
    "kind",
    "time",
    "destinations",
    "summary",
    "usual",
    "severity",
    "kinds",
    "first",
    "last",
    "connections",
    "status",
    "note",
    "on_behalf_of",
    "circumstances",
    "advice",
    "chain",
    "routines",
    "evidence",
]
PROFILE_FIELDS = [
    "app",
    "first_seen",
    "last_seen",
    "executable",
    "parent",
    "sha256",
    "step",
    "traffic",
    "domains",
    "chain",
    "unit",
    "container",
    "package",
    "origin",
    "location",
    "acts_for",
    "tools",
    "versions",
    "description",
    "program_class",
]


def iter_pattern_rows(patterns: DatasetPatterns) -> Iterator[Row]:
    for pattern in patterns.patterns:
        timing = pattern.timing
        totals = pattern.totals if timing else None  # an itemset of classic mode has neither
        yield {
            "dataset": patterns.dataset,
            "count": pattern.count,
            "records": patterns.record_count,
            "maximal": pattern.is_maximal,
            "items": [item.to_json_fields() for item in pattern.items],
            "summary": format_pattern_summary(pattern, patterns),
            "support": patterns.support,
            "interval": pattern.interval and pattern.interval / SECOND,
            "similar": pattern.similar_count,
            "last": pattern.last_seen / SECOND,
            "id": pattern.compute_id(patterns.dataset),
            "hosts": pattern.hosts,
            "on_behalf_of": pattern.parts[0].on_behalf_of if pattern.parts else None,
            "first": pattern.first_seen / SECOND,
            "ongoing": timing and timing.is_ongoing,
            "days": timing and timing.day_count,
            "hours": timing and timing.hour_range,
            "connections": totals and totals.connection_count,
            "bytes_out": totals and totals.bytes_out,
            "bytes_in": totals and totals.bytes_in,
            "purpose": pattern.info.purpose,
            "company": pattern.info.company,
            "description": pattern.info.description,
            "verdict": pattern.answer,
        }


def build_finding_row(reviewed: ReviewedFinding, routines: Sequence[RelatedRoutine]) -> Row:
    finding, verdict = reviewed
    text = format_finding(finding, routines)
    return {
        "id": finding.id,
        "app": finding.app,
        "on_behalf_of": finding.on_behalf_of,
        "kind": finding.kind,
        "time": finding.time / SECOND,
        "destinations": finding.destinations,
        "summary": text.summary,
        "usual": text.usual,
        "severity": SEVERITY_NAMES[finding.severity],
        "kinds": finding.kinds,
        "first": finding.first_seen / SECOND,
        "last": finding.last_seen / SECOND,
        "connections": finding.connection_count,
        "status": reviewed.status,
        "note": verdict and verdict.note,
        "circumstances": text.circumstances,
        "advice": text.advice,
        "chain": finding.context.ancestors,
        "evidence": [item._asdict() for item in text.evidence],
        "routines": [
            {"id": routine.id, "place": routine.destination, "interval": routine.period / SECOND or None}
            for routine in routines
        ],
    }


def _build_destination_row(destination: HostTraffic, hosts: Sequence[HostTraffic] = ()) -> Row:
    return destination._asdict() | {
        "first_seen": destination.first_seen and destination.first_seen / SECOND,
        "hosts": list(map(_build_destination_row, hosts)),
    }


def build_profile_row(profile: AppProfile) -> Row:
    program = profile.program
    return {
        "app": profile.app,
        "first_seen": program and program.first_seen / SECOND,
        "last_seen": program and program.last_seen / SECOND,
        "executable": program and program.executable,
        "parent": program and program.parent,
        "sha256": program and program.sha256,
        "chain": program and program.ancestor_names,
        "unit": program and program.unit,
        "container": program and program.container,
        "package": program and program.package,
        "origin": program and program.origin,
        "location": program and classify_program_location(program.path),
        "description": profile.description,
        "program_class": profile.program_class,
        "acts_for": profile.acts_for,
        "tools": profile.tools,
        "versions": [
            {
                "sha256": version.sha256,
                "first_seen": version.first_seen / SECOND,
                "last_seen": version.last_seen / SECOND,
            }
            for version in profile.versions
        ],
        "step": profile.step_duration / SECOND,
        "traffic": [step._asdict() | {"start": step.start / SECOND} for step in profile.traffic],
        "domains": [_build_destination_row(total, hosts) for total, hosts in profile.domains],
    }
