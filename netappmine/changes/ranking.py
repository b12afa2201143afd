"""Order changes and their destinations by notability."""

from collections.abc import Iterable, Sequence

from netappmine.model.changes import Change, ChangedDestination, ChangeKind
from netappmine.model.findings import Finding
from netappmine.model.purposes import PURPOSES, PurposeGroup

KIND_WEIGHTS: dict[ChangeKind, int] = {
    "new-application": 5,
    "unusual-volume": 4,
    "new-version": 3,
    "new-destination": 2,
    "new-routine": 2,
    "changed-interval": 2,
    "stopped-routine": 3,
    "new-sites": 0,
}
PURPOSE_WEIGHTS: dict[PurposeGroup | None, int] = {
    "abusable": 5,
    "tracking": 3,
    None: 2,
    "function": 1,
    "maintenance": 0,
}
SUSPECT_WEIGHT = 5
UPLOAD_WEIGHT = 2


def rank_changes(changes: Iterable[Change], alarms: Sequence[Finding]) -> list[Change]:
    """Link `changes` to `alarms`. Return those with an alarm first, then by weight, and then the latest first."""
    ranked = [
        change._replace(
            destinations=tuple(sorted(change.destinations, key=_get_destination_rank)),
            alarm_id=next((alarm.id for alarm in alarms if _has_same_cause(change, alarm)), None),
        )
        for change in changes
    ]
    return sorted(ranked, key=lambda change: (not change.alarm_id, -_compute_weight(change), -change.time, change.app))


def _compute_weight(change: Change) -> int:
    weight = KIND_WEIGHTS[change.kind]
    if change.kind == "new-sites":
        return weight
    weight += max(map(_compute_destination_weight, change.destinations), default=0)
    if change.is_suspect:
        weight += SUSPECT_WEIGHT
    if any(volume.is_upload for volume in change.volumes):
        weight += UPLOAD_WEIGHT
    return weight


def _compute_destination_weight(destination: ChangedDestination) -> int:
    if destination.status == "dropped":
        return 0
    traits = (
        destination.is_routine,
        destination.is_internet and not destination.is_named,
        destination.direction == "in",
    )
    return PURPOSE_WEIGHTS[PURPOSES[destination.purpose].group if destination.purpose else None] + sum(traits)


def _get_destination_rank(destination: ChangedDestination) -> tuple[int, int, str]:
    weight = 0 if destination.status == "busiest" else _compute_destination_weight(destination)
    return -weight, -destination.totals.bytes_out - destination.totals.bytes_in, destination.name


def _has_same_cause(change: Change, alarm: Finding) -> bool:
    if change.kind == "new-application" and change.app == alarm.on_behalf_of:
        return True
    if (change.app, change.on_behalf_of) != (alarm.app, alarm.on_behalf_of):
        return False
    if change.kind == "new-application" or (change.kind == "new-version" and alarm.is_application_wide):
        return True
    names = {*alarm.destinations, *alarm.network_groups}
    return any(names.intersection((destination.domain, *destination.peers)) for destination in change.destinations)
