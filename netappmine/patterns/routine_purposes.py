"""Derive a routine's purpose from the catalog entries of its destinations.

The lead starts the routine, so its purpose is normally the routine's. There are two exceptions:

- A certificate check or a tracker can connect just before the destination that caused it. If such a lead belongs to
  one company and has its own partner at another, the partner supplies the purpose, even if that is unknown.
- An unknown web host that is visited at irregular times and loads ads is a site, so its purpose is `content`.
"""

from msgspec.structs import replace

from netappmine.catalog.destinations import classify_contact
from netappmine.catalog.merging import merge_destination_infos
from netappmine.concepts.services import split_service
from netappmine.model.catalog import DestinationInfo
from netappmine.model.patterns import DatasetPatterns, Pattern, PatternPart
from netappmine.model.purposes import Purpose

AUXILIARY_PURPOSES: frozenset[Purpose] = frozenset(
    {"certificates", "time", "connectivity", "dns", "safety", "telemetry", "ads"}
)
"""A connection with one of these purposes is often a side effect of a connection to another destination."""


def classify_routines(dataset: DatasetPatterns) -> DatasetPatterns:
    """Return a copy of `dataset` in which each part and each routine has its `info`."""
    dataset = dataset.map_parts(lambda part: part._replace(info=_classify_part(part)))
    routines = tuple(routine._replace(info=_classify_routine(routine)) for routine in dataset.patterns)
    return dataset._replace(patterns=routines)


def _classify_part(part: PatternPart) -> DestinationInfo:
    """Return what holds for every host and service of `part`, so that a known host cannot hide an unknown one."""
    # A host has the same entry on all ports that imply no purpose, and a swarm has thousands of ports.
    services = {
        classify_contact(None, *service, part.direction): service for service in map(split_service, part.services)
    }
    return merge_destination_infos(
        classify_contact(host, proto, port, part.direction)
        for host in part.hosts or [None]
        for proto, port in services.values()
    )


def _classify_routine(routine: Pattern) -> DestinationInfo:
    lead = routine.parts[0]
    partners = [
        part
        for part in routine.parts
        if part.role in ("own", "shared") and (part.app_key, part.direction) == (lead.app_key, lead.direction)
    ]
    primary = next((part for part in partners if _is_cause_of(part, lead)), lead)
    if _is_site(routine, primary) and any(part.info.purpose == "ads" for part in (lead, *partners)):
        return replace(primary.info, purpose="content")
    return primary.info


def _is_cause_of(partner: PatternPart, lead: PatternPart) -> bool:
    is_same_company = lead.info.company is not None and lead.info.company == partner.info.company
    return (
        partner.role == "own"
        and lead.info.purpose in AUXILIARY_PURPOSES
        and partner.info.purpose not in AUXILIARY_PURPOSES
        and not is_same_company
    )


def _is_site(routine: Pattern, part: PatternPart) -> bool:
    """Return whether `part` is a web host of unknown purpose that `routine` does not contact automatically."""
    is_automatic = bool(routine.timing and routine.timing.is_automatic)
    return part.info.purpose is None and part.is_web and bool(part.hosts) and not is_automatic
