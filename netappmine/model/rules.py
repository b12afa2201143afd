"""Rules, which block traffic."""

from typing import Literal, NamedTuple

from netappmine.model.items import Contact
from netappmine.model.purposes import Purpose

_CONDITION_KEYS = "to, list, purpose, country, except_interface, port, direction"

RuleDirection = Literal["", "in", "out"]
"""The empty string matches both directions."""
NewProgramsAction = Literal["allow", "ask", "deny"]
InactiveReason = Literal["missing list", "unknown application"]


class Rule(NamedTuple):
    """Blocks the connections that match all of its conditions. The fields are columns of the `rules` table."""

    app: str | None = None
    """The application's name, or None for all applications."""
    app_key: str | None = None
    """If None, the application is matched by name."""
    to: str = ""
    """A host or domain, including its subdomains, an IP address or network, or the name of a zone."""
    list_name: str = ""
    purpose: Purpose | Literal[""] = ""
    country: str = ""
    """The ISO 3166 code of the country in which the remote network is registered."""
    except_interface: str = ""
    """A glob pattern. The rule matches only connections that use neither such an interface nor loopback."""
    port: int = 0
    direction: RuleDirection = ""
    until: int = 0
    """The expiry timestamp, or 0 for a permanent rule."""
    allowed: tuple[str, ...] | None = None
    """Set only for a lock, which blocks everything except these entries: see `concepts.lock_entries`."""
    lock_by_host: bool = False
    """Whether a name in `allowed` excludes its subdomains."""
    excluded_purposes: tuple[Purpose, ...] = ()
    """The purposes that the lock blocks even within an allowed domain, address or zone."""
    is_exception: bool = False
    """The rule allows the connections that it matches, whatever other rules block them."""
    new_programs: NewProgramsAction | Literal[""] = ""
    """`ask` or `deny` is the policy for programs not seen before `time`. `allow` exempts `app` from that policy."""
    is_enabled: bool = True
    time: int = 0
    """When the rule was created."""
    blocked_count: int = 0
    last_blocked_at: int = 0
    id: int = 0

    @property
    def is_lock(self) -> bool:
        return self.allowed is not None

    @property
    def is_new_programs_policy(self) -> bool:
        return self.new_programs in ("ask", "deny")

    @property
    def is_approval(self) -> bool:
        return self.new_programs == "allow"

    @property
    def can_block(self) -> bool:
        return not (self.is_exception or self.is_approval)

    @property
    def action(self) -> Literal["allow", "ask", "block"]:
        """What the rule does to a connection that it matches."""
        if not self.can_block:
            return "allow"
        return "ask" if self.new_programs == "ask" else "block"

    @property
    def has_conditions(self) -> bool:
        """Whether the rule restricts the connections that it matches by anything but their application."""
        has_destination = self.to or self.list_name or self.purpose or self.country
        return bool(has_destination or self.except_interface or self.port or self.direction)

    @property
    def depends_on_catalog(self) -> bool:
        return bool(self.purpose or self.excluded_purposes)

    @property
    def definition(self) -> Rule:
        """The rule without its id, creation time and statistics, for comparing rules."""
        return self._replace(time=0, blocked_count=0, last_blocked_at=0, id=0)

    def is_unexpired(self, now: int) -> bool:
        return not self.until or now < self.until

    def is_active(self, now: int) -> bool:
        return self.is_enabled and self.is_unexpired(now)


def validate_rule(rule: Rule) -> None:
    """Raise `ValueError` if the fields of `rule` contradict each other. The message names the keys of a rule file."""
    if rule.new_programs and (rule.has_conditions or rule.is_lock or rule.is_exception):
        raise ValueError(f"a rule with new_programs must not set allowed, exception, {_CONDITION_KEYS}")
    if rule.new_programs and rule.is_approval != bool(rule.app):
        raise ValueError("new_programs must be allow if app is set, and otherwise ask or deny")
    if rule.is_lock and (not rule.app or rule.has_conditions or rule.is_exception):
        raise ValueError(f"a lock (a rule with allowed) must set app, and must not set {_CONDITION_KEYS} or exception")
    if not rule.is_lock and (rule.lock_by_host or rule.excluded_purposes):
        raise ValueError("only a lock (a rule with allowed) can set by_host or excluded_purposes")
    if not (rule.app or rule.has_conditions or rule.new_programs):
        raise ValueError(f"a rule must set at least one of app, {_CONDITION_KEYS}")


class HypotheticalConnection(NamedTuple):
    """An outbound TCP connection that the user asks about."""

    app: str
    """A stored application's name, or a path."""
    destination: str
    port: int


class RuleExplanation(NamedTuple):
    """How the current rules decide one connection."""

    contact: Contact
    matching_rules: tuple[Rule, ...]
    """In order of precedence. If there are none, the connection is allowed."""
    recorded_rule_id: int | None = None
    """The rule that blocked the stored connection, or 0 if none did. None for a hypothetical connection."""


class BlockConsequence(NamedTuple):
    description: str
    """What breaks, from the catalog: a sentence without its final period."""
    destinations: tuple[str, ...] = ()


class RulePreview(NamedTuple):
    """The traffic that a proposed rule would have blocked in the last week."""

    connection_count: int
    apps: tuple[str, ...]
    destinations: tuple[str, ...]
    """In descending order of connection count, as is `apps`."""
    essential_services: tuple[str, ...]
    """`DNS` or `DHCP`, if the rule would block that service for the whole computer."""
    descendants: tuple[str, ...] = ()
    """The other applications that the rule covers, because the rule's application started them."""
    consequences: tuple[BlockConsequence, ...] = ()
    """Those of single catalog entries precede the defaults of whole purposes."""
    is_upper_bound: bool = False
    """The rule has a condition on the interface, which the history does not record."""
    uncovered_merged_apps: tuple[str, ...] = ()
    """The applications that are merged into the rule's, and that it does not cover."""
