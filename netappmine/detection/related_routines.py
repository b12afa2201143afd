"""Select the routines that a finding departs from, among those that Patterns shows."""

from collections.abc import Iterable, Sequence

from netappmine.concepts.actor_keys import build_actor_key
from netappmine.concepts.destinations import get_address_group
from netappmine.concepts.time_units import MINUTE
from netappmine.model.findings import Finding, RelatedRoutine
from netappmine.model.patterns import Pattern, PatternPart

MAX_RELATED_ROUTINES = 3
MAX_CHARACTERISTIC_ROUTINES = 10
"""An actor with more routines, such as a browser, is not characterized by any few of them."""


def select_related_routines(
    finding: Finding, routines: Iterable[Pattern], alarms: Sequence[Finding]
) -> list[RelatedRoutine]:
    """Return the actor's earlier routines: those in the finding's network groups, and then its periodic ones.

    If it has no periodic routine, its most frequent ones follow. Routines that `alarms` report are excluded.
    """
    own_alarms = [alarm for alarm in alarms if alarm.actor_key == finding.actor_key]
    earlier_routines = [
        routine
        for routine in routines
        if build_actor_key(routine.parts[0].app_key, routine.parts[0].behalf_key) == finding.actor_key
        and routine.parts[0].direction == "out"
        and routine.first_seen < finding.first_seen - MINUTE
        and not any(_is_reported_by(routine, alarm) for alarm in own_alarms)
    ]
    earlier_routines.sort(key=lambda routine: -routine.count)
    selected = [routine for routine in earlier_routines if _is_in_groups(routine.parts[0], finding)]
    if len(earlier_routines) <= MAX_CHARACTERISTIC_ROUTINES:
        periodic_routines = [routine for routine in earlier_routines if _get_period(routine)]
        selected += [routine for routine in periodic_routines or earlier_routines if routine not in selected]
    return [
        RelatedRoutine(routine.compute_id(finding.app), _get_destination(routine.parts[0]), _get_period(routine))
        for routine in selected[:MAX_RELATED_ROUTINES]
    ]


def _is_reported_by(routine: Pattern, alarm: Finding) -> bool:
    """Return whether `alarm` reports `routine`. A `rhythm` alarm also covers older routines at its destinations."""
    lead = routine.parts[0]
    is_alarm_destination = not set(alarm.destinations).isdisjoint((lead.destination, *(lead.hosts or [lead.ip])))
    return is_alarm_destination and ("rhythm" in alarm.kinds or routine.first_seen >= alarm.first_seen - MINUTE)


def _is_in_groups(lead: PatternPart, finding: Finding) -> bool:
    group = lead.domain if lead.hosts else get_address_group(lead.ip, lead.zone, is_inbound=False)
    return group in finding.network_groups


def _get_destination(lead: PatternPart) -> str:
    """A pool of unnamed addresses is represented by its most used address."""
    return lead.destination if lead.hosts else lead.ip


def _get_period(routine: Pattern) -> int:
    periodicity = routine.timing.periodicity if routine.timing else None
    return periodicity.period if periodicity and periodicity.is_continuous else 0
