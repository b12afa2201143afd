"""Compare a period with the history before it.

1. `series` groups each actor's contacts by destination, and marks those that it had never contacted.
2. `routines` finds the series that began to recur, changed their interval or stopped; `versions` finds updates, and
   `volumes` unusual transfers.
3. This module gives each cause one `Change`. A new application includes everything that it does, and an update includes
   what changed after it. The rest is grouped by actor and kind.
4. `ranking` orders them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from netappmine.changes.activity import summarize_activity
from netappmine.changes.inputs import ComparisonInput, ContactTraffic
from netappmine.changes.observed_time import ObservedTime
from netappmine.changes.ranking import rank_changes
from netappmine.changes.routines import ActorState, RoutineComparison
from netappmine.changes.series import Series, build_series
from netappmine.changes.versions import detect_update
from netappmine.changes.volumes import detect_unusual_volumes
from netappmine.concepts.destinations import get_remote_zone
from netappmine.concepts.time_units import HOUR
from netappmine.detection.baseline import MIN_BROWSING_DESTINATIONS
from netappmine.detection.program_evidence import assess_program
from netappmine.model.applications import AGGREGATE_APP_KEYS, Actor, Application, Program
from netappmine.model.changes import Change, ChangedDestination, ChangeKind, ChangeReport, DestinationStatus
from netappmine.model.patterns import MAX_REGULAR_GAP_RATIO
from netappmine.model.purposes import get_group_purposes
from netappmine.model.verdicts import ReviewedFinding

BROWSING_CLASSES = ("browser", "peer-to-peer")
MIN_OUTAGE_ACTOR_COUNT = 3
BUSIEST_SHARE_DIVISOR = 10
"""An unusual volume lists the destinations that have at least a tenth of it."""
_KINDS_BY_STATUS: dict[DestinationStatus, ChangeKind] = {
    "new": "new-destination",
    "began": "new-routine",
    "changed-interval": "changed-interval",
    "dropped": "stopped-routine",
}


def compare_period(data: ComparisonInput, findings: Sequence[ReviewedFinding] = ()) -> ChangeReport:
    """Return the report for `data.period`. `findings` are the pending findings of the whole history."""
    period = data.period
    traffic_by_actor = defaultdict(list)
    for member in data.traffic:
        traffic_by_actor[member.contact.actor].append(member)
    comparison = PeriodComparison(data)
    earlier_duration = max([0, *(period.since - history.first_seen for history in data.actors.values())])
    changes = comparison.find_changes(traffic_by_actor) if earlier_duration else []
    activity = [
        summarize_activity(actor, traffic) for actor, traffic in traffic_by_actor.items() if not actor.app.is_tunnel
    ]
    period_findings = [
        reviewed
        for reviewed in findings
        if reviewed.finding.time < period.until
        and max(reviewed.finding.time, reviewed.finding.last_seen) >= period.since
    ]
    period_findings.sort(key=lambda reviewed: (-reviewed.finding.severity, -reviewed.finding.time))
    return ChangeReport(
        period=period,
        earlier_duration=earlier_duration,
        monitored_duration=sum(
            until - since for since, until in filter(None, map(period.intersect, data.monitored_periods))
        ),
        active_periods=comparison.observed_time.select_periods(period),
        changes=rank_changes(changes, [reviewed.finding for reviewed in period_findings if reviewed.finding.is_alarm]),
        activity=sorted(filter(None, activity), key=lambda entry: -entry.totals.bytes_out - entry.totals.bytes_in),
        findings=period_findings,
    )


class PeriodComparison:
    def __init__(self, data: ComparisonInput) -> None:
        self._period = data.period
        self._histories = data.actors
        # Loopback traffic continues while the computer is offline.
        external_traffic = [member for member in data.traffic if get_remote_zone(member.contact) != "loopback"]
        start_times = chain.from_iterable(member.start_times for member in external_traffic or data.traffic)
        self.observed_time = ObservedTime(start_times, data.monitored_periods)
        self._routines = RoutineComparison(data.period, self.observed_time)
        self._known_actor_states: list[ActorState] = []
        self._programs_by_app: defaultdict[Application, list[Program]] = defaultdict(list)
        self._known_apps: set[Application | None] = {None}
        for actor, history in data.actors.items():
            self._programs_by_app[actor.app] += history.programs
            if history.first_seen < data.period.since or actor.key in AGGREGATE_APP_KEYS:
                self._known_apps.update(actor)

    def find_changes(self, traffic_by_actor: dict[Actor, list[ContactTraffic]]) -> list[Change]:
        changes: list[Change] = []
        updates = {app: update for app in self._programs_by_app if (update := self._build_update(app))}
        new_actors = defaultdict(list)
        for actor, traffic in traffic_by_actor.items():
            all_series = build_series(traffic, self._histories[actor], self._period)
            if not self._known_apps.issuperset(actor):
                new_app = actor.app if actor.behalf in self._known_apps else actor.behalf
                new_actors[new_app].append(self._build_new_application(actor, all_series))
                continue
            # The script that runs a tool chooses its destinations, so the tool's update does not explain them.
            update = None if actor.behalf else updates.pop(actor.app, None)
            changes += self._compare_actor(actor, all_series, update)
        changes += (_merge_new_actors(app.name, actor_changes) for app, actor_changes in new_actors.items() if app)
        return [*self._exclude_outage(changes), *updates.values()]

    def _exclude_outage(self, changes: list[Change]) -> list[Change]:
        """Exclude the stopped routines if those of several actors stopped, and no other background traffic continued.

        They then have a common cause, such as a logout or a lost route.
        """
        stops = [change for change in changes if change.kind == "stopped-routine"]
        if len(stops) < MIN_OUTAGE_ACTOR_COUNT:
            return changes
        overdue_time = max(stop.time for stop in stops)
        if any(state.last_seen > overdue_time and not state.is_browsing for state in self._known_actor_states):
            return changes
        return [change for change in changes if change.kind != "stopped-routine"]

    def _build_update(self, app: Application) -> Change | None:
        update = detect_update(self._programs_by_app[app], self._period)
        if update is None or app not in self._known_apps:
            return None
        version, program = update
        is_suspect = assess_program(Actor(app), program).is_suspect
        return Change(
            "new-version", app.name, None, version.time, program=program, version=version, is_suspect=is_suspect
        )

    def _build_new_application(self, actor: Actor, all_series: list[Series]) -> Change:
        program = self._get_program(actor)
        state = self._get_state(actor, all_series, None)
        destinations = [self._routines.describe_new_series(series, state) for series in all_series]
        change = _build_change("new-application", actor, destinations, self._histories[actor].first_seen)
        return change._replace(program=program, is_suspect=assess_program(actor, program).is_suspect)

    def _compare_actor(self, actor: Actor, all_series: list[Series], update: Change | None) -> Iterator[Change]:
        state = self._get_state(actor, all_series, update)
        self._known_actor_states.append(state)
        destinations_by_kind = defaultdict(list)
        for series in all_series:
            compare = self._routines.describe_new_series if series.is_new else self._routines.compare_series
            if destination := compare(series, state):
                destinations_by_kind[_choose_kind(destination, state)].append(destination)
        _merge_replaced_routines(destinations_by_kind["stopped-routine"], destinations_by_kind["new-destination"])
        changes = [update._replace(destinations=tuple(destinations_by_kind.pop("new-version", ())))] if update else []
        changes += (
            _build_change(kind, actor, destinations, min(destination.time for destination in destinations))
            for kind, destinations in destinations_by_kind.items()
            if destinations
        )
        yield from self._add_volumes(actor, all_series, changes)

    def _add_volumes(self, actor: Actor, all_series: list[Series], changes: list[Change]) -> list[Change]:
        """Add the unusual volumes of `actor` to the change that lists their main destination, or as another change."""
        history = self._histories[actor]
        reference_duration = self._period.since - history.first_seen
        if actor.app.is_tunnel or reference_duration <= 0 or not all_series:
            return changes
        volumes = tuple(detect_unusual_volumes(history.hourly_bytes, self._period, reference_duration))
        if not volumes:
            return changes
        volume = volumes[0]
        byte_counts = {
            series: series.totals.bytes_out if volume.is_upload else series.totals.bytes_in for series in all_series
        }
        top_series = max(byte_counts, key=byte_counts.__getitem__)
        start_times = (time for time in top_series.period_times if volume.time <= time < volume.time + HOUR)
        time = next(start_times, volume.time)
        min_bytes = max(1, min(byte_counts[top_series], volume.byte_count // BUSIEST_SHARE_DIVISOR))
        busiest = {
            series: series.build_destination("busiest", time)
            for series, byte_count in byte_counts.items()
            if byte_count >= min_bytes
        }
        for index, change in enumerate(changes):
            peers = [destination.peers for destination in change.select_destinations("new")]
            if change.kind != "new-sites" and top_series.is_new and busiest[top_series].peers in peers:
                return [*changes[:index], change._replace(volumes=volumes), *changes[index + 1 :]]
        change = _build_change("unusual-volume", actor, list(busiest.values()), time)
        return [*changes, change._replace(volumes=volumes)]

    def _get_state(self, actor: Actor, all_series: list[Series], update: Change | None) -> ActorState:
        domain_count = self._histories[actor].recent_domain_count
        program_class = assess_program(actor, self._get_program(actor)).program_class
        return ActorState(
            last_seen=max((series.last_seen for series in all_series), default=0),
            is_browsing=program_class in BROWSING_CLASSES
            or (domain_count >= MIN_BROWSING_DESTINATIONS and program_class != "system-service"),
            update_time=update.time if update else None,
        )

    def _get_program(self, actor: Actor) -> Program:
        """Return the last program of `actor` that started before the end of the period."""
        programs = (program for program in self._histories[actor].programs if program.first_seen < self._period.until)
        return max(programs, key=lambda program: program.first_seen, default=Program())


def _build_change(kind: ChangeKind, actor: Actor, destinations: list[ChangedDestination], time: int) -> Change:
    return Change(kind, actor.app.name, actor.behalf and actor.behalf.name, time, tuple(destinations))


def _choose_kind(destination: ChangedDestination, state: ActorState) -> ChangeKind:
    is_notable = (
        destination.is_routine or destination.direction == "in" or destination.purpose in get_group_purposes("abusable")
    )
    is_own_telemetry = destination.purpose == "telemetry" and destination.product is not None
    if state.is_browsing and not (is_notable or is_own_telemetry):
        return "new-sites"
    if state.update_time is not None and destination.time >= state.update_time:
        return "new-version"
    return _KINDS_BY_STATUS[destination.status]


def _merge_replaced_routines(stopped: list[ChangedDestination], new: list[ChangedDestination]) -> None:
    """Move each of `stopped` to `new` if a new destination continues it: from about its end, at about its interval."""
    for old in list(stopped):
        if old.previous_interval and any(
            destination.interval
            and old.last_seen <= destination.time <= old.time
            and 1 / MAX_REGULAR_GAP_RATIO <= destination.interval / old.previous_interval <= MAX_REGULAR_GAP_RATIO
            for destination in new
        ):
            stopped.remove(old)
            new.append(old)


def _merge_new_actors(app_name: str, changes: list[Change]) -> Change:
    """Return one change for a new script that runs several tools, or a new tool that several scripts run."""
    if len(changes) == 1:
        return changes[0]
    return Change(
        kind="new-application",
        app=app_name,
        on_behalf_of=None,
        time=min(change.time for change in changes),
        destinations=tuple(chain.from_iterable(change.destinations for change in changes)),
        program=next((change.program for change in changes if change.app == app_name), None),
        is_suspect=any(change.is_suspect for change in changes),
    )
