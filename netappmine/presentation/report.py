"""Render the report: one self-contained HTML page, which cannot run scripts or fetch resources."""

from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files
from typing import NamedTuple

from netappmine.model.applications import ALL_APPS
from netappmine.model.findings import SEVERITY_NAMES, EvidenceTimeline, Finding, RelatedRoutine
from netappmine.model.patterns import DatasetPatterns
from netappmine.model.privacy import PrivacyEntry
from netappmine.model.time_periods import Period
from netappmine.model.traffic import AppProfile, DomainTraffic, RosterEntry
from netappmine.model.verdicts import FindingReview, ReviewedFinding
from netappmine.presentation.finding_text import FindingText, format_finding
from netappmine.presentation.findings import format_learning_progress, format_timeline_title
from netappmine.presentation.formatting import (
    escape_control_characters,
    format_count,
    format_list,
    format_size,
    format_timestamp,
)
from netappmine.presentation.patterns import format_pattern_summary
from netappmine.presentation.programs import (
    format_actor,
    format_first_seen,
    format_list_membership,
    format_novelty,
    format_owner,
    format_profile_fields,
)
from netappmine.presentation.purposes import (
    format_destination_info,
    format_domain_purposes,
    format_routine_purposes,
    format_tracking_recipients,
    format_tracking_share,
)
from netappmine.presentation.routines import format_routine_coverage

MAX_PROFILES = 40
MAX_PATTERNS = 20
"""The maximum number of patterns that are listed for each application."""
MAX_DOMAINS = 5
"""A profile shows this many of its busiest domains, and up to this many more that are on a list."""
MAX_CHARTS = 50
CHART_HEIGHT = 40
MIN_BAR_HEIGHT = 2


class FindingSection(NamedTuple):
    reviewed: ReviewedFinding
    text: FindingText
    timeline: EvidenceTimeline | None


def is_report(content: bytes) -> bool:
    """Return whether `content` starts like a report, in which case a new report may overwrite its file."""
    template = _read_template()
    return content.startswith(template[template.index("<!doctype") : template.index("<style>")].encode())


def render_report(
    monitored_period: Period | None,
    review: FindingReview,
    roster: Sequence[RosterEntry],
    profiles: Sequence[AppProfile],
    mined_patterns: Sequence[DatasetPatterns],
    read_timeline: Callable[[Finding], EvidenceTimeline],
    related_routines: Mapping[str, Sequence[RelatedRoutine]],
    privacy_entries: Sequence[PrivacyEntry],
) -> str:
    """Return the page, with the pending findings by descending severity. `related_routines` is keyed by finding id."""
    pending_findings = sorted(
        review.pending_findings, key=lambda reviewed: (-reviewed.finding.severity, -reviewed.finding.time)
    )
    finding_sections = [
        FindingSection(
            reviewed=reviewed,
            text=format_finding(reviewed.finding, related_routines[reviewed.finding.id]),
            timeline=read_timeline(reviewed.finding) if index < MAX_CHARTS else None,
        )
        for index, reviewed in enumerate(pending_findings)
    ]
    return _render_template(
        monitored_period=monitored_period,
        learning=review.learning,
        finding_sections=finding_sections,
        omitted_finding_count=len(review.findings) - len(pending_findings),
        roster=[entry for entry in roster if entry.app != ALL_APPS],
        profiles=profiles,
        privacy_entries=privacy_entries,
        mined_patterns=[patterns for patterns in mined_patterns if patterns.patterns and patterns.dataset != ALL_APPS],
    )


def _read_template() -> str:
    return files(__package__).joinpath("report.html.j2").read_text(encoding="utf-8")


def _render_template(**variables: object) -> str:
    import jinja2  # takes 30 ms and 1.5 MB, and every command that opens a history imports this module

    environment = jinja2.Environment(
        autoescape=True,
        finalize=lambda value: escape_control_characters(value) if isinstance(value, str) else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(
        CHART_HEIGHT=CHART_HEIGHT,
        MAX_PATTERNS=MAX_PATTERNS,
        SEVERITY_NAMES=SEVERITY_NAMES,
        compute_bar_heights=_compute_bar_heights,
        format_actor=format_actor,
        format_count=format_count,
        format_destination_info=format_destination_info,
        format_distinct_patterns=_format_distinct_patterns,
        format_domain_purposes=format_domain_purposes,
        format_first_seen=format_first_seen,
        format_learning_progress=format_learning_progress,
        format_list=format_list,
        format_list_membership=format_list_membership,
        format_novelty=format_novelty,
        format_owner=format_owner,
        format_profile_fields=format_profile_fields,
        format_routine_coverage=format_routine_coverage,
        format_routine_purposes=format_routine_purposes,
        format_size=format_size,
        format_timeline_title=format_timeline_title,
        format_timestamp=format_timestamp,
        format_tracking_recipients=format_tracking_recipients,
        format_tracking_share=format_tracking_share,
        select_domains=_select_domains,
    )
    return environment.from_string(_read_template()).render(variables)


def _compute_bar_heights(timeline: EvidenceTimeline) -> dict[int, int]:
    """Return the height of each bar by its step index. Steps without traffic have no bar."""
    max_value = max([1, *timeline.values])
    return {
        index: max(MIN_BAR_HEIGHT, round(CHART_HEIGHT * value / max_value))
        for index, value in enumerate(timeline.values)
        if value
    }


def _select_domains(profile: AppProfile) -> list[DomainTraffic]:
    """Return the busiest domains, followed by the other domains that are on a list, with threats first."""
    other_domains = profile.domains[MAX_DOMAINS:]
    listed_domains = [domain for domain in other_domains if domain.total.lists or domain.total.is_threat]
    listed_domains.sort(key=lambda domain: not domain.total.is_threat)
    return profile.domains[:MAX_DOMAINS] + listed_domains[:MAX_DOMAINS]


def _format_distinct_patterns(patterns: DatasetPatterns) -> list[str]:
    return list(dict.fromkeys(format_pattern_summary(pattern, patterns) for pattern in patterns.patterns))
