"""Create, preview and store rules, using the history."""

from collections import ChainMap, Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from capture.constants import TCP, UDP
from capture.hostnames.resolved_names import ResolvedName
from netappmine.attribution.descendants import get_covering_applications
from netappmine.attribution.desktop_entries import DesktopApplications, read_desktop_entries
from netappmine.attribution.program_paths import get_path_key, is_program_path, list_rule_keys, resolve_program_path
from netappmine.catalog.destinations import classify_destination
from netappmine.concepts.clock import get_current_timestamp
from netappmine.concepts.destinations import get_remote_host_name
from netappmine.concepts.dns import is_dns_connection
from netappmine.concepts.hostnames import is_in_domain
from netappmine.concepts.lock_entries import get_lock_entry
from netappmine.concepts.time_units import DAY
from netappmine.engine.firewall.consequences import list_consequences
from netappmine.engine.firewall.flow_names import HANDSHAKE_SOURCES, LOOKUP_SOURCES, EarlierName
from netappmine.engine.firewall.matchers import ConnectionAttempt, ListMatchFunction, get_entry_purpose
from netappmine.engine.firewall.policy import RulePolicy
from netappmine.engine.firewall.rule_evaluator import RuleSet
from netappmine.engine.firewall.rule_history import iter_contact_uses, iter_programs, read_latest_named_connections
from netappmine.enrichment.list_matcher import ListMatcher
from netappmine.enrichment.resolver_files import read_resolver_ips
from netappmine.model.applications import TUNNEL_KEY_PREFIX, UNKNOWN_APP, Actor, Application, Program
from netappmine.model.errors import UserError
from netappmine.model.findings import Finding
from netappmine.model.items import Contact
from netappmine.model.rules import InactiveReason, Rule, RulePreview
from netappmine.model.time_periods import ALL_TIME, Period
from netappmine.store import coverage, entities
from netappmine.store.app_aliases import read_app_aliases
from netappmine.store.cnames import read_cnames
from netappmine.store.database import Database
from netappmine.store.paths import get_lists_directory
from netappmine.store.rules import read_rules

ESSENTIAL_SERVICES = {53: "DNS", 853: "DNS", 67: "DHCP", 68: "DHCP", 546: "DHCP", 547: "DHCP"}
"""The services, by port, whose blocking would take other programs offline."""
DIRECTORY_EVIDENCE_CODES = {"temporary", "downloads", "desktop", "share", "data", "home", "dot-directory"}
PREVIEW_DURATION = 7 * DAY
MAX_PREVIEW_NAMES = 1000
MAX_EARLIER_NAMES = 8000


class CoveredProgram(NamedTuple):
    actor: Actor
    program: Program
    applications: tuple[Application, ...]
    """The applications whose rules apply to the program."""


def build_list_match_function(lists: ListMatcher) -> ListMatchFunction:
    """Return the function for `RuleSet.match_lists`, which gives the names of the lists that match a flow."""
    return lambda host, ip, cnames: [info.name for info in lists.get_matching_lists(host, ip, cnames)]


def check_list_exists(rule: Rule) -> None:
    if rule.list_name and rule.list_name not in [info.name for info in ListMatcher(get_lists_directory()).infos]:
        raise UserError(f"there is no list {rule.list_name!r}; `netappmine lists add` adds one")


def resolve_application(db_connection: Connection, rule: Rule, is_required: bool = True) -> Rule:
    """Return `rule` with its application's key. Unless `is_required`, an unknown name stays as it is."""
    check_list_exists(rule)
    if rule.app is None:
        return rule
    if rule.app_key is not None:  # the rule may have been exported before a rename
        alias = read_app_aliases(db_connection).by_key.get(rule.app_key)
        return rule._replace(app=alias.display_name) if alias and alias.display_name else rule
    if is_program_path(rule.app):
        return _resolve_program_path(db_connection, rule, resolve_program_path(rule.app))
    application = next((app for app in _read_applications(db_connection) if app.name == rule.app), None)
    if application is None:
        if is_required:
            raise UserError(f"there is no application {rule.app!r}")
        return rule
    if application.key == UNKNOWN_APP.key or application.is_inferred:
        raise UserError(f"no program is known behind {rule.app}, so only a rule for all applications can stop it")
    return rule._replace(app_key=application.key.removeprefix(TUNNEL_KEY_PREFIX))


def find_inactive_rules(
    db_connection: Connection, current_rules: Sequence[Rule], lists: ListMatcher
) -> dict[int, InactiveReason]:
    """Return, by rule id, why a rule matches nothing at present."""
    list_names = {info.name for info in lists.infos}
    applications = _read_applications(db_connection) if any(rule.app for rule in current_rules) else []
    keys_and_names = {key for app in applications for key in list_rule_keys(app.key)}
    keys_and_names |= {name for app in applications for name in (app.name, app.base_name)}
    reasons: dict[int, InactiveReason] = {}
    for rule in current_rules:
        if rule.list_name and rule.list_name not in list_names:
            reasons[rule.id] = "missing list"
        elif rule.app and (rule.app_key or rule.app) not in keys_and_names:
            reasons[rule.id] = "unknown application"
    return reasons


def build_lock(database: Database, rule: Rule, pending_findings: Iterable[Finding]) -> Rule:
    """Allow what the application and its descendants have used, except the subjects of `pending_findings`.

    The destinations that have one of `rule.excluded_purposes` are omitted too.
    """
    attempts = _count_attempts(database, ALL_TIME, build_rule_set([rule]))
    actor_keys = {attempt.contact.actor.app.key for attempt in attempts} | {rule.app_key}
    suspect_names = [
        name
        for finding in pending_findings
        if _is_evidence_against_destinations(finding, rule.app_key)
        and not actor_keys.isdisjoint((finding.app_key, finding.behalf_key))
        for name in finding.destinations
    ]
    entry_counts = Counter[str]()
    for attempt, count in attempts.items():
        contact = attempt.contact
        is_suspect = contact.ip in suspect_names or any(
            is_in_domain(contact.host or "", name) for name in suspect_names
        )
        if attempt.is_dns_query or is_suspect or attempt.destination_info.purpose in rule.excluded_purposes:
            continue
        entry = get_lock_entry(contact, rule.lock_by_host)
        if (
            any(is_in_domain(name, entry) for name in suspect_names)
            or get_entry_purpose(entry) in rule.excluded_purposes
        ):
            entry = get_lock_entry(contact, by_host=True)  # the whole domain would allow the omitted hosts
        entry_counts[entry] += count
    return rule._replace(allowed=tuple(entry for entry, _ in entry_counts.most_common()))


def preview_rules(database: Database, new_rules: Sequence[Rule]) -> RulePreview:
    """Summarize what `new_rules` would have blocked in the last `PREVIEW_DURATION` of the history.

    The stored exceptions apply, as they will to `new_rules`.
    """
    now = get_current_timestamp()
    with database.open_transaction() as db_connection:
        exceptions = [rule for rule in read_rules(db_connection) if rule.is_exception and rule.is_active(now)]
        rule_set = build_rule_set([*new_rules, *exceptions])
        policy = rule_set.build_policy()
        until = (coverage.read_history_span(db_connection) or ALL_TIME).until
        attempts = _count_attempts(database, Period(max(0, until - PREVIEW_DURATION)), rule_set)
        programs = read_covered_programs(db_connection, policy, rule_set.desktop_applications).values()
        aliases = read_app_aliases(db_connection)
    resolvers = {attempt.contact.actor.app for attempt in attempts if _is_dns_service(attempt.contact)}
    essential_services = _get_globally_blocked_services(new_rules)
    app_counts = Counter[str]()
    destination_counts = Counter[str]()
    blocked_counts = Counter[ConnectionAttempt]()
    for attempt, count in attempts.items():
        contact = attempt.contact
        if rule := policy.find_blocking_rule(attempt):
            blocked_counts[attempt] = count
            app_counts[contact.actor.app.name] += count
            destination_counts[contact.host or contact.ip] += count
            service = ESSENTIAL_SERVICES.get(contact.port)
            if service and (service == "DHCP" or rule.app is None or contact.actor.app in resolvers):
                essential_services.add(service)
    descendants = {covered.actor.app.name for covered in programs if not policy.has_rules_for([covered.actor.app])}
    merged_apps = {app for rule in new_rules if rule.app for app in aliases.list_merged_apps(rule.app)}
    covered_apps = {name for covered in programs for name in covered.actor.names}
    return RulePreview(
        connection_count=app_counts.total(),
        apps=tuple(name for name, _ in app_counts.most_common(MAX_PREVIEW_NAMES)),
        destinations=tuple(name for name, _ in destination_counts.most_common(MAX_PREVIEW_NAMES)),
        essential_services=tuple(sorted(essential_services)),
        descendants=tuple(sorted(descendants)[:MAX_PREVIEW_NAMES]),
        consequences=list_consequences(new_rules, (attempt for attempt, _ in blocked_counts.most_common())),
        is_upper_bound=any(rule.except_interface for rule in new_rules),
        uncovered_merged_apps=tuple(sorted(merged_apps - covered_apps)),
    )


def read_earlier_names(database: Database, rule_set: RuleSet, now: int) -> list[EarlierName]:
    """Return the host names of the covered programs' recent connections, the latest of each source first.

    A program may reuse an address that it looked up before the enforcer started, and a connection may outlive the
    monitor that saw its handshake. The history cannot tell which connections are still open.
    """
    period = Period(now - DAY)
    with database.open_transaction() as db_connection:
        programs = read_covered_programs(db_connection, RulePolicy(rule_set.rules), rule_set.desktop_applications)
        if not programs:
            return []
        read_connections = partial(read_latest_named_connections, db_connection, period, programs)
        connections = [
            *read_connections(LOOKUP_SOURCES, by_socket=False, limit=MAX_EARLIER_NAMES),
            *read_connections(HANDSHAKE_SOURCES, by_socket=True, limit=MAX_EARLIER_NAMES),
        ]
        cnames = read_cnames(db_connection, {connection.contact.host for connection in connections})
    earlier_names = []
    for contact, host_source, local_ip, local_port, pid, start in connections:
        is_loopback_lookup = contact.zone == "loopback" and host_source in LOOKUP_SOURCES
        if (host := get_remote_host_name(contact)) and not is_loopback_lookup:
            flow_key = (TCP if contact.proto == "tcp" else UDP, local_ip, local_port, contact.ip, contact.port)
            resolved_name = ResolvedName(host, host_source, cnames.get(host, ()))
            earlier_names.append(EarlierName(contact.actor, flow_key, pid, resolved_name, start))
    return earlier_names


def build_rule_set(new_rules: Sequence[Rule]) -> RuleSet:
    return RuleSet(
        rules=new_rules,
        match_lists=build_list_match_function(ListMatcher(get_lists_directory())),
        desktop_applications=DesktopApplications(read_desktop_entries()),
        resolver_ips=read_resolver_ips(),
    )


def _resolve_program_path(db_connection: Connection, rule: Rule, path: str) -> Rule:
    """Name the stored application at `path` if there is one, and otherwise the path itself."""
    path_key = get_path_key(path)
    stored_apps = {app for app in _read_applications(db_connection) if not app.is_tunnel}
    matches = [app for app in stored_apps if path_key in list_rule_keys(app.key)]
    if len(matches) == 1:
        return rule._replace(app=matches[0].name, app_key=matches[0].key)
    return rule._replace(app=path, app_key=path_key)


def _get_globally_blocked_services(new_rules: Sequence[Rule]) -> set[str]:
    """Return the `ESSENTIAL_SERVICES` that `new_rules` block for every application and destination."""
    return {
        service
        for rule in new_rules
        if rule.can_block and rule.is_enabled and not rule.new_programs
        if not (rule.app or rule.to or rule.list_name or rule.country or rule.direction == "in")
        for port, service in ESSENTIAL_SERVICES.items()
        if rule.port in (0, port) and rule.purpose in ("", classify_destination(None, "tcp", port).purpose)
    }


def _is_dns_service(contact: Contact) -> bool:
    return is_dns_connection(contact.port) and contact.direction == "in"


def _is_evidence_against_destinations(finding: Finding, locked_app_key: str | None) -> bool:
    """A note on the program itself or on its hours is not, and neither is the locked program's own directory."""
    strong_codes = {evidence.code for evidence in finding.evidence if evidence.weight > 1}
    is_locked_program = (finding.behalf_key or finding.app_key) == locked_app_key
    if is_locked_program and strong_codes and strong_codes <= DIRECTORY_EVIDENCE_CODES:
        return False
    return finding.is_alarm or not (finding.is_application_wide or finding.kind in ("stopped", "hours"))


def check_can_block_user(database: Database, rule: Rule, uid: int) -> None:
    """Raise `UserError` if `rule` covers only programs of users other than `uid`."""
    with database.open_transaction() as db_connection:
        covered_programs = read_covered_programs(db_connection, RulePolicy([rule]), ()).values()
    uids = {covered.program.uid for covered in covered_programs} - {None}
    if uids and uid not in uids:
        raise UserError(
            f"{rule.app or 'every program'} runs as another user, and only an administrator may "
            "stop that; start the monitor with `--via sudo` or `--via pkexec`"
        )


def _read_applications(db_connection: Connection) -> list[Application]:
    return [app for actor in entities.read_actors(db_connection).values() for app in actor if app]


def read_covered_programs(
    db_connection: Connection, policy: RulePolicy, desktop_applications: Container[Application]
) -> dict[int, CoveredProgram]:
    """Return the programs that `policy` has rules for, by id."""
    actors = entities.read_actors(db_connection)
    known_applications = [app for actor in actors.values() for app in actor if app]
    apps_by_key = {app.key.removeprefix(TUNNEL_KEY_PREFIX): app for app in known_applications}
    apps_by_name = _index_by_base_name(known_applications) | {app.name: app for app in known_applications}
    covered = {}
    for program_id, actor_id, program, ancestor_keys in iter_programs(db_connection):
        actor = actors[actor_id]
        candidates: Mapping[str, Application]
        if ancestor_keys is None:
            candidates = ChainMap(_index_by_base_name([actor.behalf]), apps_by_name)
        else:
            candidates = _index_by_base_name(map(apps_by_key.get, reversed(ancestor_keys)))
        # An ancestor that has made no connection is not in the history, and is known only by its name.
        ancestors = [candidates.get(name) or Application(f"name:{name}", name, None) for name in program.ancestor_names]
        applications = get_covering_applications(actor.app, ancestors, desktop_applications)
        if actor.behalf and actor.behalf not in applications:
            applications += (actor.behalf,)
        if policy.has_rules_for(applications):
            covered[program_id] = CoveredProgram(actor, program, applications)
    return covered


def _index_by_base_name(applications: Iterable[Application | None]) -> dict[str, Application]:
    """`Program.ancestor_names` has the names without the suffix that distinguishes applications of the same name."""
    return {app.base_name or app.name: app for app in applications if app}


def _count_attempts(database: Database, period: Period, rule_set: RuleSet) -> Counter[ConnectionAttempt]:
    """Count the unblocked connections in `period` of the programs that `rule_set` covers."""
    policy = RulePolicy(rule_set.rules)
    with database.open_transaction() as db_connection:
        programs = read_covered_programs(db_connection, policy, rule_set.desktop_applications)
        uses = list(iter_contact_uses(db_connection, period, programs))
        cnames = read_cnames(db_connection, {use.contact.host for use in uses})
    applications_by_program = {
        program_id: tuple(filter(policy.has_own_rules, covered.applications))
        for program_id, covered in programs.items()
    }
    counts = Counter[ConnectionAttempt]()
    for program_id, contact, is_proxied, connection_count in uses:
        attempt = ConnectionAttempt(
            applications_by_program[program_id], contact, cnames.get(contact.host or "", ()), is_proxied
        )
        counts[attempt] += connection_count
    return counts
