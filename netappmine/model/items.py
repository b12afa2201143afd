"""Contacts, and the three items that each contact contributes to a record."""

from typing import NamedTuple

from capture.zones import Zone
from netappmine.concepts.destinations import get_network_prefix
from netappmine.concepts.services import format_service
from netappmine.model.applications import Actor

ITEM_KINDS = ("domain", "address", "service")
"""The kinds of item in a record, from the least to the most specific. The constants below are their indexes."""
DOMAIN_ITEM = 0
ADDRESS_ITEM = 1
SERVICE_ITEM = 2


class Contact(NamedTuple):
    """An actor with a remote address, service and host name. Many connections share one contact."""

    actor: Actor
    ip: str
    proto: str
    port: int
    """The server's port: the remote port of an outbound connection, and the local port of an inbound one."""
    direction: str
    host: str | None
    domain: str
    zone: Zone | None = None
    """The zone of `ip` on the network where it was contacted. If None, it is derived from `ip` alone."""


class Item(NamedTuple):
    """An element of a record: (app, domain), (app, ip) or (app, ip, proto, port, direction)."""

    app: str
    kind: str
    destination: str
    """A domain or an IP address, depending on `kind`."""
    proto: str = ""
    port: int = 0
    direction: str = ""

    def to_json_fields(self) -> dict[str, str | int]:
        """Return the item as `records --json` and `patterns --json` print it."""
        fields: dict[str, str | int] = {"kind": self.kind, "app": self.app}
        fields["domain" if self.kind == "domain" else "ip"] = self.destination
        if self.kind == "service":
            fields |= {"proto": self.proto, "port": self.port, "direction": self.direction}
        return fields

    def __str__(self) -> str:
        if self.kind == "service":
            return f"{self.destination} {format_service(self.proto, self.port)} {self.direction}"
        return self.destination


def build_contact_items(contact: Contact, classic: bool = False) -> tuple[Item, ...]:
    """Return the domain, address and service items of `contact`. With `classic`, its network replaces its domain."""
    app_name = contact.actor.app.name
    return (
        Item(app_name, "domain", get_network_prefix(contact.ip) if classic else contact.domain),
        Item(app_name, "address", contact.ip),
        Item(app_name, "service", contact.ip, contact.proto, contact.port, contact.direction),
    )
