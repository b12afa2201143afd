"""Format what the catalog knows about destinations, and the purposes of an application's routines."""

from collections import Counter
from collections.abc import Iterable

from netappmine.detection.routine_review import is_unexplained
from netappmine.model.patterns import DatasetPatterns
from netappmine.model.privacy import PrivacyEntry
from netappmine.model.purposes import PURPOSES, Purpose
from netappmine.model.traffic import DomainTraffic
from netappmine.model.verdicts import ACCEPTED, FLAGGED
from netappmine.presentation.formatting import format_count, format_list

MIN_DISPLAYED_SHARE = 0.01


def format_purpose(purpose: Purpose | None) -> str:
    """Return the capitalized label of `purpose`, or an empty string for None."""
    return PURPOSES[purpose].label if purpose else ""


def format_purposes(purposes: Iterable[Purpose | None]) -> str:
    """Return the distinct names among `purposes` in display order, as the `--purpose` options accept them."""
    distinct_purposes = set(purposes)
    return ", ".join(purpose for purpose in PURPOSES if purpose in distinct_purposes)


def format_domain_purposes(domain: DomainTraffic) -> str:
    """Return the purposes of the domain's hosts, ending in `other` if only some of them have one."""
    purposes = [host.purpose for host in domain.hosts]
    text = format_purposes(purposes)
    return f"{text}, other" if text and None in purposes else text


def format_destination_info(company: str | None, description: str | None) -> str:
    """Return `company: description`, without the company if the description already names it."""
    if company and description and company not in description:
        return f"{company}: {description}"
    return description or company or ""


def format_routine_purposes(dataset: DatasetPatterns) -> str:
    """Return a line such as `updates, telemetry; 2 routines unexplained`, or an empty string if there is no routine."""
    routines = dataset.patterns
    answer_counts = Counter(routine.answer for routine in routines)
    counts = {
        "unexplained": sum(map(is_unexplained, routines)),
        FLAGGED: answer_counts[FLAGGED],
        ACCEPTED: answer_counts[ACCEPTED],
    }
    phrases: list[str] = []
    for status, count in counts.items():
        if count:
            phrases.append(f"{count:,} {status}" if phrases else f"{format_count(count, 'routine')} {status}")
    purposes = format_purposes(routine.info.purpose for routine in routines)
    return "; ".join(filter(None, [purposes, ", ".join(phrases)]))


def format_tracking_share(entry: PrivacyEntry) -> str:
    return f"{entry.share:.0%}" if entry.share >= MIN_DISPLAYED_SHARE else f"<{MIN_DISPLAYED_SHARE:.0%}"


def format_tracking_recipients(entry: PrivacyEntry) -> str:
    """Return the companies that receive the most connections, or the hosts if no company is known."""
    return format_list(entry.companies or entry.hosts)
