"""Answer the enforcer's queries from one set of rules. No I/O, since programs wait for each answer."""

from collections.abc import Callable, Container, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from capture.connection import Connection
from capture.constants import ICMP, ICMPV6, TCP, UDP
from capture.hostnames.resolved_names import ResolvedName
from capture.live.enforcer.kernel_abi import ProcessMode
from capture.live.enforcer.messages import FlowQuery
from capture.zones import Zone
from netappmine.attribution.descendants import get_covering_applications
from netappmine.attribution.lineage import resolve_lineage
from netappmine.engine.firewall.flow_names import LOOKUP_SOURCES, FlowNameCache, is_tcp_flow
from netappmine.engine.firewall.matchers import ConnectionAttempt, ListMatchFunction
from netappmine.engine.firewall.policy import RulePolicy
from netappmine.enrichment.domains import get_registrable_domain
from netappmine.model.applications import Actor, Application
from netappmine.model.items import Contact
from netappmine.model.rules import Rule

PROTOCOL_NAMES = {TCP: "tcp", UDP: "udp", ICMP: "icmp", ICMPV6: "icmp"}


class RuleSet(NamedTuple):
    rules: Sequence[Rule]
    match_lists: ListMatchFunction = lambda *_: ()
    desktop_applications: Container[Application] = ()
    known_app_keys: Container[str] = ()
    resolver_ips: Container[str] = ()

    def build_policy(self) -> RulePolicy:
        return RulePolicy(self.rules, self.match_lists, self.known_app_keys, self.resolver_ips)


class FlowDecision(NamedTuple):
    process_mode: ProcessMode
    blocking_rule: Rule | None = None
    depends_on_name: bool = False
    depends_on_interface: bool = False
    attempt: ConnectionAttempt | None = None
    """None if no rule covers the process."""
    host_source: str | None = None
    open_connection: Connection | None = None
    """The flow as the capture helper has reported it."""


class RuleEvaluator:
    def __init__(
        self,
        rule_set: RuleSet,
        flow_names: FlowNameCache,
        get_zone: Callable[[str], Zone],
        get_interface_name: Callable[[int], str] = lambda _: "",
    ) -> None:
        self.rule_set = rule_set
        self.policy = rule_set.build_policy()
        self._flow_names = flow_names
        self._get_zone = get_zone
        self._get_interface_name = get_interface_name
        self._get_covering_applications = lru_cache(maxsize=256)(
            partial(get_covering_applications, desktop_applications=rule_set.desktop_applications)
        )

    def evaluate_flow(self, query: FlowQuery) -> FlowDecision:
        """Decide whether a rule blocks the flow in `query`, and how the kernel should treat its process."""
        lineage = resolve_lineage(query.process)
        applications = self._get_covering_applications(lineage.actor.app, lineage.ancestors)
        if not (self.policy.has_rules_for(applications) or self.policy.find_new_program(lineage.actor)):
            return FlowDecision(ProcessMode.UNRESTRICTED)
        if query.is_new and is_tcp_flow(query.flow_key):
            connection = None
            self._flow_names.remove_earlier_handshake_name(query.flow_key)
        else:
            connection = self._flow_names.get_open_connection(query.flow_key, lineage.actor)
        is_inbound = connection.direction == "in" if connection else query.is_inbound
        name = None if is_inbound else self._find_name(query, lineage.actor, connection)
        attempt = ConnectionAttempt(
            applications=applications,
            contact=self._build_contact(query, lineage.actor, is_inbound, name.name if name else None),
            cnames=name.cnames if name else (),
            is_proxied=query.is_proxied or (name is not None and name.source == "proxy"),
            proxied_ip=query.proxied_ip,
        )
        if depends_on_interface := self.policy.is_interface_relevant(attempt):
            attempt = attempt._replace(interface=self._get_interface_name(query.interface_index))
        return FlowDecision(
            process_mode=ProcessMode.BLOCKED if self.policy.is_fully_blocked(attempt) else ProcessMode.FILTERED,
            blocking_rule=self.policy.find_blocking_rule(attempt, query.is_name_pending),
            depends_on_name=self.policy.is_name_relevant(attempt),
            depends_on_interface=depends_on_interface,
            attempt=attempt,
            host_source=name.source if name else None,
            open_connection=connection,
        )

    def _find_name(self, query: FlowQuery, actor: Actor, connection: Connection | None) -> ResolvedName | None:
        """Prefer the name that the flow itself sends to the name that its application looked up."""
        _, _, _, remote_ip, _ = query.flow_key
        resolved_name = self._flow_names.get_resolved_name(actor, query.proxied_ip or remote_ip)
        if query.host and not (query.is_ech_public_name and resolved_name):
            cnames = resolved_name.cnames if resolved_name and resolved_name.name == query.host else ()
            return ResolvedName(query.host, query.host_source or "", cnames)
        earlier_name = self._flow_names.get_earlier_handshake_name(query.flow_key, actor, query.process.pid)
        if connection and connection.host and not (earlier_name and connection.host_source in LOOKUP_SOURCES):
            return ResolvedName(connection.host, connection.host_source or "", connection.cnames)
        return earlier_name or resolved_name

    def _build_contact(self, query: FlowQuery, actor: Actor, is_inbound: bool, host: str | None) -> Contact:
        protocol, _, local_port, remote_ip, remote_port = query.flow_key
        return Contact(
            actor=actor,
            ip=remote_ip,
            proto=PROTOCOL_NAMES.get(protocol, "other"),
            port=local_port if is_inbound else remote_port,
            direction="in" if is_inbound else "out",
            host=host,
            domain=get_registrable_domain(host) if host else "",
            zone=self._get_zone(remote_ip),
        )


def build_blocked_connection(query: FlowQuery, decision: FlowDecision, timestamp: int) -> Connection:
    """Return the history's record of a flow that `decision` has blocked."""
    assert decision.attempt
    contact = decision.attempt.contact
    protocol, local_ip, local_port, remote_ip, remote_port = query.flow_key
    return Connection(
        proto=contact.proto,
        local_ip=local_ip,
        local_port=local_port if protocol in (TCP, UDP) else 0,
        remote_ip=remote_ip,
        remote_port=remote_port,
        direction=contact.direction,
        start=timestamp,
        end=timestamp,
        packets=0,
        bytes_out=0,
        bytes_in=0,
        host=contact.host,
        host_source=decision.host_source,
        client=None,
        process=query.process,
        cnames=decision.attempt.cnames,
    )
