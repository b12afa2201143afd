"""A profile's destinations: the top domains, each with its top hosts."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby, islice
from operator import attrgetter

from sqlalchemy import Connection

from netappmine.catalog.destinations import classify_contact
from netappmine.catalog.merging import merge_destination_infos
from netappmine.concepts.services import format_service
from netappmine.engine.queries.first_seen import FirstSeenTimes
from netappmine.engine.queries.totals import DomainTotals, EndpointTotals, PeriodTotals
from netappmine.enrichment.list_matcher import ListMatcher
from netappmine.enrichment.owners import get_address_country, get_address_owner
from netappmine.model.catalog import DestinationInfo
from netappmine.model.traffic import DomainTraffic, HostTraffic
from netappmine.store.cnames import CnamesByHost, read_cnames

MAX_ENDPOINTS_PER_DOMAIN = 400
MAX_HOSTS_PER_DOMAIN = 50
MAX_SERVICES = 20


def read_domains(
    db_connection: Connection, totals: PeriodTotals, actor_ids: Collection[int], lists: ListMatcher, limit: int
) -> list[DomainTraffic]:
    """Return at most `limit` domains, those with the most bytes first."""
    top_domains = totals.read_top_domains(db_connection, actor_ids, limit)
    cnames = read_cnames(db_connection, totals.read_hosts(db_connection, actor_ids)) if lists.infos else {}
    times = FirstSeenTimes(db_connection, actor_ids, top_domains, totals.period)
    endpoints = totals.iter_top_endpoints(db_connection, actor_ids, top_domains, MAX_ENDPOINTS_PER_DOMAIN)
    domains = {
        domain_id: _build_domain(top_domains[domain_id], list(members), lists, cnames, times)
        for domain_id, members in groupby(endpoints, attrgetter("domain_id"))
    }
    return [domains[domain_id] for domain_id in top_domains if domain_id in domains]


def _build_domain(
    totals: DomainTotals,
    endpoints: Sequence[EndpointTotals],
    lists: ListMatcher,
    cnames: CnamesByHost,
    times: FirstSeenTimes,
) -> DomainTraffic:
    """`endpoints` are ordered by rank."""
    endpoints_by_peer = defaultdict(list)
    for endpoint in endpoints:
        endpoints_by_peer[endpoint.host or endpoint.ip].append(endpoint)
    hosts = [
        _build_host(members, lists, cnames, times)
        for members in islice(endpoints_by_peer.values(), MAX_HOSTS_PER_DOMAIN)
    ]
    hosts.sort(key=lambda host: (-host.bytes_out - host.bytes_in, host.name))
    destination_info = _classify_endpoints(endpoints)
    first_seen = times.get_domain_time(endpoints[0].domain_id)
    total = HostTraffic(
        name=totals.name,
        kind="domain",
        services=_get_top_services(endpoints),
        connections=totals.counts.connection_count,
        bytes_out=totals.counts.bytes_out,
        bytes_in=totals.counts.bytes_in,
        owner=hosts[0].owner,
        country=hosts[0].country,
        lists=tuple(name for name in hosts[0].lists if all(name in host.lists for host in hosts)),
        is_threat=any(host.is_threat for host in hosts),
        purpose=destination_info.purpose,
        company=destination_info.company,
        description=destination_info.description,
        first_seen=first_seen,
        new=times.is_new(first_seen),
    )
    return DomainTraffic(total, tuple(hosts))


def _build_host(
    endpoints: Sequence[EndpointTotals], lists: ListMatcher, cnames: CnamesByHost, times: FirstSeenTimes
) -> HostTraffic:
    host = endpoints[0].host
    ip = endpoints[0].ip
    matching_lists = lists.get_matching_lists(host, ip, cnames.get(host or "", ()))
    destination_info = _classify_endpoints(endpoints)
    if host:
        first_seen = times.get_host_time(host)
    else:
        first_seen = times.get_address_time(endpoints[0].domain_id, min(endpoint.first_start for endpoint in endpoints))
    return HostTraffic(
        name=host or ip,
        kind="host" if host else "address",
        services=_get_top_services(endpoints),
        connections=sum(endpoint.connection_count for endpoint in endpoints),
        bytes_out=sum(endpoint.bytes_out for endpoint in endpoints),
        bytes_in=sum(endpoint.bytes_in for endpoint in endpoints),
        owner=get_address_owner(ip),
        country=get_address_country(ip),
        lists=tuple(info.name for info in matching_lists),
        is_threat=any(info.kind == "threat" for info in matching_lists),
        purpose=destination_info.purpose,
        company=destination_info.company,
        description=destination_info.description,
        first_seen=first_seen,
        new=times.is_new(first_seen),
    )


def _classify_endpoints(endpoints: Iterable[EndpointTotals]) -> DestinationInfo:
    return merge_destination_infos(
        classify_contact(endpoint.host, endpoint.proto, endpoint.port, endpoint.direction) for endpoint in endpoints
    )


def _get_top_services(endpoints: Iterable[EndpointTotals]) -> tuple[str, ...]:
    connection_counts = Counter[str]()
    for endpoint in endpoints:
        name = format_service(endpoint.proto, endpoint.port)
        connection_counts[f"{name} in" if endpoint.direction == "in" else name] += endpoint.connection_count
    return tuple(name for name, _ in connection_counts.most_common(MAX_SERVICES))
