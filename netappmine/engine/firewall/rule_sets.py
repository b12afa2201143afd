"""Read the stored rules, with everything else that their evaluation needs."""

from functools import cached_property

from sqlalchemy import Connection

from netappmine.attribution.desktop_entries import DesktopApplications, read_desktop_entries
from netappmine.engine.firewall.new_programs import KnownApplicationCache
from netappmine.engine.firewall.rule_evaluator import RuleSet
from netappmine.engine.firewall.rules import build_list_match_function
from netappmine.enrichment.list_matcher import ListMatcher
from netappmine.enrichment.resolver_files import read_resolver_ips
from netappmine.store import rules
from netappmine.store.paths import get_lists_directory


class RuleSetReader:
    """Caches the desktop entries and the known applications, which are slow to read."""

    def __init__(self) -> None:
        self._known_applications = KnownApplicationCache()

    def read_active_rules(self, db_connection: Connection, now: int) -> RuleSet:
        active_rules = [rule for rule in rules.read_rules(db_connection) if rule.is_active(now)]
        policy = next((rule for rule in active_rules if rule.is_new_programs_policy), None)
        return RuleSet(
            rules=active_rules,
            match_lists=build_list_match_function(ListMatcher(get_lists_directory())),
            desktop_applications=self._desktop_applications,
            known_app_keys=self._known_applications.read_keys(db_connection, policy.time) if policy else (),
            resolver_ips=read_resolver_ips(),
        )

    @cached_property
    def _desktop_applications(self) -> DesktopApplications:
        return DesktopApplications(read_desktop_entries())
