"""Load the stored rules into the enforcement whenever they, or the lists or catalog that they use, change."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from netappmine.attribution.desktop_entries import DesktopApplications, read_desktop_entries
from netappmine.catalog.destinations import load_destination_index
from netappmine.catalog.loading import reload_if_changed
from netappmine.concepts import clock
from netappmine.daemon.monitor.enforcement import Enforcement
from netappmine.daemon.monitor.jobs.runner import Job
from netappmine.engine.firewall.flow_names import EarlierName
from netappmine.engine.firewall.new_programs import KnownApplicationCache, build_answer_rule, read_unanswered_questions
from netappmine.engine.firewall.rule_changes import insert_rules
from netappmine.engine.firewall.rule_evaluator import RuleSet
from netappmine.engine.firewall.rules import build_list_match_function, find_inactive_rules, read_earlier_names
from netappmine.enrichment.list_matcher import ListMatcher
from netappmine.enrichment.resolver_files import read_resolver_ips
from netappmine.model.errors import DamagedDatabaseError, UserError
from netappmine.model.questions import NewProgramQuestion, QuestionAnswer
from netappmine.model.rules import InactiveReason, Rule
from netappmine.store import rules
from netappmine.store.database import Database
from netappmine.store.paths import get_lists_directory, get_suspension_marker_path

POLL_INTERVAL_SECONDS = 30


class RulesJob(Job):
    """Only reads the database, so rules are loaded even if the disk is full."""

    name = "reading the rules"

    def __init__(self, database_path: Path, enforcement: Enforcement, on_change: Callable[[], object]) -> None:
        self.inactive_rules: dict[int, InactiveReason] = {}
        self._database_path = database_path
        self._enforcement = enforcement
        self._on_change = on_change
        self._rules: list[Rule] = []
        self._known_applications = KnownApplicationCache()
        self._loaded_inputs: object = None
        """The rules, desktop entries, known applications, resolvers, list metadata and catalog behind the rule set."""

    @property
    def rule_count(self) -> int:
        """The number of enabled, unexpired rules that can block, suspended or not."""
        now = clock.get_current_timestamp()
        return sum(rule.can_block and rule.is_unexpired(now) for rule in self._rules)

    @property
    def is_suspended(self) -> bool:
        return get_suspension_marker_path(self._database_path).exists()

    def invalidate_rules(self) -> None:
        """Make the next run load the rules even if they have not changed."""
        self._loaded_inputs = None

    def run(self, database: Database) -> float:
        now = clock.get_current_timestamp()
        lists = ListMatcher(get_lists_directory())
        with database.open_transaction() as db_connection:
            stored_rules = rules.read_rules(db_connection)
        self._rules = [
            rule._replace(blocked_count=0, last_blocked_at=0) for rule in stored_rules if rule.is_active(now)
        ]
        with suppress(DamagedDatabaseError), database.open_transaction() as db_connection:
            self.inactive_rules = find_inactive_rules(db_connection, self._rules, lists)
        enforced_rules = [] if self.is_suspended else self._rules
        desktop_entries = list(read_desktop_entries()) if any(rule.app for rule in enforced_rules) else []
        known_app_keys = self._read_known_app_keys(database, enforced_rules)
        if known_app_keys is None:
            enforced_rules = [rule for rule in enforced_rules if not rule.new_programs]
        resolver_ips = read_resolver_ips() if any(rule.new_programs == "ask" for rule in enforced_rules) else ()
        reload_if_changed()
        inputs = (
            enforced_rules,
            desktop_entries,
            known_app_keys,
            resolver_ips,
            lists.infos if any(rule.list_name or rule.new_programs for rule in enforced_rules) else None,
            # Each reload creates a new index. Loading it here also keeps file I/O out of the verdicts.
            load_destination_index() if any(rule.depends_on_catalog for rule in enforced_rules) else None,
        )
        if inputs != self._loaded_inputs:
            rule_set = RuleSet(
                enforced_rules,
                build_list_match_function(lists),
                DesktopApplications(desktop_entries),
                known_app_keys or (),
                resolver_ips,
            )
            earlier_names: list[EarlierName] = []
            with suppress(UserError):  # rules are enforced even if the connections cannot be read
                if not self._enforcement.supervisor.is_in_force:  # otherwise the enforcer has seen the lookups
                    earlier_names = read_earlier_names(database, rule_set, now)
            self._enforcement.set_rules(rule_set, earlier_names)
            self._loaded_inputs = inputs
            with suppress(UserError), database.open_transaction() as db_connection:
                self._enforcement.restore_questions(read_unanswered_questions(db_connection, rule_set))
        self._on_change()
        return POLL_INTERVAL_SECONDS

    def _read_known_app_keys(self, database: Database, enforced_rules: list[Rule]) -> frozenset[str] | None:
        """Return None if there is no policy for new programs, or if damage would make every program seem new."""
        for rule in enforced_rules:
            if rule.is_new_programs_policy:
                with suppress(DamagedDatabaseError), database.open_transaction() as db_connection:
                    return self._known_applications.read_keys(db_connection, rule.time)
        return None


def store_answer(database: Database, question: NewProgramQuestion, answer: QuestionAnswer) -> None:
    with database.open_transaction(write=True) as db_connection:
        insert_rules(db_connection, [build_answer_rule(db_connection, question, answer, clock.get_current_timestamp())])
