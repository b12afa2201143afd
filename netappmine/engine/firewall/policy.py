"""Decide which rule applies to a connection attempt. The enforcer, the preview and `block explain` all use this.

An exception precedes the rules that block and the locks, which precede the policy for new programs.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import chain

from netappmine.attribution.program_paths import list_rule_keys
from netappmine.concepts.addresses import parse_network
from netappmine.concepts.destinations import ZONE_DESTINATIONS, get_remote_zone
from netappmine.engine.firewall.matchers import (
    ConnectionAttempt,
    ListMatchFunction,
    LockMatcher,
    RuleIndex,
    matches_transport,
)
from netappmine.model.applications import TUNNEL_KEY_PREFIX, Actor, Application
from netappmine.model.rules import Rule

GroupKey = tuple[str | None, str | None]
"""(application key, None), or (None, application name) for a rule that has no key."""
ALL_APPLICATIONS: GroupKey = (None, None)


class RuleGroup:
    """The rules of one application, or the rules for all applications."""

    def __init__(self, match_lists: ListMatchFunction) -> None:
        self.exceptions = RuleIndex(match_lists)
        self.blocking_rules = RuleIndex(match_lists)
        self.locks: list[LockMatcher] = []
        self.name_exceptions: list[Rule] = []
        """The exceptions that a host name can satisfy."""
        self.is_approved = False
        """Whether the user has decided on the application as a new program."""
        self.blocks_everything = False
        self.depends_on_name = False
        self.depends_on_interface = False

    @property
    def can_block(self) -> bool:
        return bool(self.locks or self.blocking_rules.rules)

    def add(self, rule: Rule) -> None:
        if rule.is_approval:
            self.is_approved = True
        elif rule.is_lock:
            self.locks.append(LockMatcher(rule))
            self.is_approved = True
        elif rule.is_exception:
            self.exceptions.add(rule)
            is_address = rule.to in ZONE_DESTINATIONS.values() or parse_network(rule.to)
            if not is_address and (rule.to or rule.list_name or rule.purpose):
                self.name_exceptions.append(rule)
        else:
            self.blocking_rules.add(rule)
            self.blocks_everything |= not rule.has_conditions
        # A proxied connection reveals even its destination address only in its handshake.
        self.depends_on_name |= bool(rule.is_lock or rule.to or rule.list_name or rule.purpose or rule.country)
        self.depends_on_interface |= bool(rule.except_interface)


class RulePolicy:
    """All rules, indexed by application."""

    def __init__(
        self,
        rules: Iterable[Rule],
        match_lists: ListMatchFunction = lambda *_: (),
        known_app_keys: Container[str] = (),
        resolver_ips: Container[str] = (),
    ) -> None:
        """`known_app_keys` are the applications to which the policy for new programs does not apply.

        `resolver_ips` are the system's DNS servers.
        """
        self._resolver_ips = resolver_ips
        self._known_app_keys = known_app_keys
        self._groups: defaultdict[GroupKey, RuleGroup] = defaultdict(lambda: RuleGroup(match_lists))
        self.new_programs_rule: Rule | None = None
        for rule in rules:
            if rule.is_enabled and rule.is_new_programs_policy:
                self.new_programs_rule = rule
            elif rule.is_enabled:
                self._groups[rule.app_key, rule.app if rule.app_key is None else None].add(rule)

    def has_rules_for(self, applications: Iterable[Application]) -> bool:
        """Return whether a lock or a rule that blocks covers one of `applications`."""
        return any(group.can_block for group in self._get_groups(applications))

    def has_own_rules(self, application: Application) -> bool:
        """Return whether any rule names `application`. Rules for all applications do not count."""
        return bool(self._get_own_groups(application))

    def find_new_program(self, actor: Actor) -> Application | None:
        """Return the application of `actor` to which the policy for new programs applies, if any.

        The decision on a script covers the tools that it runs. An unidentified process is never new, since no rule
        could approve it.
        """
        for application in filter(None, (actor.behalf, actor.app)) if self.new_programs_rule else ():
            if any(group.is_approved for group in self._get_own_groups(application)):
                return None
            key = application.key.removeprefix(TUNNEL_KEY_PREFIX)
            if key and key not in self._known_app_keys:
                return application
        return None

    def has_unconditional_block(self, application: Application) -> bool:
        return any(group.blocks_everything for group in self._get_own_groups(application))

    def is_fully_blocked(self, attempt: ConnectionAttempt) -> bool:
        """Return whether every connection of the attempt's process is blocked."""
        groups = self._get_groups(attempt.applications)
        if any(group.exceptions.rules for group in groups):
            return False
        is_denying = self.new_programs_rule is not None and self.new_programs_rule.new_programs == "deny"
        is_denied = is_denying and self.find_new_program(attempt.contact.actor) is not None
        return is_denied or any(group.blocks_everything for group in groups)

    def is_name_relevant(self, attempt: ConnectionAttempt) -> bool:
        """Return whether the attempt's handshake could change the decision."""
        return attempt.can_have_name and any(group.depends_on_name for group in self._get_groups(attempt.applications))

    def is_interface_relevant(self, attempt: ConnectionAttempt) -> bool:
        return any(group.depends_on_interface for group in self._get_groups(attempt.applications))

    def find_blocking_rule(self, attempt: ConnectionAttempt, is_name_pending: bool = False) -> Rule | None:
        """Return the rule that blocks `attempt`. With `is_name_pending`, only one that blocks it for any host name."""
        if is_name_pending and attempt.can_have_name:
            return self._find_rule_before_handshake(attempt)
        rule = next(self.iter_matching_rules(attempt), None)
        return None if rule is None or rule.is_exception else rule

    def iter_matching_rules(self, attempt: ConnectionAttempt) -> Iterator[Rule]:
        """Yield the rules that match `attempt` in order of precedence, so that the first one decides."""
        if not attempt.can_have_name:
            attempt = attempt.copy_without_host_name()
        groups = self._get_groups(attempt.applications)
        return chain(_iter_exceptions(groups, attempt), self._iter_blocking_rules(groups, attempt))

    def _find_rule_before_handshake(self, attempt: ConnectionAttempt) -> Rule | None:
        """Let the TCP handshake pass if the host name that follows could satisfy an exception.

        On a forbidden interface even that handshake is a leak, so the name that was looked up must satisfy one.
        """
        groups = self._get_groups(attempt.applications)
        unnamed_attempt = attempt.copy_without_host_name()
        if any(_iter_exceptions(groups, unnamed_attempt, is_name_pending=True)):
            return None
        may_be_excepted = any(matches_transport(rule, attempt) for group in groups for rule in group.name_exceptions)
        for rule in self._iter_blocking_rules(groups, unnamed_attempt, is_name_pending=True):
            if not may_be_excepted or (rule.except_interface and not any(_iter_exceptions(groups, attempt))):
                return rule
        return None

    def _iter_blocking_rules(
        self, groups: list[RuleGroup], attempt: ConnectionAttempt, is_name_pending: bool = False
    ) -> Iterator[Rule]:
        for group in groups:
            yield from group.blocking_rules.iter_matches(attempt, attempt.addresses, is_name_pending)
            if not is_name_pending:
                yield from (lock.rule for lock in group.locks if not lock.is_allowed(attempt))
        rule = self.new_programs_rule
        # Lookups pass, so that the question names the real destination instead of the resolver.
        is_lookup_allowed = rule is not None and rule.new_programs == "ask" and self._is_resolver_query(attempt)
        if rule and not is_lookup_allowed and self.find_new_program(attempt.contact.actor):
            yield rule

    def _is_resolver_query(self, attempt: ConnectionAttempt) -> bool:
        """Any server outside the internet counts, since `_resolver_ips` lags behind a change of network."""
        contact = attempt.contact
        return attempt.is_dns_query and (contact.ip in self._resolver_ips or get_remote_zone(contact) != "internet")

    def _get_groups(self, applications: Iterable[Application]) -> list[RuleGroup]:
        shared_groups = [self._groups[ALL_APPLICATIONS]] if ALL_APPLICATIONS in self._groups else []
        return [*shared_groups, *chain.from_iterable(map(self._get_own_groups, applications))]

    def _get_own_groups(self, application: Application) -> list[RuleGroup]:
        keys: list[GroupKey] = [(key, None) for key in list_rule_keys(application.key)]
        # A running program has only its own name, which for a stored application may be `base_name`.
        keys += [(None, name) for name in (application.name, application.base_name) if name]
        return [self._groups[key] for key in keys if key in self._groups]


def _iter_exceptions(
    groups: list[RuleGroup], attempt: ConnectionAttempt, is_name_pending: bool = False
) -> Iterator[Rule]:
    for group in groups:
        if group.exceptions.rules:
            yield from group.exceptions.iter_matches(attempt, attempt.exception_addresses, is_name_pending)
