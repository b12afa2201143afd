"""Decide which of the user's verdicts applies to a finding or a pattern."""

from collections.abc import Iterable, Sequence

from netappmine.catalog.destinations import classify_destination
from netappmine.concepts.addresses import get_address_zone, parse_network
from netappmine.concepts.destinations import get_address_group, normalize_network_group
from netappmine.concepts.hostnames import get_hostname_pattern, is_in_domain
from netappmine.detection.program_evidence import has_suspect_program
from netappmine.model.applications import ALL_APPS
from netappmine.model.findings import MAX_DESTINATIONS, Finding, NewPeriodicity
from netappmine.model.learning import LearningProgress
from netappmine.model.patterns import Pattern, PatternPart
from netappmine.model.purposes import Purpose, get_group_purposes
from netappmine.model.verdicts import FLAGGED, PATTERN_KIND, FindingReview, ReviewedFinding, Verdict, VerdictSubject

_KINDS_COVERED_BY_PATTERN_VERDICT = ("destination", "rhythm")
"""A verdict on a pattern also applies to findings of these kinds at the pattern's destinations."""
MAX_LISTED_LEAD_HOSTS = 2
"""A routine's description lists up to this many hosts of its lead. Beyond that, it gives only their count."""


def build_finding_subject(finding: Finding) -> VerdictSubject:
    """Return the subject of `finding`. Its destinations are those that the user is shown."""
    destinations = [name.lower() for name in finding.destinations]
    if periodicity := finding.get_indicator(NewPeriodicity):
        destinations.append(periodicity.destination.lower())
    if len(finding.destinations) >= MAX_DESTINATIONS:  # further destinations are recorded only by their group
        listed_groups = {
            group for name in destinations for group in _find_enclosing_groups(name, finding.network_groups)
        }
        destinations += [group for group in finding.network_groups if group not in listed_groups]
    return VerdictSubject(
        app=finding.app,
        app_key=finding.app_key,
        kinds=finding.kinds,
        network_groups=finding.network_groups,
        on_behalf_of=finding.on_behalf_of,
        behalf_key=finding.behalf_key,
        destinations=tuple(dict.fromkeys(destinations)),
        is_plain_note=_is_plain_note(finding),
    )


def _is_plain_note(finding: Finding) -> bool:
    """Return whether `finding` is a note that lists all its destinations, and has no evidence about its program.

    An alarm never qualifies, because malware also uses well-known chat, storage and analytics services.
    """
    context = finding.context
    has_program_evidence = finding.is_application_wide or has_suspect_program(context.evidence)
    return not (finding.is_alarm or has_program_evidence) and len(finding.destinations) < MAX_DESTINATIONS


def build_routine_subject(routine: Pattern) -> VerdictSubject:
    """Return the subject of `routine`. Its destinations are the lead's, because the other parts change over time."""
    lead = routine.parts[0]
    group = lead.domain if lead.hosts else get_address_group(lead.ip, lead.zone, lead.direction == "in")
    return VerdictSubject(
        app=lead.app,
        app_key=lead.app_key,
        kinds=(PATTERN_KIND,),
        network_groups=(group,),
        on_behalf_of=lead.on_behalf_of,
        behalf_key=lead.behalf_key,
        destinations=_get_shown_destinations(lead),
        routine_purpose=None if _has_suspect_part(routine) else routine.info.purpose,
    )


def _has_suspect_part(routine: Pattern) -> bool:
    """Return whether a part is a listed threat, or has an abusable purpose that is not the routine's own."""
    part_purposes = {part.info.purpose for part in routine.parts} - {routine.info.purpose}
    return routine.has_listed_threat or not part_purposes.isdisjoint(get_group_purposes("abusable"))


def _get_shown_destinations(lead: PatternPart) -> tuple[str, ...]:
    """Return destinations that cover no more than the routine's description shows, or () for a whole zone."""
    if not lead.hosts:
        is_zone_shown = lead.destination != lead.ip and (lead.zone != "internet" or lead.direction == "in")
        return () if is_zone_shown else (lead.ip,)
    if len(lead.hosts) <= MAX_LISTED_LEAD_HOSTS:
        return tuple(sorted(lead.hosts))
    host_pattern, *other_patterns = {get_hostname_pattern(host, lead.domain) for host in lead.hosts}
    if not other_patterns and is_in_domain(host_pattern, lead.destination):
        return (host_pattern,)
    return (lead.destination,)


def build_review(findings: Iterable[Finding], verdicts: list[Verdict], learning: LearningProgress) -> FindingReview:
    """Pair each finding with its deciding verdict, oldest finding first."""
    reviewed_findings = [
        ReviewedFinding(finding, find_deciding_verdict(build_finding_subject(finding), verdicts))
        for finding in sorted(findings, key=lambda finding: (finding.time, finding.id))
    ]
    return FindingReview(reviewed_findings, verdicts, learning)


def find_deciding_verdict(subject: VerdictSubject, verdicts: Sequence[Verdict]) -> Verdict | None:
    """Return the verdict that determines the status of `subject`. `verdicts` are ordered oldest first.

    Any matching flag applies to the whole subject. The subject is accepted only if every kind is accepted for
    every destination, so a finding that gains a kind or a destination is open again.
    """
    matches = match_verdicts(subject, verdicts)
    flag = next((verdict for verdict in matches if verdict and verdict.answer == FLAGGED), None)
    return flag or (matches[0] if all(matches) else None)


def match_verdicts(subject: VerdictSubject, verdicts: Sequence[Verdict]) -> list[Verdict | None]:
    """For each pair of a kind and a destination, return the narrowest verdict. Ties go to the latest."""
    candidates = [verdict for verdict in reversed(verdicts) if _matches_actor(verdict, subject)]
    if not candidates:
        return [None]
    matches = []
    for destination, groups in _map_destinations_to_groups(subject).items():
        ranked = sorted(
            (
                verdict
                for verdict in candidates
                if _matches_destination(verdict, destination, groups)
                and (not verdict.purpose or verdict.purpose == _get_purpose(subject, destination))
            ),
            key=lambda verdict: (
                verdict.app == ALL_APPS,
                destination not in verdict.destinations,
                not verdict.destinations,
                not verdict.purpose,
                not verdict.kinds,
            ),
        )
        for kind in subject.kinds:
            matches.append(next((verdict for verdict in ranked if _matches_kind(verdict, kind)), None))
    return matches


def _get_purpose(subject: VerdictSubject, destination: str) -> Purpose | None:
    return classify_destination(destination).purpose if subject.is_plain_note else subject.routine_purpose


def _matches_actor(verdict: Verdict, subject: VerdictSubject) -> bool:
    """Compare the actors' keys, or their names if `verdict` has no key, which is optional in a verdict file.

    A verdict on a purpose covers what its application's page lists, which includes the tools that it runs.
    """
    if verdict.purpose and verdict.on_behalf_of is None:
        if verdict.app_key is None:
            return verdict.app in (ALL_APPS, subject.app, subject.on_behalf_of)
        return verdict.app_key in (subject.app_key, subject.behalf_key)
    if verdict.app_key is None:
        return (verdict.app, verdict.on_behalf_of) == (subject.app, subject.on_behalf_of)
    return (verdict.app_key, verdict.behalf_key) == (subject.app_key, subject.behalf_key)


def _map_destinations_to_groups(subject: VerdictSubject) -> dict[str, Sequence[str]]:
    """Map each destination to the network groups whose verdicts cover it.

    Some destinations are in none of the groups, such as a nonexistent domain or the host of a leading
    application. Those map to the groups that enclose no destination, or else to all groups.
    """
    groups_by_destination = {
        destination: _find_enclosing_groups(destination, subject.network_groups)
        for destination in subject.destinations or subject.network_groups or [""]
    }
    used_groups = {group for groups in groups_by_destination.values() for group in groups}
    unused_groups = [group for group in subject.network_groups if group not in used_groups]
    return {name: groups or unused_groups or subject.network_groups for name, groups in groups_by_destination.items()}


def _find_enclosing_groups(destination: str, groups: Sequence[str]) -> list[str]:
    if network := parse_network(destination):
        ip = str(network.network_address)
        address_groups = [get_address_group(ip, get_address_zone(ip), is_inbound) for is_inbound in (False, True)]
        return [group for group in groups if group in address_groups]
    return [group for group in groups if is_in_domain(destination, group)]


def _matches_kind(verdict: Verdict, kind: str) -> bool:
    selects_destinations = bool(verdict.destinations or verdict.purpose)
    if PATTERN_KIND in verdict.kinds and selects_destinations and kind in _KINDS_COVERED_BY_PATTERN_VERDICT:
        return True
    return not verdict.kinds or kind in verdict.kinds


def _matches_destination(verdict: Verdict, destination: str, groups: Sequence[str]) -> bool:
    if not verdict.destinations or destination in verdict.destinations:
        return True
    names = [normalize_network_group(destination), *groups]
    names += [get_hostname_pattern(destination, group) for group in groups if is_in_domain(destination, group)]
    if any(is_in_domain(name, normalize_network_group(entry)) for entry in verdict.destinations for name in names):
        return True
    return any(_is_in_network(destination, entry) for entry in verdict.destinations if "/" in entry)


def _is_in_network(destination: str, entry: str) -> bool:
    inner = parse_network(destination)
    outer = parse_network(entry)
    return bool(inner and outer and inner.network_address in outer and inner.broadcast_address in outer)
