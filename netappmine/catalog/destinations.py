"""Classify a destination by its host name and its protocol."""

from functools import cache, lru_cache

from msgspec.structs import replace

from netappmine.catalog.destination_files import DestinationDocument, validate_destinations
from netappmine.catalog.destination_index import DestinationIndex, HostMatch
from netappmine.catalog.loading import clear_on_reload, read_catalog_files
from netappmine.concepts.destinations import can_have_host_name
from netappmine.concepts.dns import is_dns_connection
from netappmine.concepts.services import identify_service
from netappmine.model.catalog import UNKNOWN_DESTINATION, DestinationInfo
from netappmine.model.purposes import Purpose

CACHE_SIZE = 1024
MAX_SUGGESTED_COMPANIES = 5

_PURPOSES_BY_SERVICE_NAME: dict[str, Purpose] = {
    "DNS": "dns",
    "mDNS": "dns",
    "LLMNR": "dns",
    "NTP": "time",
    "Kerberos": "sign-in",
    "Mail": "communication",
    "SIP": "communication",
    "XMPP": "communication",
    "Apple push": "push",
    "Google push": "push",
}
"""The protocols that have only one use. SSH, STUN and MQTT, for example, have many."""


@clear_on_reload
@lru_cache(maxsize=CACHE_SIZE)
def classify_destination(host: str | None, proto: str = "", port: int = 0) -> DestinationInfo:
    """Return what is known about an outbound connection to `host` on the server's `port`.

    A well-known protocol supplies the purpose if the host has none, or only the generic `content`. The `host` of a
    DNS connection is ignored, because a resolver may share its address with any site.
    """
    match = find_host_match(host) if host and not is_dns_connection(port) else None
    info = match.entry.info if match else UNKNOWN_DESTINATION
    protocol_purpose = _PURPOSES_BY_SERVICE_NAME.get(identify_service(proto, port).name)
    if protocol_purpose and info.purpose in (None, "content"):
        return replace(info, purpose=protocol_purpose, description=None, if_blocked=None)
    return info


def classify_contact(host: str | None, proto: str, port: int, direction: str) -> DestinationInfo:
    """Like `classify_destination`, for either `direction`. An inbound connection's `host` names this computer."""
    return classify_destination(host if can_have_host_name(port, direction) else None, proto, port)


def find_host_match(host: str) -> HostMatch | None:
    """Return the most specific entry for `host`, with the pattern that matched."""
    return load_destination_index().find_match(host.lower().removesuffix("."))


def parse_company(text: str) -> str:
    """Return the catalog's spelling of the company `text`, ignoring case. Raise `ValueError` if it has none."""
    companies = load_destination_index().get_companies()
    similar_companies = sorted(company for company in companies if text.casefold() in company.casefold())
    if matches := [company for company in similar_companies if company.casefold() == text.casefold()]:
        return text if text in matches else matches[0]
    hint = f"; there is {', '.join(similar_companies[:MAX_SUGGESTED_COMPANIES])}" if similar_companies else ""
    raise ValueError(f"the catalog has no company {text!r}{hint}")


@clear_on_reload
@cache
def load_destination_index() -> DestinationIndex:
    return DestinationIndex(read_catalog_files("destinations", DestinationDocument, validate_destinations))
