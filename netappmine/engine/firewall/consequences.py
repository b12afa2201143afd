"""What a rule would break, according to the catalog."""

from collections import defaultdict
from collections.abc import Iterable

from netappmine.concepts.destinations import get_peer
from netappmine.engine.firewall.matchers import ConnectionAttempt
from netappmine.model.purposes import PURPOSES
from netappmine.model.rules import BlockConsequence, Rule

MAX_DESTINATIONS = 1000


def list_consequences(
    rules: Iterable[Rule], blocked_attempts: Iterable[ConnectionAttempt]
) -> tuple[BlockConsequence, ...]:
    """Return the `if_blocked` texts of the destinations of `blocked_attempts`, and then their purposes' defaults.

    A purpose that `rules` name always has its default, because they also block destinations that are not yet known.
    """
    specific_peers = defaultdict[str, list[str]](list)
    default_peers: dict[str, list[str]] = {
        PURPOSES[purpose].if_blocked: []
        for rule in rules
        for purpose in (rule.purpose, *rule.excluded_purposes)
        if purpose
    }
    for attempt in blocked_attempts:
        info = attempt.destination_info
        if info.if_blocked:
            specific_peers[info.if_blocked].append(get_peer(attempt.contact))
        elif info.purpose and attempt.contact.direction == "out":
            default_peers.setdefault(PURPOSES[info.purpose].if_blocked, []).append(get_peer(attempt.contact))
    return tuple(
        BlockConsequence(description, tuple(dict.fromkeys(peers))[:MAX_DESTINATIONS])
        for description, peers in (specific_peers | default_peers).items()
    )
