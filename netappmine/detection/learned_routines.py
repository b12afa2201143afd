"""Rank the routines that were learned as normal, so that the user can review the most unusual ones."""

from collections.abc import Iterable, Mapping
from typing import get_args

from netappmine.attribution.identity import is_script
from netappmine.concepts.actor_keys import build_actor_key
from netappmine.concepts.services import INFRASTRUCTURE_SERVICE_KINDS, parse_service
from netappmine.detection.program_evidence import assess_program
from netappmine.model.applications import Actor, Program
from netappmine.model.findings import LocationAnomaly
from netappmine.model.learning import LearnedRoutine, RoutineTrait
from netappmine.model.patterns import Pattern

TRAIT_WEIGHTS: dict[RoutineTrait, int] = {
    "threat": 8,
    "location_anomaly": 4,
    "inbound": 3,
    "unnamed_address": 2,
    "upload": 2,
    "tracker": 1,
    "script": 1,
    "unpackaged": 1,
    "automatic": 1,
}
MIN_UPLOAD_BYTES = 10**7
MIN_UPLOAD_RATIO = 3
"""Bytes sent for each byte received."""
MAX_RANKED_ROUTINES = 12


def rank_learned_routines(
    routines: Iterable[Pattern], actors: Mapping[str, tuple[Actor, Program]]
) -> list[LearnedRoutine]:
    """Return the routines with the highest total trait weight, highest first. `actors` is keyed by actor key."""
    learned_routines = []
    for routine in routines:
        lead = routine.parts[0]
        actor_and_program = actors.get(build_actor_key(lead.app_key, lead.behalf_key))
        if actor_and_program is None or parse_service(lead.services[0]).kind in INFRASTRUCTURE_SERVICE_KINDS:
            continue
        if traits := _find_traits(routine, *actor_and_program):
            learned_routines.append(LearnedRoutine(routine, traits))
    learned_routines.sort(key=lambda learned: -sum(TRAIT_WEIGHTS[trait] for trait in learned.traits))
    return learned_routines[:MAX_RANKED_ROUTINES]


def _find_traits(routine: Pattern, actor: Actor, program: Program) -> tuple[RoutineTrait, ...]:
    lead = routine.parts[0]
    timing = routine.timing
    totals = routine.totals
    is_public = lead.zone == "internet"
    is_automatic = bool(timing and (timing.periodicity or timing.connected_duration))
    conditions: dict[RoutineTrait, bool] = {
        "threat": routine.has_listed_threat,
        "location_anomaly": assess_program(actor, program).has_evidence(*get_args(LocationAnomaly)),
        "inbound": is_public and lead.direction == "in",
        "unnamed_address": is_public and lead.direction == "out" and not lead.hosts,
        "upload": is_public and totals.bytes_out > max(MIN_UPLOAD_BYTES, MIN_UPLOAD_RATIO * totals.bytes_in),
        "tracker": is_automatic and lead.list_kind == "tracker",
        "script": is_public and is_script(actor.behalf or actor.app),
        "unpackaged": is_automatic and program.origin == "unpackaged",
        "automatic": is_public and is_automatic,
    }
    return tuple(trait for trait, is_present in conditions.items() if is_present)
