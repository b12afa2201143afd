"""The input of the detectors: traffic events, with the derived facts that several detectors need."""

import zlib
from sys import intern
from typing import NamedTuple

from netappmine.catalog.destinations import classify_destination
from netappmine.concepts.destinations import (
    get_network_group,
    get_network_prefix,
    get_remote_host_name,
    get_remote_zone,
)
from netappmine.concepts.dns import is_dns_connection
from netappmine.concepts.lock_entries import get_lock_entry
from netappmine.concepts.services import INFRASTRUCTURE_SERVICE_KINDS, MAX_REFUSAL_BYTES, identify_service
from netappmine.model.applications import Program
from netappmine.model.catalog import UNKNOWN_DESTINATION
from netappmine.model.findings import Endpoint
from netappmine.model.items import Contact
from netappmine.model.purposes import Purpose, get_group_purposes
from netappmine.model.rules import Rule

WEB_SERVICE = ("web", 0)
"""Stands for HTTP, HTTPS and QUIC on their standard ports, because programs switch between them freely."""
FIRST_REGISTERED_PORT = 1024
LOCAL_SERVICE_KINDS = ("directory", "printing", "media", "database")
"""Ordinary programs poll these services on the local network."""
_ABUSABLE_PURPOSES = get_group_purposes("abusable")


def is_abusable_host(host: str, purpose: Purpose | None) -> bool:
    """A dynamic DNS provider's own site only updates records. Its customers' names can lead anywhere."""
    is_provider_site = purpose == "dynamic-dns" and host.removeprefix("www.").count(".") == 1
    return purpose in _ABUSABLE_PURPOSES and not is_provider_site


class EventTarget:
    """The facts that all connections of one contact share. They are computed once for each contact.

    The strings that are keys in the baseline are interned, so that a lookup compares them by identity.
    """

    def __init__(self, contact: Contact, threat_list: str = "") -> None:
        """`threat_list` is the name of the threat list that matches the contact, if any."""
        self._contact = contact
        self.threat_list = threat_list
        self.actor = contact.actor
        self.actor_key = intern(contact.actor.key)
        self.ip = intern(contact.ip)
        self.proto = intern(contact.proto)
        self.port = contact.port
        self.is_inbound = contact.direction == "in"
        host = get_remote_host_name(contact)
        self.host = host and intern(host)
        self.name = self.host or self.ip
        self.zone = get_remote_zone(contact)
        self.is_public = self.zone == "internet"
        self.is_group_address = self.zone in ("multicast", "broadcast")
        self.network_group = intern(get_network_group(contact))
        service_kind = identify_service(self.proto, self.port).kind
        is_standard_web = service_kind == "web" and self.port < FIRST_REGISTERED_PORT
        self.service = WEB_SERVICE if is_standard_web else (self.proto, self.port)
        self.is_infrastructure_service = service_kind in INFRASTRUCTURE_SERVICE_KINDS
        self.is_dns = is_dns_connection(self.port)
        self.is_external = not self.is_dns and self.zone != "loopback"
        self.is_local_service = self.zone == "lan" and service_kind in LOCAL_SERVICE_KINDS
        self.is_generic_service = service_kind in ("web", "other")
        """The port says nothing about the kind of client, unlike that of SSH, mail or a database."""
        self.is_stun = service_kind == "calls"
        info = classify_destination(self.host) if self.host and self.is_public else UNKNOWN_DESTINATION
        self.company = info.company
        self.is_abusable_service = is_abusable_host(self.name, info.purpose)
        self.has_known_operator = bool(info.purpose or info.company) and not self.is_abusable_service
        self.named_network = intern(get_network_prefix(self.ip)) if self.host and self.is_public else ""
        self.burst_key = zlib.crc32(self.name.encode(errors="replace"), self.port)
        """Identifies the peer and port within its destination. It is stored, so it is a hash."""
        self.is_named_tcp_server = self.host is not None and self.is_public and self.proto == "tcp"
        self.latest_program: Program | None = None
        self.detector_mask = 0
        """The engine's cache: a bit for each detector that handles this target and `latest_program`."""

    def get_lock_entry(self, by_host: bool) -> str:
        return get_lock_entry(self._contact, by_host)

    def to_endpoint(self) -> Endpoint:
        return Endpoint(
            ip=self.ip, host=self.host, proto=self.proto, port=self.port, is_inbound=self.is_inbound, zone=self.zone
        )


class QueriedName(NamedTuple):
    """The name in a DNS query."""

    name: str
    domain: str
    threat_list: str
    """The name of the threat list that matches, or an empty string."""


class TrafficEvent:
    """One 5-second slot of a connection, or a socket that starts to listen."""

    def __init__(self, target: EventTarget, program: Program) -> None:
        self.target = target
        self.program = program
        self.time = 0
        self.is_opening = False
        """This is the connection's first slot."""
        self.connection_age = 0
        """The time since the connection's first slot."""
        self.bytes_sent = 0
        self.bytes_received = 0
        self.local_address_hash = 0
        self.is_listening = False
        self.is_blocked = False
        self.blocking_lock: Rule | None = None
        """The rule that blocked the connection, if it was a lock."""
        self.queried_name: QueriedName | None = None
        self.is_nxdomain = False

    def is_answered_by_named_server(self) -> bool:
        """Return whether this is outbound TCP to a named internet host that sent data, as most connections are."""
        return self.target.is_named_tcp_server and self.bytes_received > MAX_REFUSAL_BYTES

    @property
    def is_receive_only(self) -> bool:
        """Whether this is outbound UDP that only received, as when a device answers a discovery broadcast."""
        target = self.target
        return target.proto == "udp" and not target.is_inbound and not self.bytes_sent and self.bytes_received > 0
