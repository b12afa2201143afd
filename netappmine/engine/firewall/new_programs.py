"""The policy for new programs: the known applications, the unanswered questions, and each answer's rule."""

from sqlalchemy import Connection, func, select

from netappmine.concepts.dns import DNS_PORT
from netappmine.concepts.lock_entries import get_lock_entry
from netappmine.concepts.services import MAX_REFUSAL_BYTES
from netappmine.engine.firewall.rule_evaluator import RuleSet
from netappmine.engine.firewall.rule_history import read_first_blocked_contacts
from netappmine.model.applications import TUNNEL_KEY_PREFIX, Provenance
from netappmine.model.questions import NewProgramQuestion, QuestionAnswer
from netappmine.model.rules import Rule
from netappmine.store import entities
from netappmine.store.cnames import read_cnames
from netappmine.store.schema import apps, connection_rows, contacts, programs


class KnownApplicationCache:
    """Avoids scanning the connections unless the policy, or the applications seen before it, have changed."""

    def __init__(self) -> None:
        self._inputs: tuple[int, frozenset[str]] | None = None
        self._known_keys: frozenset[str] = frozenset()

    def read_keys(self, db_connection: Connection, policy_time: int) -> frozenset[str]:
        """Return the keys of the applications seen before `policy_time`, unless they had only been blocked."""
        seen_keys = _read_seen_keys(db_connection, policy_time)
        if (policy_time, seen_keys) != self._inputs:
            keys = seen_keys - _read_denied_keys(db_connection, policy_time)
            self._known_keys = frozenset(key.removeprefix(TUNNEL_KEY_PREFIX) for key in keys)
            self._inputs = policy_time, seen_keys
        return self._known_keys


def read_unanswered_questions(db_connection: Connection, rule_set: RuleSet) -> list[NewProgramQuestion]:
    """Return a question for each actor that the policy `ask` has blocked and that is still new, oldest first."""
    policy = rule_set.build_policy()
    rule = policy.new_programs_rule
    if rule is None or rule.new_programs != "ask":
        return []
    blocked_contacts = read_first_blocked_contacts(db_connection, rule)
    programs_by_id = entities.read_programs(db_connection, [blocked.program_id for blocked in blocked_contacts])
    cnames = read_cnames(db_connection, {blocked.contact.host for blocked in blocked_contacts})
    questions = []
    for contact, program_id, start in blocked_contacts:
        if app := policy.find_new_program(contact.actor):
            program = programs_by_id[program_id]
            is_own_program = app == contact.actor.app  # a tool's provenance says nothing about the script that ran it
            question = NewProgramQuestion(
                app=app,
                contact=contact,
                ancestor_names=program.ancestor_names,
                asked_at=start,
                held_until=start,
                list_names=tuple(rule_set.match_lists(contact.host, contact.ip, cnames.get(contact.host or "", ()))),
                provenance=Provenance(program.sha256, program.package, program.origin)
                if is_own_program
                else Provenance(),
                is_restored=True,
            )
            questions.append(question)
    return questions


def build_answer_rule(
    db_connection: Connection, question: NewProgramQuestion, answer: QuestionAnswer, now: int
) -> Rule:
    app = question.app
    # Another application may have this one's name, until the history stores it under a unique one.
    name = entities.read_app_names(db_connection, [app.key]).get(app.key) or app.path or app.name
    rule = Rule(app=name, app_key=app.key.removeprefix(TUNNEL_KEY_PREFIX), time=now)
    match answer:
        case "allow":
            return rule._replace(new_programs="allow")
        case "allow-destination":
            return rule._replace(allowed=(get_lock_entry(question.contact, by_host=True),), lock_by_host=True)
        case "block":
            return rule


def _read_seen_keys(db_connection: Connection, until: int) -> frozenset[str]:
    """`apps.first_seen` outlives pruning, and `programs.first_seen` covers the programs that have only listened."""
    connected_keys = db_connection.scalars(select(apps.c.key).where(apps.c.first_seen < until)).all()
    actor_ids = db_connection.scalars(select(programs.c.actor_id).where(programs.c.first_seen < until).distinct()).all()
    return frozenset(connected_keys) | _read_actor_keys(db_connection, set(actor_ids))


def _read_denied_keys(db_connection: Connection, until: int) -> set[str]:
    """Return the applications that had blocked connections before `until`, and no answered ones except DNS lookups.

    The reset that rejects a connection may briefly be stored as a connection too, so it does not count as an answer.
    """
    is_blocked = connection_rows.c.rule_id.is_not(None)
    is_allowed = (connection_rows.c.bytes_in > MAX_REFUSAL_BYTES) & (contacts.c.port != DNS_PORT)
    rows = db_connection.execute(
        select(
            contacts.c.actor_id, func.max(is_blocked).label("was_blocked"), func.max(is_allowed).label("was_allowed")
        )
        .join_from(connection_rows, contacts, contacts.c.id == connection_rows.c.contact_id)
        .where(connection_rows.c.start < until)
        .group_by(contacts.c.actor_id)
    ).all()
    blocked_keys = _read_actor_keys(db_connection, {row.actor_id for row in rows if row.was_blocked})
    return blocked_keys - _read_actor_keys(db_connection, {row.actor_id for row in rows if row.was_allowed})


def _read_actor_keys(db_connection: Connection, actor_ids: set[int]) -> set[str]:
    return {app.key for actor in entities.read_actors(db_connection, actor_ids).values() for app in actor if app}
