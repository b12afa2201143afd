"""The connection attempts that stand for a `TrafficSelector`: its latest stored contacts, or a hypothetical one."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from sqlalchemy import Connection

from netappmine.concepts.destinations import get_peer
from netappmine.engine.firewall.explanations import HTTPS_PORT, build_attempt
from netappmine.engine.firewall.matchers import ConnectionAttempt, RuleIndex
from netappmine.engine.firewall.policy import RulePolicy
from netappmine.engine.firewall.rule_evaluator import RuleSet
from netappmine.engine.firewall.rule_history import read_latest_contacts, read_proxied_contact_ids
from netappmine.engine.firewall.rules import read_covered_programs
from netappmine.model.applications import TUNNEL_KEY_PREFIX, UNKNOWN_APP, Actor, Application
from netappmine.model.block_states import TrafficSelector
from netappmine.model.rules import Rule
from netappmine.store import entities
from netappmine.store.cnames import read_cnames

MAX_CONTACTS = 500
"""Of one selector. This bounds the time for an application with very many destinations."""

type Lineages = Collection[tuple[Application, ...]]
"""For each way in which an actor has been started, the applications whose rules then cover it."""


class SelectedTrafficReader:
    """Caches what it reads, so use it within one transaction."""

    def __init__(self, db_connection: Connection, rule_set: RuleSet) -> None:
        self._db_connection = db_connection
        self._desktop_applications = rule_set.desktop_applications
        self._needs_cnames = any(rule.list_name for rule in rule_set.rules)
        self._actors = entities.read_actors(db_connection)
        self._apps_by_name = {app.name: app for actor in self._actors.values() for app in actor if app}
        self._attempts_by_selector: dict[TrafficSelector, list[ConnectionAttempt]] = {}

    def build_rule(self, selector: TrafficSelector) -> Rule | None:
        """Return the rule of `selector` with its application's key, or None if no rule can name the application."""
        if selector.app is None:
            return selector.to_rule() if selector.to_rule().has_conditions else None
        app = self._apps_by_name.get(selector.app, UNKNOWN_APP)
        if app.key == UNKNOWN_APP.key or app.is_inferred:
            return None
        return selector.to_rule()._replace(app_key=app.key.removeprefix(TUNNEL_KEY_PREFIX))

    def read_attempts(self, selector: TrafficSelector) -> list[ConnectionAttempt]:
        """Return at least one attempt."""
        if selector not in self._attempts_by_selector:
            actor_ids = [actor_id for actor_id, actor in self._actors.items() if _is_selected_actor(selector, actor)]
            attempts = [
                attempt for attempt in self._iter_matches(selector, actor_ids) if _is_selected_peer(selector, attempt)
            ]
            self._attempts_by_selector[selector] = attempts or self.build_hypothetical_attempts(selector)
        return self._attempts_by_selector[selector]

    def read_unselected_attempts(self, selector: TrafficSelector) -> list[ConnectionAttempt]:
        """Return the attempts that the rule of `selector` matches although `selector` does not select them."""
        app = self._apps_by_name.get(selector.app or "")
        widened = selector._replace(is_single_peer=False)
        own_ids = [actor_id for actor_id, actor in self._actors.items() if _is_selected_actor(selector, actor)]
        descendant_ids = [
            actor_id
            for actor_id, actor in self._actors.items()
            if not _is_selected_actor(selector, actor) and any(app in lineage for lineage in self._get_lineages(actor))
        ]
        return [
            *(attempt for attempt in self._iter_matches(widened, own_ids) if not _is_selected_peer(selector, attempt)),
            *(attempt for attempt in self._iter_matches(widened, descendant_ids) if app in attempt.applications),
        ]

    def build_hypothetical_attempts(self, selector: TrafficSelector) -> list[ConnectionAttempt]:
        """Return an attempt that meets only the conditions of `selector`, for each lineage of its application."""
        app = self._apps_by_name.get(selector.app or "", UNKNOWN_APP)
        attempt = build_attempt(self._db_connection, app, selector.to, selector.port or HTTPS_PORT)
        contact = attempt.contact._replace(direction=selector.direction or "out")
        actors = [actor for actor in self._actors.values() if selector.app in actor.names] or [Actor(app)]
        return [
            ConnectionAttempt(lineage, contact._replace(actor=actor), assumed_purpose=selector.purpose or None)
            for actor in actors
            for lineage in self._get_lineages(actor)
        ]

    def _iter_matches(self, selector: TrafficSelector, actor_ids: Collection[int]) -> Iterator[ConnectionAttempt]:
        """Yield the attempts of `actor_ids` that meet the conditions of `selector`."""
        if not actor_ids:
            return
        index = RuleIndex(lambda *_: ())
        index.add(selector.to_rule())
        contacts_by_id = read_latest_contacts(self._db_connection, self._actors, actor_ids, selector, MAX_CONTACTS)
        hosts = {contact.host for contact in contacts_by_id.values()}
        cnames = read_cnames(self._db_connection, hosts) if self._needs_cnames else {}
        for contact_id, contact in contacts_by_id.items():
            attempt = ConnectionAttempt((), contact, cnames.get(contact.host or "", ()))
            if not attempt.can_have_name:
                attempt = attempt.copy_without_host_name()
            if any(index.iter_matches(attempt, attempt.addresses, is_name_pending=False)):
                # Finding the proxied contacts takes a scan, so it is limited to the usual zones of a proxy.
                is_proxied = bool(contact.host) and contact.zone != "internet" and contact_id in self._proxied_ids
                for lineage in self._get_lineages(contact.actor):
                    yield attempt._replace(applications=lineage, is_proxied=is_proxied)

    def _get_lineages(self, actor: Actor) -> Lineages:
        return self._lineages_by_actor.get(actor) or [tuple(filter(None, actor))]

    @cached_property
    def _lineages_by_actor(self) -> dict[Actor, set[tuple[Application, ...]]]:
        lineages = defaultdict(set)
        programs = read_covered_programs(self._db_connection, RulePolicy([Rule()]), self._desktop_applications)
        for covered in programs.values():
            lineages[covered.actor].add(covered.applications)
        return lineages

    @cached_property
    def _proxied_ids(self) -> set[int]:
        return read_proxied_contact_ids(self._db_connection)


def _is_selected_actor(selector: TrafficSelector, actor: Actor) -> bool:
    return selector.app is None or selector.app in actor.names


def _is_selected_peer(selector: TrafficSelector, attempt: ConnectionAttempt) -> bool:
    return not selector.is_single_peer or get_peer(attempt.contact) == selector.to
