"""Build the event rows of findings, blocked connections and new applications. This loads the catalog."""

from collections.abc import Mapping

from capture.connection import Connection
from netappmine.catalog.destinations import classify_contact
from netappmine.model.applications import Actor, Application
from netappmine.model.events import EventKind, EventRow
from netappmine.model.items import Contact
from netappmine.model.verdicts import ReviewedFinding
from netappmine.presentation.events import build_event_row
from netappmine.presentation.explanations import format_contact
from netappmine.presentation.export import build_finding_row
from netappmine.presentation.finding_text import format_finding
from netappmine.presentation.programs import format_actor


def build_finding_event(kind: EventKind, reviewed: ReviewedFinding) -> EventRow:
    """The fields are those of `findings --json`, except for `routines`, which would need mining."""
    finding = reviewed.finding
    fields = build_finding_row(reviewed, routines=())
    for name in ("time", "routines"):
        del fields[name]
    return build_event_row(kind, finding.alarm_time or finding.time, title=format_finding(finding).title, **fields)


def build_blocked_event(connection: Connection, actor: Actor, rule_id: int, app_names: Mapping[str, str]) -> EventRow:
    """`app_names` has the stored name of each application that the history has, by key."""
    app_name = app_names.get(actor.app.key, actor.app.name)
    behalf_name = app_names.get(actor.behalf.key, actor.behalf.name) if actor.behalf else None
    is_outbound = connection.direction == "out"
    contact = Contact(
        actor=actor,
        ip=connection.remote_ip,
        proto=connection.proto,
        port=connection.remote_port if is_outbound else connection.local_port,
        direction=connection.direction,
        host=connection.host,
        domain="",
    )
    info = classify_contact(contact.host, contact.proto, contact.port, contact.direction)
    peer_text = f"{'to' if is_outbound else 'called by'} {format_contact(contact)}"
    return build_event_row(
        "blocked",
        connection.start,
        app_name,
        f"{format_actor(app_name, behalf_name)} {peer_text}, by rule {rule_id}.",
        on_behalf_of=behalf_name,
        path=actor.app.path,
        pid=connection.process.pid if connection.process else None,
        proto=connection.proto,
        direction=connection.direction,
        local_ip=connection.local_ip,
        local_port=connection.local_port,
        remote_ip=connection.remote_ip,
        remote_port=connection.remote_port,
        host=connection.host,
        purpose=info.purpose,
        company=info.company,
        rule=rule_id,
    )


def build_new_application_event(app: Application, first_seen: int) -> EventRow:
    summary = f"{app.name} used the network for the first time{f': {app.path}' if app.path else '.'}"
    return build_event_row("new-application", first_seen, app.name, summary, path=app.path)
