"""The methods of the engine's API classes that the window calls remotely.

This module imports only the model, so that the window can name a method without loading the engine. The window sends
the method's name and arguments to its query worker, and both processes decode messages by these annotations.
"""

from collections.abc import Sequence
from typing import Protocol

from netappmine.model.block_states import BlockStatus, RuleChange, TogglePlan, TrafficSelection
from netappmine.model.breakdown import BreakdownEntry
from netappmine.model.changes import ChangeReport
from netappmine.model.connections import StoredConnection
from netappmine.model.findings import EvidenceTimeline, Finding, RelatedRoutine
from netappmine.model.learning import LearnedRoutine
from netappmine.model.lists import ListInfo
from netappmine.model.live import RunningProcess
from netappmine.model.patterns import DatasetPatterns, HourlyOccurrences, Pattern
from netappmine.model.privacy import PrivacyEntry
from netappmine.model.roster import RosterNode
from netappmine.model.rules import HypotheticalConnection, NewProgramsAction, Rule, RuleExplanation, RulePreview
from netappmine.model.runs import RunReport, RunSummary
from netappmine.model.search import ConnectionSearch
from netappmine.model.time_periods import Period
from netappmine.model.traffic import AppProfile, DomainTraffic, HistorySummary, LastHourTraffic, QueryScope, TrafficStep
from netappmine.model.verdicts import FindingReview, Verdict


class QueryInterface(Protocol):
    def get_notes(self) -> list[str]:
        """Return the assumptions made in reading the source, and any warnings."""

    def read_summary(self, scope: QueryScope) -> HistorySummary:
        """Return the summary of `scope`, with newly stored traffic. Other results stay cached until the next call."""

    def read_profile(self, scope: QueryScope, app: str) -> AppProfile: ...

    def read_listed_domains(self, scope: QueryScope, app: str, other_apps: Sequence[str] = ()) -> list[DomainTraffic]:
        """Return the domains of `app` and `other_apps`, with only the hosts that are on a tracker or threat list."""

    def read_privacy_entries(self, scope: QueryScope, apps: Sequence[str] = ()) -> list[PrivacyEntry]:
        """Rank the actors of `apps`, by default of all, by their connections to telemetry and advertising hosts."""

    def read_breakdown(self, scope: QueryScope, apps: Sequence[str] = ()) -> list[BreakdownEntry]:
        """Total the traffic of `apps`, by default of all, by company, by purpose and by country."""

    def read_last_hour(self, app: str, other_apps: Sequence[str] = ()) -> LastHourTraffic: ...

    def read_traffic(self, period: Period, step: int) -> list[TrafficStep]:
        """Return the traffic of all applications in each interval of `step` microseconds, bypassing the cache."""

    def read_connections(self, scope: QueryScope, search: ConnectionSearch, limit: int) -> list[StoredConnection]: ...


class PatternInterface(Protocol):
    def mine_patterns(self, scope: QueryScope, app: str) -> DatasetPatterns: ...

    def count_occurrences(self, scope: QueryScope, app: str, pattern: Pattern | None) -> HourlyOccurrences:
        """Return the occurrences of `pattern` in each local hour, and the hours that were monitored."""


class ApplicationInterface(Protocol):
    def read_roster_tree(self, scope: QueryScope) -> list[RosterNode]:
        """Return the roster in groups, with merged applications combined. In classic mode it is flat."""

    def read_combined_profile(self, scope: QueryScope, app: str, apps: Sequence[str]) -> AppProfile:
        """Return the profile of `app`, with the traffic and the domains of all of `apps`."""

    def mine_combined_patterns(self, scope: QueryScope, app: str, apps: Sequence[str]) -> DatasetPatterns:
        """Return the routines of all of `apps`, as the dataset `app`."""

    def rename_app(self, app: str, new_name: str | None) -> str:
        """Rename `app`, or restore its original name if `new_name` is None. Return its name afterwards."""

    def merge_apps(self, targets_by_app: dict[str, str]) -> None:
        """Merge each application into its target. If one cannot be merged, none is."""

    def split_apps(self, apps: Sequence[str]) -> dict[str, str]:
        """Undo the merge of each of `apps`. Return the argument with which `merge_apps` restores them."""


class FindingInterface(Protocol):
    def get_review(self, scope: QueryScope) -> FindingReview:
        """Return the findings of `scope` with their verdicts. They are cached until another process writes."""

    def find_learned_routines(self) -> list[LearnedRoutine]:
        """Return the most unusual routines of the learning period."""

    def find_related_routines(self, scope: QueryScope, findings: list[Finding]) -> dict[str, list[RelatedRoutine]]:
        """Return, by finding id, the routines of `scope` that each of `findings` departs from."""

    def read_evidence(self, finding: Finding) -> EvidenceTimeline: ...

    def find_running_processes(self, finding: Finding) -> list[RunningProcess]:
        """Return the processes of this computer that caused `finding`."""

    def terminate_processes(self, processes: list[RunningProcess]) -> int:
        """Terminate `processes`, and return the number that were still running."""


class ChangeInterface(Protocol):
    def read_changes(self, scope: QueryScope, viewed_until: int | None, apps: Sequence[str] = ()) -> ChangeReport:
        """Compare the period of `scope` with the history before it.

        If the period has no start, it is `get_recent_period` for `viewed_until`. None selects the stored value of that.
        """

    def mark_changes_viewed(self, until: int) -> None:
        """Store that the user has seen the changes before `until`, unless the database cannot be written."""


class VerdictInterface(Protocol):
    def add_verdicts(self, verdicts: list[Verdict]) -> list[Verdict]:
        """Store `verdicts`, and return them with their ids."""

    def undo_verdict(self, verdict_id: int | None) -> Verdict | None:
        """Remove and return the verdict with `verdict_id`, by default the latest. Return None if it does not exist."""


class FirewallInterface(Protocol):
    def read_rules(self) -> list[Rule]:
        """Return all rules, oldest first."""

    def draft_rule(self, rule: Rule) -> tuple[Rule, RulePreview]:
        """Complete `rule` with its application's key and, for a lock, its allowed entries. Store nothing."""

    def add_rules(self, rules: list[Rule]) -> list[Rule]:
        """Store and return those of `rules` that are new. If they cannot be enforced, none is kept."""

    def update_rule(self, rule: Rule) -> Rule:
        """Replace the stored rule that has `rule.id`, keeping its statistics."""

    def allow_destination(self, app: str | None, entry: str) -> list[Rule]:
        """Add `entry` to the lock of `app`, and add an exception unless that suffices. Return the changed rules."""

    def set_new_programs_policy(self, action: NewProgramsAction) -> None: ...

    def remove_rule(self, rule_id: int) -> Rule: ...

    def explain_connection(self, connection: int | HypotheticalConnection, interface: str) -> RuleExplanation:
        """`connection` may be a stored connection's id. `interface` is the one that it is assumed to use."""

    def read_block_statuses(self, selections: list[TrafficSelection]) -> list[BlockStatus]:
        """Return how the active rules decide each of `selections`."""

    def plan_toggle(self, selection: TrafficSelection, should_block: bool) -> TogglePlan:
        """Return the narrowest change that blocks or unblocks `selection`. Store nothing."""

    def apply_change(self, change: RuleChange) -> RuleChange:
        """Store and enforce `change`. The inverse of the result undoes it."""


class BlocklistInterface(Protocol):
    def read_lists(self) -> list[ListInfo]: ...

    def download_list(self, info: ListInfo, now: int) -> ListInfo:
        """Add or update the list from the URL or file `info.source`. Return `info` with the new counts."""

    def reload_lists(self) -> None:
        """Apply a list that another process has downloaded to the cached results and to the rules."""

    def remove_list(self, name: str) -> None: ...


class RunInterface(Protocol):
    def read_runs(self, limit: int | None = None) -> list[RunSummary]:
        """Return the stored runs, the latest first."""

    def read_run(self, run_id: int) -> RunReport:
        """Return a run with its tree and its findings. Raise `UserError` if it is not stored."""

    def save_profile(self, run_id: int, path: bytes) -> int:
        """Write the profile of a run to `path`, and return its entry count."""


class ExportInterface(Protocol):
    def export_connections(self, scope: QueryScope, search: ConnectionSearch, path: bytes) -> bytes:
        """Write connections as JSON Lines if `path` ends in `.json` or `.jsonl`, or else as CSV. Return `path`."""

    def save_report(self, scope: QueryScope, path: bytes) -> None: ...


INTERFACES: dict[str, type] = {
    "queries": QueryInterface,
    "patterns": PatternInterface,
    "applications": ApplicationInterface,
    "findings": FindingInterface,
    "changes": ChangeInterface,
    "verdicts": VerdictInterface,
    "firewall": FirewallInterface,
    "blocklists": BlocklistInterface,
    "runs": RunInterface,
    "exports": ExportInterface,
}
"""The interfaces, by the attribute of `EngineApi` that implements each."""
