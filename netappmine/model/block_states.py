"""Whether the rules block the traffic that a table row stands for, and the change that reverses that."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from netappmine.model.purposes import Purpose
from netappmine.model.rules import Rule, RuleDirection, RulePreview

BlockState = Literal["allowed", "partly blocked", "locked", "blocked"]


class TrafficSelector(NamedTuple):
    """Selects traffic by the conditions of `Rule` that have the same names."""

    app: str | None = None
    to: str = ""
    is_single_peer: bool = False
    """Whether `to` excludes a host's subdomains, or the named hosts on an address. A rule cannot exclude them."""
    purpose: Purpose | Literal[""] = ""
    port: int = 0
    direction: RuleDirection = ""

    def to_rule(self) -> Rule:
        """Return the narrowest rule that blocks the selected traffic."""
        return Rule(self.app, to=self.to, purpose=self.purpose, port=self.port, direction=self.direction)


type TrafficSelection = tuple[TrafficSelector, ...]
"""The traffic that any of the selectors selects."""


class BlockStatus(NamedTuple):
    state: BlockState = "allowed"
    rule_ids: tuple[int, ...] = ()
    """The rules that decide some of the traffic, including exceptions."""
    has_own_rules: bool = False
    """Whether each selector's own rule exists. An exception may still allow part of the traffic."""
    can_toggle: bool = True
    """False if no rule can name the application."""

    @property
    def is_switched_on(self) -> bool:
        """Whether the next toggle unblocks."""
        return self.state == "blocked" or (self.has_own_rules and self.state != "allowed")


class RuleChange(NamedTuple):
    """A rule that is modified is in both fields, with the same id."""

    removed: tuple[Rule, ...] = ()
    added: tuple[Rule, ...] = ()

    def invert(self) -> RuleChange:
        return RuleChange(removed=self.added, added=self.removed)


def compare_rules(old_rules: Sequence[Rule], new_rules: Sequence[Rule]) -> RuleChange:
    """Return the change from `old_rules` to `new_rules`, ignoring their statistics."""
    kept = {(rule.id, rule.definition) for rule in old_rules} & {(rule.id, rule.definition) for rule in new_rules}
    return RuleChange(
        removed=tuple(rule for rule in old_rules if (rule.id, rule.definition) not in kept),
        added=tuple(rule for rule in new_rules if (rule.id, rule.definition) not in kept),
    )


class TogglePlan(NamedTuple):
    """The change that blocks or unblocks a `TrafficSelection`, and its effects beyond that selection."""

    change: RuleChange
    preview: RulePreview | None = None
    """Set if the change adds a rule that blocks."""
    other_apps: tuple[str, ...] = ()
    """The applications outside the selection whose stored traffic the change also affects."""
    other_peers: tuple[str, ...] = ()
    """The same for the hosts of the selected applications."""
    bypassed_rules: tuple[Rule, ...] = ()
    """The rules that a new exception overrides as a side effect, such as one that keeps a program to a VPN."""

    @property
    def needs_confirmation(self) -> bool:
        blocks_essentials = self.preview is not None and self.preview.essential_services
        return bool(blocks_essentials or self.other_apps or self.other_peers or self.bypassed_rules)
