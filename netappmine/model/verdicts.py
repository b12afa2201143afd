"""Verdicts: the user's decisions to accept or flag findings and patterns."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from netappmine.model.applications import ALL_APPS
from netappmine.model.findings import Finding
from netappmine.model.learning import LearningProgress
from netappmine.model.purposes import Purpose
from netappmine.model.time_periods import Period

# The statuses of a finding. `ACCEPTED` and `FLAGGED` are also the answers of a verdict.
OPEN = "open"
ACCEPTED = "accepted"
FLAGGED = "flagged"
CLOSED = "closed"

PATTERN_KIND = "pattern"
"""The kind in a verdict on a pattern. All other kinds are those of findings."""
VERDICT_SCOPES = ("destination", "domain", "kind", "application")
"""From the narrowest to the widest."""


class Verdict(NamedTuple):
    """The field names are columns of the `verdicts` table, and are public as those of `verdict list --json`."""

    answer: str
    """`ACCEPTED` or `FLAGGED`."""
    app: str
    """In a verdict on a purpose, it may be `ALL_APPS`."""
    app_key: str | None = None
    """If None, the application is matched by name."""
    kinds: tuple[str, ...] = ()
    """Empty for all kinds."""
    destinations: tuple[str, ...] = ()
    """Empty for all destinations."""
    note: str = ""
    time: int = 0
    """When the verdict was given."""
    id: int = 0
    on_behalf_of: str | None = None
    behalf_key: str | None = None
    purpose: Purpose | Literal[""] = ""
    """If set, the verdict covers the routines that have this purpose, instead of `destinations`."""


def build_purpose_verdict(
    answer: str, purpose: Purpose, app: str = ALL_APPS, app_key: str | None = None, *, note: str = "", time: int = 0
) -> Verdict:
    """Return a verdict on all routines of `app` that have `purpose`."""
    return Verdict(answer, app, app_key, kinds=(PATTERN_KIND,), note=note, time=time, purpose=purpose)


class VerdictSubject(NamedTuple):
    """The fields of a finding or a pattern that verdicts are matched against."""

    app: str
    app_key: str
    kinds: tuple[str, ...]
    network_groups: tuple[str, ...]
    """The domains, networks and zones that contain its destinations."""
    on_behalf_of: str | None = None
    behalf_key: str | None = None
    destinations: tuple[str, ...] = ()
    """The hosts and addresses that are shown to the user. If empty, `network_groups` are shown."""
    routine_purpose: Purpose | None = None
    """For a routine, the purpose by which a verdict can cover it."""
    is_plain_note: bool = False
    """For a finding, whether verdicts on the purposes of its destinations can cover it."""

    def build_verdict(self, answer: str, scope: str, note: str = "", time: int = 0) -> Verdict:
        """Return a verdict that covers this subject at `scope`, which is one of `VERDICT_SCOPES`."""
        destinations_by_scope = {
            "destination": self.destinations or self.network_groups,
            "domain": self.network_groups or self.destinations,
        }
        return Verdict(
            answer=answer,
            app=self.app,
            app_key=self.app_key,
            kinds=() if scope == "application" else self.kinds,
            destinations=destinations_by_scope.get(scope, ()),
            note=note,
            time=time,
            on_behalf_of=self.on_behalf_of,
            behalf_key=self.behalf_key,
        )


class ReviewedFinding(NamedTuple):
    """A finding, with the verdict that applies to it."""

    finding: Finding
    verdict: Verdict | None

    @property
    def status(self) -> str:
        if self.verdict:
            return self.verdict.answer
        return CLOSED if self.finding.is_resolved else OPEN

    @property
    def is_pending(self) -> bool:
        """Whether the finding still needs the user's attention."""
        return self.status in (OPEN, FLAGGED)


class FindingReview(NamedTuple):
    """A history's findings and verdicts, and the progress of its learning period."""

    findings: list[ReviewedFinding]
    """Oldest first."""
    verdicts: list[Verdict]
    learning: LearningProgress

    @property
    def pending_findings(self) -> list[ReviewedFinding]:
        return [reviewed for reviewed in self.findings if reviewed.is_pending]

    def filter_findings(self, period: Period, apps: Sequence[str] = ()) -> FindingReview:
        """Return a copy with the findings that overlap `period` and concern one of `apps`, or any if it is empty."""
        includes_all_apps = not apps or ALL_APPS in apps

        def is_selected(finding: Finding) -> bool:
            overlaps_period = finding.last_seen >= period.since and finding.time < period.until
            return overlaps_period and (includes_all_apps or finding.app in apps or finding.on_behalf_of in apps)

        return self._replace(findings=[reviewed for reviewed in self.findings if is_selected(reviewed.finding)])
