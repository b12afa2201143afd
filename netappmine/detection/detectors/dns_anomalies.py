"""Detect lookups that are not made in order to connect: DNS tunnels, and bursts of nonexistent domains.

Content networks use long names too, but those are then contacted. A name counts for the actor that queried it
first, and so not for the resolver that forwards it. A retry with a search domain counts as a query for the search
domain alone, because the rest of its name has been counted with the original query.
"""

from typing import override

from netappmine.detection.baseline import AppBaseline, DnsTunnelStats, NxdomainStats
from netappmine.detection.counters import DestinationStats
from netappmine.detection.detectors.detector import CONNECTION_LEVEL, Detector
from netappmine.detection.events import EventTarget, QueriedName, TrafficEvent
from netappmine.detection.program_evidence import assess_program
from netappmine.detection.search_domains import CountedName, SearchDomainTracker
from netappmine.model.applications import Program
from netappmine.model.evidence import Evidence
from netappmine.model.findings import DnsTunnel, NxdomainBurst

MAX_SHORT_NAME_LENGTH = 12
"""A name with more characters than this before its domain can carry data."""
MIN_TUNNEL_NAMES = 40
MIN_TUNNEL_BYTES = 1500
MIN_NAMES_PER_CONTACTED_NAME = 10
MIN_NXDOMAIN_COUNT = 20
NXDOMAIN_FACTOR = 3
"""A filtering resolver denies many names, so the count must also be this multiple of the actor's usual maximum."""
MAX_TUNNEL_DOMAINS = 500
MAX_NAMES_PER_DOMAIN = 100
MAX_NXDOMAINS = 5000
LOCAL_SUFFIXES = (".arpa", ".local", ".lan", ".home", ".internal", ".localdomain", ".corp")


class DnsAnomalyDetector(Detector):
    min_level = CONNECTION_LEVEL

    @override
    def _create_caches(self) -> None:
        self._search_domains = SearchDomainTracker()

    @override
    def handles_target(self, target: EventTarget, program: Program) -> bool:
        return target.host is not None and len(target.host) - len(target.network_group) > MAX_SHORT_NAME_LENGTH

    @override
    def on_connection(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats, level: int) -> None:
        stats = self.host.dns_tunnels.get(destination.name)
        if stats is not None and event.target.host in stats.names:
            del stats.names[event.target.name]
            stats.contacted_count += 1

    @override
    def on_dns_query(self, event: TrafficEvent, app: AppBaseline, query: QueriedName) -> None:
        host = self.host
        day = event.time // self.day_duration
        if host.dns_day != day:
            host.dns_day = day
            host.dns_tunnels = {}
            host.nxdomains = {}
        if query.name.endswith(LOCAL_SUFFIXES):
            return
        for retry in self._search_domains.add_query(query.name):
            self._subtract_retry(event, app, retry, query.name)
        if "." not in query.name:
            return
        if len(query.name) - len(query.domain) > MAX_SHORT_NAME_LENGTH:
            self._handle_long_name(event, app, query)
        if event.is_nxdomain and query.domain not in host.nxdomains and len(host.nxdomains) < MAX_NXDOMAINS:
            host.nxdomains[query.domain] = None
            self._count_nxdomain(event, app, query.domain)

    @override
    def on_new_day(self, app: AppBaseline) -> None:
        stats = app.nxdomains
        normal_count = 0 if stats.finding_id else len(stats.domains)
        app.nxdomains = NxdomainStats(usual_max_count=max(stats.usual_max_count, normal_count))

    def _handle_long_name(self, event: TrafficEvent, app: AppBaseline, query: QueriedName) -> None:
        name, domain, _ = query
        original_name = self._search_domains.find_original(name)
        if "." in original_name:
            self._count_search_domain(event, app, name[len(original_name) + 1 :], domain)
            return
        size = len(name) - max(len(domain), self._search_domains.get_suffix_length(name))
        counted_name = CountedName(name, domain, size)
        if self._count_name(event, app, counted_name):
            self._search_domains.add_counted_name(counted_name)

    def _subtract_retry(self, event: TrafficEvent, app: AppBaseline, retry: CountedName, original_name: str) -> None:
        """Undo the count of `retry`. A single-label `original_name` is never counted, so its retry stays counted."""
        stats = self.host.dns_tunnels.get(retry.domain)
        if "." in original_name and stats and retry.name in stats.names:
            del stats.names[retry.name]
            stats.name_count -= 1
            stats.byte_count -= retry.size
            self._count_search_domain(event, app, retry.name[len(original_name) + 1 :], retry.domain)

    def _count_search_domain(self, event: TrafficEvent, app: AppBaseline, suffix: str, domain: str) -> None:
        """Count `suffix` as a name. A real search domain is constant and counts once; a varying one carries data."""
        self._count_name(event, app, CountedName(suffix, domain, len(suffix) - len(domain)))

    def _count_name(self, event: TrafficEvent, app: AppBaseline, counted_name: CountedName) -> bool:
        """Count a name if it is long and new for its domain, and return whether it was counted."""
        name, domain, size = counted_name
        if size <= MAX_SHORT_NAME_LENGTH:
            return False
        stats = self.host.dns_tunnels.get(domain) or self._add_tunnel_stats(domain, event.time)
        if name in stats.names:
            return False
        if len(stats.names) >= MAX_NAMES_PER_DOMAIN:
            del stats.names[next(iter(stats.names))]
        stats.names[name] = None
        stats.name_count += 1
        stats.byte_count += size
        min_name_count = max(MIN_TUNNEL_NAMES, MIN_NAMES_PER_CONTACTED_NAME * stats.contacted_count)
        if stats.name_count >= min_name_count and stats.byte_count >= MIN_TUNNEL_BYTES:
            self._report_tunnel(event, app, counted_name, stats)
        return True

    def _add_tunnel_stats(self, domain: str, now: int) -> DnsTunnelStats:
        host = self.host
        if len(host.dns_tunnels) >= MAX_TUNNEL_DOMAINS:
            ranked = sorted(host.dns_tunnels.items(), key=lambda item: item[1].name_count)
            host.dns_tunnels = dict(ranked[MAX_TUNNEL_DOMAINS // 2 :])
        host.dns_tunnels[domain] = DnsTunnelStats(first_seen=now)
        return host.dns_tunnels[domain]

    def _report_tunnel(
        self, event: TrafficEvent, app: AppBaseline, counted_name: CountedName, stats: DnsTunnelStats
    ) -> None:
        """Create or extend the finding for the domain. Its indicator describes the day with the most names."""
        domain = counted_name.domain
        indicator = DnsTunnel(
            domain=domain,
            name_count=stats.name_count,
            byte_count=stats.byte_count,
            duration=event.time - stats.first_seen,
            example_name=counted_name.name,
            evidence=Evidence("dns-tunnel"),
        )
        cause = f"tunnel {domain}"
        if finding := app.get_finding_by_cause(cause):
            self.aggregator.extend_finding(finding, event.time)
            previous = finding.get_indicator(DnsTunnel)
            if previous is None or indicator.name_count > previous.name_count:
                self.aggregator.add_indicator(finding, indicator)
        else:
            finding = self.aggregator.create_finding(app, indicator, event.time, stats.first_seen, stats.name_count)
            app.finding_ids_by_cause[cause] = finding.id
            self.aggregator.add_destinations(finding, domain, domain)

    def _count_nxdomain(self, event: TrafficEvent, app: AppBaseline, domain: str) -> None:
        stats = app.nxdomains
        stats.first_seen = stats.first_seen or event.time
        stats.domains[domain] = None
        domain_count = len(stats.domains)
        if domain_count < max(MIN_NXDOMAIN_COUNT, NXDOMAIN_FACTOR * stats.usual_max_count):
            return
        assessment = assess_program(app.actor, event.program)
        if self.host.is_learning and not assessment.is_suspect and (assessment.is_installed or app.is_browsing):
            return
        indicator = NxdomainBurst(
            domain_count=domain_count,
            duration=event.time - stats.first_seen,
            usual_max_count=stats.usual_max_count,
            evidence=Evidence("nxdomain-burst"),
        )
        if finding := app.get_finding_by_cause(indicator.kind):
            self.aggregator.extend_finding(finding, event.time)
            previous = finding.get_indicator(NxdomainBurst)
            if previous is None or domain_count > previous.domain_count:
                self.aggregator.add_indicator(finding, indicator)
        else:
            finding = self.aggregator.create_finding(app, indicator, event.time, stats.first_seen, domain_count)
            self.aggregator.add_destinations(finding, None, *stats.domains)
        app.finding_ids_by_cause[indicator.kind] = finding.id
        stats.finding_id = finding.id
