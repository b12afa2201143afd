"""A reference model of who may connect, and random scenarios that compare an enforcer with it.

A process is a tuple of script names: its own, then its ancestors'. The model shares only `Rule` with the product.
"""

import ipaddress
import random
from collections import Counter
from typing import NamedTuple

import iptocc

from netappmine.model.rules import Rule

SCRIPTS = ("alpha.py", "beta.py", "gamma.py", "delta.py")
KNOWN_SCRIPT = "alpha.py"
"""The only one that is not a new program."""
INTERFACES = ("wire", "vpn")
PROCESSES = (
    *((script,) for script in SCRIPTS),
    ("beta.py", "alpha.py"),
    ("delta.py", "beta.py", "alpha.py"),
    ("delta.py", "gamma.py"),
)
ADDRESSES_BY_NAME = {
    "www.news.example": "45.9.1.1",
    "ads.tracker.example": "45.9.1.1",
    "img.news.example": "45.9.1.2",
    "api.shop.example": "45.9.1.2",
    "news.example": "45.9.1.2",
    "metrics.news.example": "45.9.1.1",
    "eu.api.shop.example": "45.9.1.2",
}
PURPOSES_BY_DOMAIN = {
    "news.example": "content",
    "metrics.news.example": "telemetry",
    "tracker.example": "ads",
    "eu.api.shop.example": "telemetry",
}
PURPOSES = ("content", "telemetry", "ads", "dns")
NAMED_ADDRESSES = tuple(dict.fromkeys(ADDRESSES_BY_NAME.values()))
BARE_ADDRESSES = ("45.9.2.1", "2a00:9::1")
RESOLVER_ADDRESS = "45.9.3.1"
CALLER_ADDRESS = "45.9.4.1"
REMOTE_PORTS = (7100, 7101)
LISTENER_ADDRESSES = ("10.88.0.1", "10.88.0.11", "10.88.0.12")
LISTENER_PORTS = (8000, 8001)
DESTINATIONS = (
    *("news.example", "tracker.example", "api.shop.example", "metrics.news.example"),
    *("45.9.1.1", "45.9.2.0/24", "2a00:9::/32", CALLER_ADDRESS),
)


class Flow(NamedTuple):
    process: tuple[str, ...]
    proto: str
    ip: str
    port: int
    host: str | None = None
    """The name in its handshake."""
    is_inbound: bool = False
    interface: str = ""
    is_opening: bool = False


def is_allowed(rules, flow, resolved_name):
    name = None if flow.is_inbound or flow.port == 53 else flow.host or resolved_name
    rules = [rule for rule in rules if rule.is_enabled]
    covering_rules = [rule for rule in rules if rule.app in (None, *flow.process) and not rule.new_programs]
    exceptions = [rule for rule in covering_rules if rule.is_exception]
    blocking_rules = [rule for rule in covering_rules if not rule.is_exception]
    # A TCP handshake precedes the host name, and may use a forbidden interface only if its lookup has an exception.
    is_handshake_forbidden = any(rule.except_interface and matches_rule(rule, flow, None) for rule in blocking_rules)
    if (
        flow.is_opening
        and is_handshake_forbidden
        and not any(matches_rule(rule, flow, resolved_name) for rule in exceptions)
    ):
        return False
    if any(matches_rule(rule, flow, name) for rule in exceptions):
        return True
    return not (any(matches_rule(rule, flow, name) for rule in blocking_rules) or is_blocked_as_new(rules, flow))


def is_blocked_as_new(rules, flow):
    """No question is ever answered."""
    script = flow.process[0]
    actions = {rule.new_programs for rule in rules if rule.app in (None, script)}
    is_locked = any(rule.app == script and rule.allowed is not None for rule in rules)
    if script == KNOWN_SCRIPT or "allow" in actions or is_locked:
        return False
    return "deny" in actions or ("ask" in actions and flow.port != 53)


def matches_rule(rule, flow, name):
    if rule.allowed is None:
        return (
            (not rule.to or matches_destination(rule.to, flow.ip, name))
            and rule.purpose in ("", get_purpose(name, flow.port))
            and rule.country in ("", iptocc.country_code(flow.ip))
            and rule.except_interface != flow.interface
            and rule.port in (0, flow.port)
            and rule.direction in ("", "in" if flow.is_inbound else "out")
        )
    entries = [entry for entry in rule.allowed if matches_lock_entry(rule, entry, flow.ip, name)]
    if (purpose := get_purpose(name, flow.port)) in rule.excluded_purposes:
        return purpose not in [get_purpose(entry) for entry in entries]
    is_listed = bool(entries)
    if flow.is_inbound:
        return f"callers on {flow.proto} {flow.port}" not in rule.allowed and not (flow.proto == "udp" and is_listed)
    return flow.port != 53 and not is_listed


def get_purpose(name, port=0):
    if port == 53:
        return "dns"
    domains = [domain for domain in PURPOSES_BY_DOMAIN if matches_destination(domain, None, name)]
    return PURPOSES_BY_DOMAIN[max(domains, key=len)] if domains else None


def matches_lock_entry(lock, entry, ip, name):
    if lock.lock_by_host and entry[-1].isalpha() and not entry.startswith("*."):
        return entry == name
    return matches_destination(entry.removeprefix("*."), ip, name)


def matches_destination(destination, ip, name):
    if destination[-1].isalpha() or destination.startswith("callers"):
        return name is not None and f".{name}".endswith(f".{destination}")
    return ipaddress.ip_address(ip) in ipaddress.ip_network(destination)


def generate_rule(rng, policy_actions):
    if rng.random() < 0.1:
        return Rule(new_programs=rng.choice(policy_actions))
    if rng.random() < 0.1:
        return Rule(rng.choice(SCRIPTS), new_programs="allow")
    if rng.random() < 0.25:
        callers = [f"callers on {proto} {port}" for proto in ("tcp", "udp") for port in LISTENER_PORTS]
        return Rule(
            app=rng.choice(SCRIPTS),
            allowed=tuple(rng.sample([*DESTINATIONS, "*.news.example", *callers], 5)),
            lock_by_host=rng.random() < 0.4,
            excluded_purposes=tuple(rng.sample(PURPOSES, rng.choice([0, 0, 1, 2]))),
        )
    app = rng.choice([None, *SCRIPTS])
    return Rule(
        app=app,
        to=rng.choice(["", *DESTINATIONS] if app is None else [*[""] * 7, *DESTINATIONS]),
        purpose=rng.choice([*[""] * 6, *PURPOSES]),
        country=rng.choice([*[""] * 10, *map(iptocc.country_code, BARE_ADDRESSES)]),
        except_interface=rng.choice([*[""] * 6, *INTERFACES]),
        is_exception=rng.random() < 0.3,
        port=rng.choice([0, 0, 0, *REMOTE_PORTS, *LISTENER_PORTS]),
        direction=rng.choice(["", "", "in", "out"]),
    )


class Scenario:
    """Runs random steps through `system`, whose methods return whether the data arrived."""

    def __init__(self, system, seed):
        self.outcome_counts = Counter()
        self._system = system
        self._random = random.Random(seed)
        self._rules = []
        self._interface = INTERFACES[0]
        self._resolved_names = {}
        self._open_flows = {}
        self._listeners = {}

    def run(self, decision_count):
        weights_by_step = {
            self._change_rules: 1,
            self._change_route: 1,
            self._resolve_name: 6,
            self._open_flow: 16,
            self._send_on_open_flow: 6,
            self._send_and_close: 3,
            self._move_listener: 3,
            self._connect_to_listener: 6,
        }
        self._change_rules()
        while self.outcome_counts.total() < decision_count:
            self._random.choices(list(weights_by_step), list(weights_by_step.values()))[0]()

    def _check_flow(self, flow, send, is_opening=False):
        flow = flow._replace(interface=self._interface, is_opening=is_opening)
        expected = is_allowed(self._rules, flow, self._resolved_names.get((flow.process[0], flow.ip)))
        actual = send(expected)
        assert actual == expected, f"{'wrongly blocked' if expected else 'wrongly allowed'}: {flow} under {self._rules}"
        self.outcome_counts["in" if flow.is_inbound else "out", flow.proto, expected] += 1
        return actual

    def _change_rules(self):
        """Set 1 to 6 random rules. A second lock of an application, or a second policy, would replace the first."""
        rules_by_key = {}
        for _ in range(self._random.randint(1, 6)):
            rule = generate_rule(self._random, self._system.policy_actions)
            key = (rule.app, rule.is_lock) if rule.is_lock or rule.new_programs else rule
            app_key = self._system.get_path_key(rule.app) if rule.app and self._random.random() < 0.5 else None
            rules_by_key[key] = rule._replace(app_key=app_key, is_enabled=self._random.random() < 0.9)
        self._rules = list(rules_by_key.values())
        self._system.set_rules(self._rules)
        self._check_blocked_open_flows()

    def _change_route(self):
        """Move all traffic, including that of the open flows, to the other interface."""
        self._interface = INTERFACES[1 - INTERFACES.index(self._interface)]
        self._system.set_interface(self._interface)
        self._check_blocked_open_flows()

    def _check_blocked_open_flows(self):
        """A delayed acknowledgement could reset such a flow at any time, so it cannot be kept for later."""
        for handle, flow in list(self._open_flows.items()):
            if not is_allowed(self._rules, flow._replace(interface=self._interface), None):
                self._check_open_flow(handle)

    def _resolve_name(self):
        flow = Flow(self._random.choice(PROCESSES), "udp", RESOLVER_ADDRESS, 53)
        name = self._random.choice(list(ADDRESSES_BY_NAME))
        if self._check_flow(flow, lambda _: self._system.look_up_name(flow, name)):
            self._resolved_names[flow.process[0], ADDRESSES_BY_NAME[name]] = name

    def _open_flow(self):
        proto = self._random.choice(["tcp", "tcp", "udp"])
        flow = Flow(
            process=self._random.choice(PROCESSES),
            proto=proto,
            ip=self._random.choice([*NAMED_ADDRESSES, *BARE_ADDRESSES]),
            port=self._random.choice(REMOTE_PORTS),
            host=self._random.choice([None, None, None, *ADDRESSES_BY_NAME]) if proto == "tcp" else None,
        )
        handle = self.outcome_counts.total()
        is_open = self._check_flow(flow, lambda _: self._system.open_flow(handle, flow), is_opening=proto == "tcp")
        # A later lookup would make the name of an open flow with no handshake ambiguous.
        if is_open and (flow.host or flow.ip in BARE_ADDRESSES) and len(self._open_flows) < 20:
            self._open_flows[handle] = flow
        else:
            self._system.close_socket(handle, flow.process)

    def _send_and_close(self):
        """Send a datagram and close its socket at once, while the enforcer still queues the datagram."""
        ip = self._random.choice([*NAMED_ADDRESSES, *BARE_ADDRESSES])
        flow = Flow(self._random.choice(PROCESSES), "udp", ip, self._random.choice(REMOTE_PORTS))
        self._check_flow(flow, lambda expected: self._system.send_and_close(flow, expected))

    def _send_on_open_flow(self):
        if self._open_flows:
            self._check_open_flow(self._random.choice(list(self._open_flows)))

    def _check_open_flow(self, handle):
        flow = self._open_flows[handle]
        is_open = self._check_flow(flow, lambda _: self._system.use_flow(handle, flow))
        if not is_open or self._random.random() < 0.2:
            self._system.close_socket(handle, self._open_flows.pop(handle).process)

    def _move_listener(self):
        """Give one address and port to another process."""
        endpoint = tuple(map(self._random.choice, (["tcp", "udp"], LISTENER_ADDRESSES, LISTENER_PORTS)))
        if endpoint in self._listeners:
            self._system.close_socket(endpoint, self._listeners[endpoint])
        self._listeners[endpoint] = self._random.choice(PROCESSES)
        self._system.bind_listener(endpoint, self._listeners[endpoint])

    def _connect_to_listener(self):
        if self._listeners:
            endpoint, process = self._random.choice(list(self._listeners.items()))
            flow = Flow(process, endpoint[0], CALLER_ADDRESS, endpoint[2], is_inbound=True)
            self._check_flow(flow, lambda expected: self._system.connect_to_listener(endpoint, flow, expected))
