"""Enforce the current rules: answer the enforcer, end rules on time, and record what was blocked.

Nothing here uses the database, so a full disk or a locked database cannot delay a verdict or prolong a rule.
"""

import socket
import threading
from collections.abc import Callable, Iterable

from capture.bounded_cache import BoundedCache
from capture.connection import Connection
from capture.live.enforcer.messages import DnsAnswer, FlowQuery, FlowVerdict, Lease
from capture.live.flow_key import FlowKey
from capture.live.interfaces import NetworkInterfaces
from capture.live.messages import CaptureReport
from capture.zones import Zone
from netappmine.concepts import clock
from netappmine.concepts.time_units import SECOND
from netappmine.daemon.monitor.enforcer_supervisor import EnforcerRequest, EnforcerSupervisor
from netappmine.daemon.monitor.questions import QuestionRegistry
from netappmine.engine.firewall.flow_names import LOOKUP_SOURCES, EarlierName, FlowNameCache, get_flow_key
from netappmine.engine.firewall.rule_evaluator import FlowDecision, RuleEvaluator, RuleSet, build_blocked_connection
from netappmine.engine.preprocessor.report_batch import BlockedConnection
from netappmine.model.questions import NewProgramQuestion

MAX_BLOCKED_FLOWS = 20_000
MAX_RECENT_CONNECTIONS = 2000
MAX_HELD_QUERIES = 48
"""Further connections of new programs are blocked at once, so that the kernel's packet queue cannot fill."""
REPORT_TIMEOUT = 5 * SECOND
"""How long a query waits for the helper's report."""


class Enforcement:
    """Evaluates the enforcer's flow queries against the current rules. Every method is thread-safe."""

    def __init__(
        self,
        on_change: Callable[[], object],
        on_blocked_connection: Callable[[BlockedConnection], object],
        request_report: Callable[[], object],
    ) -> None:
        """The callbacks may run on any thread. `request_report` makes the helper report without delay."""
        self._request_report = request_report
        self.supervisor = EnforcerSupervisor(self._handle_request, on_change)
        self.questions = QuestionRegistry(on_change)
        self._on_blocked_connection = on_blocked_connection
        self._lock = threading.RLock()
        self._flow_names = FlowNameCache()
        self._interfaces = NetworkInterfaces()
        self._evaluator = RuleEvaluator(RuleSet(()), self._flow_names, self._get_zone)
        self._generation = 0
        """Incremented whenever the rules are set, which invalidates all earlier verdicts."""
        self._blocked_flows: BoundedCache[FlowKey, tuple[int, int | None]] = BoundedCache(MAX_BLOCKED_FLOWS)
        """The block timestamp and the pid of each flow that was blocked before it carried data."""
        self._recent_connections: BoundedCache[FlowKey, tuple[int, Connection]] = BoundedCache(MAX_RECENT_CONNECTIONS)
        """The last reported connections with their serial numbers. A flow's report can precede its block."""
        self._withdrawn_serials: list[int] = []
        """The serial numbers of reported connections that the next report must delete."""
        self._deferred_queries: list[FlowQuery] = []
        """Queries that wait for the helper to report their flow's name, or for the user to answer."""
        self._held_query_ids: set[int] = set()
        """Those of the deferred queries that wait for the user."""
        self._reported_until = 0
        self._report_requested_at: int | None = None
        """When the current generation first needed the names of older flows."""

    def set_rules(self, rule_set: RuleSet, earlier_names: Iterable[EarlierName] = ()) -> None:
        """Replace the rules, and re-evaluate every open flow. The enforcer stops if no rule can block."""
        now = clock.get_current_timestamp()
        rules = [rule for rule in rule_set.rules if rule.is_unexpired(now)]
        evaluator = RuleEvaluator(rule_set._replace(rules=rules), self._flow_names, self._get_zone, _get_interface_name)
        with self._lock:
            for earlier_name in earlier_names:
                self._flow_names.add_earlier_name(earlier_name)
            self._evaluator = evaluator
            self._generation += 1
            self._report_requested_at = None
            self.supervisor.request_generation(self._generation if any(rule.can_block for rule in rules) else None)
            self.questions.retain_questions(self._is_unanswered)
            self._retry_deferred_queries()

    def restore_questions(self, questions: Iterable[NewProgramQuestion]) -> None:
        with self._lock:
            self.questions.restore_questions(filter(self._is_unanswered, questions))

    def clear_rules(self) -> None:
        """Remove all rules, which stops the enforcer."""
        self.set_rules(RuleSet(()))

    def remove_expired_rules(self) -> None:
        now = clock.get_current_timestamp()
        with self._lock:
            if not all(rule.is_unexpired(now) for rule in self._evaluator.rule_set.rules):
                self.set_rules(self._evaluator.rule_set)

    def clear_resolved_names(self) -> None:
        """Also discard the questions, which name hosts and programs."""
        with self._lock:
            self._flow_names.clear_resolved_names()
            self.questions.retain_questions(lambda _: False)

    def process_report(self, report: CaptureReport) -> None:
        """Record the open connections' names, and remove from `report` the connections that belong to blocked flows."""
        with self._lock:
            if self._evaluator.rule_set.rules or self._blocked_flows:
                self._remove_blocked_connections(report)
            self._reported_until = report.timestamp
            self._flow_names.add_report(report)
            if self._evaluator.rule_set.rules:
                self._flow_names.add_missed_lookups(report, until=self.supervisor.in_force_since)
            self._retry_deferred_queries()

    def _handle_request(self, request: EnforcerRequest) -> None:
        with self._lock:
            if isinstance(request, FlowQuery):
                self._handle_flow_query(request)
            elif isinstance(request, DnsAnswer):
                self._flow_names.add_dns_answer(request, clock.get_current_timestamp())
            else:
                self.remove_expired_rules()
                self._retry_deferred_queries()
                self.supervisor.send_message(Lease(self._generation))

    def _remove_blocked_connections(self, report: CaptureReport) -> None:
        for index, (serial, connection) in enumerate(report.updates):
            if connection and self._is_part_of_blocked_flow(connection):
                report.updates[index] = serial, None
            elif connection:
                self._recent_connections.put(get_flow_key(connection), (serial, connection))
        report.updates.extend((serial, None) for serial in self._withdrawn_serials)
        self._withdrawn_serials.clear()

    def _retry_deferred_queries(self) -> None:
        deferred_queries = self._deferred_queries
        self._deferred_queries = []
        for query in deferred_queries:
            self._handle_flow_query(query)

    def _handle_flow_query(self, query: FlowQuery) -> None:
        decision = self._evaluator.evaluate_flow(query)
        was_held = query.id in self._held_query_ids
        self._held_query_ids.discard(query.id)
        if _needs_reported_name(query, decision) and self._is_report_pending():
            self._deferred_queries.append(query)
            return
        is_held = self._ask_user(query, decision) and len(self._held_query_ids) < MAX_HELD_QUERIES
        if is_held:
            self._deferred_queries.append(query)
            self._held_query_ids.add(query.id)
            if was_held:
                return
        if query.is_blocked and decision.blocking_rule:
            self._record_blocked_flow(query, decision, decision.blocking_rule.id)
        verdict = FlowVerdict(
            id=query.id,
            generation=self._generation,
            process_mode=decision.process_mode,
            is_allowed=decision.blocking_rule is None,
            depends_on_name=decision.depends_on_name,
            depends_on_interface=decision.depends_on_interface,
            is_deferred=is_held,
        )
        self.supervisor.send_message(verdict)

    def _ask_user(self, query: FlowQuery, decision: FlowDecision) -> bool:
        """Raise a question if `decision` calls for one. Return whether the flow should wait for its answer."""
        rule = decision.blocking_rule
        if rule is None or rule.new_programs != "ask" or query.is_blocked:
            return False
        assert decision.attempt
        app = self._evaluator.policy.find_new_program(decision.attempt.contact.actor)
        assert app
        match_lists = self._evaluator.rule_set.match_lists
        return self.questions.ask_question(
            app, query.process, decision.attempt, match_lists, clock.get_current_timestamp()
        )

    def _is_unanswered(self, question: NewProgramQuestion) -> bool:
        policy = self._evaluator.policy
        is_asking = policy.new_programs_rule is not None and policy.new_programs_rule.new_programs == "ask"
        is_new = policy.find_new_program(question.contact.actor) == question.app
        return is_asking and is_new and not policy.has_unconditional_block(question.app)

    def _is_report_pending(self) -> bool:
        """Return whether the report that covers the handshakes which the enforcer missed is still to come.

        The first call in each generation requests that report.
        """
        now = clock.get_current_timestamp()
        if self._report_requested_at is None:
            self._report_requested_at = now
            self._request_report()
        return self._reported_until < self._report_requested_at and now < self._report_requested_at + REPORT_TIMEOUT

    def _record_blocked_flow(self, query: FlowQuery, decision: FlowDecision, rule_id: int) -> None:
        now = clock.get_current_timestamp()
        if query.is_new and not decision.open_connection:
            self._blocked_flows.put(query.flow_key, (now, query.process.pid))
            serial, reported = self._recent_connections.pop(query.flow_key, (0, None))
            if reported and reported.start > now - REPORT_TIMEOUT and self._is_part_of_blocked_flow(reported):
                self._withdrawn_serials.append(serial)
        self._on_blocked_connection(BlockedConnection(build_blocked_connection(query, decision, now), rule_id))

    def _is_part_of_blocked_flow(self, connection: Connection) -> bool:
        """Return whether `connection` is a blocked flow's first packet, or the reset or ICMP error that ends it."""
        pid = connection.process.pid if connection.process else None
        if connection.proto == "icmp" and connection.local_ip == connection.remote_ip:
            return pid is None
        blocked_at, blocked_pid = self._blocked_flows.get(get_flow_key(connection), (0, None))
        return connection.start < blocked_at + SECOND and pid in (None, blocked_pid)

    def _get_zone(self, ip: str) -> Zone:
        self._interfaces.refresh()
        return self._interfaces.get_zone(ip)


def _get_interface_name(interface_index: int) -> str:
    """Return an empty string if the interface no longer exists. A VPN gets a new index each time it connects."""
    try:
        return socket.if_indextoname(interface_index)
    except OSError:
        return ""


def _needs_reported_name(query: FlowQuery, decision: FlowDecision) -> bool:
    """Return whether the verdict needs the name of a flow older than the rules, whose handshake only the helper saw."""
    if query.is_new or query.host or query.is_blocked or not decision.depends_on_name:
        return False
    return decision.open_connection is None or decision.open_connection.host_source in (None, *LOOKUP_SOURCES)
