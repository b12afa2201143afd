"""The APIs for findings, and for the user's verdicts on them."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from netappmine.detection.learned_routines import rank_learned_routines
from netappmine.detection.related_routines import select_related_routines
from netappmine.detection.verdict_matching import build_finding_subject, build_review, build_routine_subject
from netappmine.engine.callbacks import TaskProgressCallback
from netappmine.engine.context import CachedReview, EngineContext
from netappmine.engine.findings import reviews
from netappmine.engine.interface import FindingInterface, VerdictInterface
from netappmine.engine.patterns.api import PatternApi
from netappmine.engine.patterns.pattern_sources import RoutineSource
from netappmine.engine.queries.evidence import read_process_ids, read_timeline
from netappmine.model.applications import ALL_APPS
from netappmine.model.errors import UserError
from netappmine.model.findings import EvidenceTimeline, Finding, RelatedRoutine
from netappmine.model.learning import LearnedRoutine
from netappmine.model.live import RunningProcess
from netappmine.model.patterns import DatasetPatterns
from netappmine.model.time_periods import Period
from netappmine.model.traffic import QueryScope
from netappmine.model.verdicts import FindingReview, Verdict, VerdictSubject
from netappmine.store import entities
from netappmine.store import verdicts as verdict_table
from netappmine.store.app_aliases import read_app_aliases
from netappmine.store.database import Database


class FindingApi(FindingInterface):
    def __init__(self, context: EngineContext, patterns: PatternApi, on_progress: TaskProgressCallback) -> None:
        self._context = context
        self._patterns = patterns
        self._on_progress = partial(on_progress, "Evaluating")

    def get_review(self, scope: QueryScope) -> FindingReview:
        data_version = self._context.database.get_data_version()
        cached = self._context.cached_review
        if cached is None or cached.data_version != data_version:
            cached = CachedReview(data_version, self.compute_review(None))
            self._context.cached_review = cached
        return cached.review.filter_findings(self._context.get_scope_cache(scope).period)

    def compute_review(self, learning_duration: int | None, known_good: Database | None = None) -> FindingReview:
        """Review the whole history without the cache: against `known_good`, or else with `learning_duration`."""
        if known_good:
            return reviews.compute_review_against(self._context.database, known_good, self._on_progress)
        return reviews.compute_review(self._context.database, learning_duration, self._on_progress)

    def find_learned_routines(self) -> list[LearnedRoutine]:
        learning_period = Period(until=self.get_review(QueryScope()).learning.end_time)
        database = self._context.database
        with database.open_transaction() as db_connection:
            routines = RoutineSource(database, learning_period).get_patterns_by_app([ALL_APPS])[ALL_APPS].patterns
            app_keys = {routine.parts[0].app_key for routine in routines}
            latest_programs = {
                actor.key: (actor, programs[0])
                for actor_id, actor in entities.read_actors(db_connection).items()
                if actor.app.key in app_keys and (programs := entities.read_actor_programs(db_connection, [actor_id]))
            }
        return rank_learned_routines(routines, latest_programs)

    def find_related_routines(self, scope: QueryScope, findings: list[Finding]) -> dict[str, list[RelatedRoutine]]:
        apps = list({finding.app for finding in findings})
        patterns_by_app = self._patterns.mine_patterns_by_app(scope, apps) if apps and not scope.classic else {}
        alarms = [finding for finding in findings if finding.is_alarm]
        return {
            finding.id: select_related_routines(
                finding, patterns_by_app.get(finding.app, DatasetPatterns("")).patterns, alarms
            )
            for finding in findings
        }

    def read_evidence(self, finding: Finding) -> EvidenceTimeline:
        with self._context.database.open_transaction() as db_connection:
            return read_timeline(db_connection, finding)

    def find_running_processes(self, finding: Finding) -> list[RunningProcess]:
        # Imported here to save other commands 50 ms of start-up time.
        from netappmine.engine.findings import processes

        with self._context.database.open_transaction() as db_connection:
            last_seen_by_pid = read_process_ids(db_connection, finding)
            alias = read_app_aliases(db_connection).by_key.get(finding.app_key)
        if alias:  # only its original name identifies a general-purpose tool
            finding = replace(finding, app=alias.original_name)
        return processes.find_running_processes(finding, last_seen_by_pid)

    def terminate_processes(self, processes: list[RunningProcess]) -> int:
        # Imported here to save other commands 50 ms of start-up time.
        from netappmine.engine.findings.processes import terminate_processes

        return terminate_processes(processes)


class VerdictApi(VerdictInterface):
    def __init__(
        self,
        context: EngineContext,
        findings: FindingApi,
        patterns: PatternApi,
        on_verdicts_changed: Callable[[Path], object],
    ) -> None:
        self._context = context
        self._findings = findings
        self._patterns = patterns
        self._on_verdicts_changed = on_verdicts_changed

    def find_subjects(self, ids: Sequence[str]) -> list[VerdictSubject]:
        """Return the verdict subject of each finding or pattern in `ids`. Raise `UserError` for an unknown id."""
        subjects = {
            finding.id: build_finding_subject(finding)
            for finding, _ in self._findings.get_review(QueryScope()).findings
        }
        if not subjects.keys() >= set(ids):
            routines = [learned.routine for learned in self._findings.find_learned_routines()]
            routines += self._patterns.mine_patterns(QueryScope(), ALL_APPS).patterns
            subjects |= {routine.compute_id(ALL_APPS): build_routine_subject(routine) for routine in routines}
        if missing_ids := [subject_id for subject_id in ids if subject_id not in subjects]:
            raise UserError(f"there is no finding or pattern {missing_ids[0]!r} in {self._context.database.name}")
        return [subjects[subject_id] for subject_id in ids]

    def find_app_keys(self, names: Sequence[str]) -> dict[str, str | None]:
        """Return the key of each application in `names`. It is None for `ALL_APPS`."""
        with self._context.database.open_transaction() as db_connection:
            actors = entities.read_actors(db_connection).values()
        keys_by_name = {app.name: app.key for actor in actors for app in actor if app}
        return {name: keys_by_name.get(name) for name in names}

    def read_verdicts(self) -> list[Verdict]:
        with self._context.database.open_transaction() as db_connection:
            return verdict_table.read_verdicts(db_connection)

    def add_verdicts(self, verdicts: list[Verdict]) -> list[Verdict]:
        database = self._context.database
        with database.open_transaction(write=True) as db_connection:
            old_verdicts = set(verdict_table.read_verdicts(db_connection))
            verdict_table.add_verdicts(db_connection, verdicts)
            added = [verdict for verdict in verdict_table.read_verdicts(db_connection) if verdict not in old_verdicts]
            cached = self._context.cached_review
            if cached and cached.data_version == database.get_data_version():
                reviews.store_findings_with_verdicts(database, (finding for finding, _ in cached.review.findings))
        self._apply_verdict_change()
        return added

    def merge_verdicts(self, verdicts: Sequence[Verdict]) -> int:
        """Add those of `verdicts` that are not stored yet, and return their number."""
        stored_verdicts = {verdict._replace(time=0, id=0) for verdict in self.read_verdicts()}
        new_verdicts = [verdict for verdict in verdicts if verdict._replace(time=0) not in stored_verdicts]
        self.add_verdicts(new_verdicts)
        return len(new_verdicts)

    def undo_verdict(self, verdict_id: int | None) -> Verdict | None:
        with self._context.database.open_transaction(write=True) as db_connection:
            newest_first = reversed(verdict_table.read_verdicts(db_connection))
            removed = next((verdict for verdict in newest_first if verdict_id in (None, verdict.id)), None)
            if removed:
                verdict_table.delete_verdict(db_connection, removed.id)
        self._apply_verdict_change()
        return removed

    def _apply_verdict_change(self) -> None:
        """Update the cached review, since this connection's own writes do not change `data_version`."""
        if cached := self._context.cached_review:
            findings = [finding for finding, _ in cached.review.findings]
            review = build_review(findings, self.read_verdicts(), cached.review.learning)
            self._context.cached_review = cached._replace(review=review)
        if path := self._context.database.path:
            self._on_verdicts_changed(path)
