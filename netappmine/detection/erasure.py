"""Remove from findings and baselines what was derived from erased connections, and keep the rest.

In each function, `app_keys` are the keys of the applications whose connections are erased, or None for all.
"""

from collections.abc import Collection

from netappmine.concepts.actor_keys import split_actor_key
from netappmine.detection.baseline import AppBaseline, HostBaseline, InboundStats, NxdomainStats, SweepStats
from netappmine.model.findings import DecodingFailure, Finding, Following, ImportedText
from netappmine.model.time_periods import Period


def is_finding_erased(finding: Finding, period: Period, app_keys: Collection[str] | None) -> bool:
    """Return whether `finding` overlaps `period` and may name one of the erased applications."""
    if finding.last_seen < period.since or finding.first_seen >= period.until:
        return False
    if app_keys is None:
        return True
    named_keys = [finding.app_key, finding.behalf_key]
    for indicator in finding.indicators:
        match indicator:
            case Following():
                named_keys += split_actor_key(indicator.leader_key)
            case ImportedText(original_kind="following") | DecodingFailure():
                return True  # the stored text may name any application
    return any(key in app_keys for key in named_keys)


def is_actor_erased(actor_key: str, app_keys: Collection[str] | None) -> bool:
    return app_keys is None or any(key in app_keys for key in split_actor_key(actor_key))


def erase_from_host_baseline(host: HostBaseline, app_keys: Collection[str] | None) -> None:
    """Clear the tables that hold host names of any application, and remove the erased actors from the others."""
    host.domains_by_address = {}
    host.recent_visits = []
    host.regular_actors = {}
    host.dns_tunnels = {}
    host.nxdomains = {}
    host.last_threat_lookup = ("", "", 0)
    host.resolver_lookups = {}
    host.pending_first_contacts = [
        contact for contact in host.pending_first_contacts if not is_actor_erased(contact.actor_key, app_keys)
    ]
    if app_keys is not None:
        for table in (host.usual_hours, host.off_hours_actors, host.routine_deadlines, host.browser_keys):
            for actor_key in [key for key in table if is_actor_erased(key, app_keys)]:
                del table[actor_key]


def erase_from_app_baseline(app: AppBaseline, period: Period, app_keys: Collection[str] | None) -> bool:
    """Update `app` in place. Return False if its whole history is erased, so that the caller must delete it."""
    app.findings = {
        finding_id: finding
        for finding_id, finding in app.findings.items()
        if not is_finding_erased(finding, period, app_keys)
    }
    app.following = {key: stats for key, stats in app.following.items() if not is_actor_erased(key[0], app_keys)}
    if app_keys is not None:
        app.leaders = {key: finding_id for key, finding_id in app.leaders.items() if not is_actor_erased(key, app_keys)}
    if not is_actor_erased(app.actor.key, app_keys):
        return True

    def is_within_period(first_seen: int, last_seen: int) -> bool:
        return period.since <= first_seen and last_seen < period.until

    app.destinations = {
        name: stats
        for name, stats in app.destinations.items()
        if not is_within_period(stats.first_seen, stats.last_seen)
    }
    app.series = {
        name: series for name, series in app.series.items() if not is_within_period(series.first_seen, series.last_seen)
    }
    for destination in app.destinations.values():
        if destination.series_name not in app.series:
            destination.series_name = ""
    app.absences = {name: absence for name, absence in app.absences.items() if name in app.destinations}
    app.uploads.finding_ids = {
        name: finding_id for name, finding_id in app.uploads.finding_ids.items() if name in app.destinations
    }
    app.finding_ids_by_cause = {
        cause: finding_id for cause, finding_id in app.finding_ids_by_cause.items() if finding_id in app.findings
    }
    app.named_networks = {}
    app.companies = {}
    app.uploads.volumes = {}
    app.hours.episode = None
    app.nxdomains = NxdomainStats(usual_max_count=app.nxdomains.usual_max_count)
    app.sweeps = SweepStats(max_counts=app.sweeps.max_counts)
    app.inbound = InboundStats(accepted_services=app.inbound.accepted_services)
    return not is_within_period(app.first_seen, app.activity.last_seen)
