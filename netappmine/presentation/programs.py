"""Format the identity and origin of programs, and the details of their connections and traffic."""

from collections.abc import Mapping, Sequence

from netappmine.attribution.locations import classify_program_location
from netappmine.catalog.destinations import classify_contact
from netappmine.concepts.time_units import SECOND
from netappmine.enrichment.owners import get_address_label
from netappmine.model.applications import Program
from netappmine.model.connections import StoredConnection
from netappmine.model.live import RunningProcess
from netappmine.model.traffic import AppProfile, HostTraffic, LastHourTraffic, ProgramVersion, TrafficStep
from netappmine.presentation.formatting import format_count, format_duration, format_list, format_size, format_timestamp
from netappmine.presentation.purposes import format_purpose

REACHABILITY_LABELS = {"internet": "the internet", "lan": "the local network", "loopback": "this computer only"}
"""From where a listening socket can be reached, by zone."""
MAX_LISTED_NAMES = 8
MAX_LISTED_QUERIES = 20
MAX_LISTED_VERSIONS = 5
SHORT_HASH_LENGTH = 12
_HOST_SOURCE_LABELS = {
    "tls": "named in its TLS handshake",
    "quic": "named in its QUIC handshake",
    "http": "named in its HTTP request",
    "proxy": "named in its request to the proxy",
    "dns": "inferred from an earlier lookup",
    "mdns": "inferred from multicast DNS",
    "file": "named by the capture file",
}
LOCATION_LABELS = {
    "temporary": "in a temporary directory",
    "hidden": "in a hidden directory",
    "downloads": "in the Downloads directory",
    "desktop": "on the desktop",
    "home": "directly in a home or documents directory",
    "data": "in a directory that is meant for data",
    "share": "on a network share",
}


def format_actor(app: str, on_behalf_of: str | None) -> str:
    return f"{app} (run by {on_behalf_of})" if on_behalf_of else app


def format_process_chain(names: Sequence[str]) -> str:
    """Join process names with arrows. Each process in `names` is followed by its parent."""
    return " \N{LEFTWARDS ARROW} ".join(names)


def format_origin(path: str | None, origin: str | None, package: str | None) -> str:
    """Return where a program's file came from, or an empty string if nothing is known."""
    location = classify_program_location(path)
    if origin == "memory" or location == "memory":
        return "only in memory"
    manager, _, package_name = (package or "").partition(" ")
    labels_by_origin = {
        "packaged": f"from the {manager} package {package_name}",
        "modified": f"changed since the {manager} package {package_name} installed it",
        "unpackaged": "not from any package",
        "deleted": "deleted from the disk",
    }
    location_label = None if package else LOCATION_LABELS.get(location)
    return ", ".join(filter(None, [labels_by_origin.get(origin or ""), location_label]))


def format_labeled_address(ip: str, label: str | None) -> str:
    """Return the address after its label, if it has one, as in `Google, 8.8.8.8`."""
    return f"{label}, {ip}" if label else ip


def format_owner(owner: str | None, country: str | None) -> str:
    return f"{owner} ({country})" if owner and country else owner or country or ""


def format_first_seen(destination: HostTraffic) -> str:
    return format_timestamp(destination.first_seen, with_seconds=False) if destination.first_seen else ""


def format_novelty(destination: HostTraffic, hosts: Sequence[HostTraffic] = ()) -> str:
    """Return `new`, or for a known domain the number of its `hosts` that are new, or an empty string."""
    if destination.new:
        return "new"
    new_count = sum(host.new for host in hosts)
    return f"{new_count:,} new" if new_count else ""


def format_list_membership(host: HostTraffic) -> str:
    """Return the threat or tracker lists that `host` is on, or an empty string."""
    if not host.lists:
        return "some hosts are listed threats" if host.is_threat else ""
    return f"{'threat' if host.is_threat else 'tracker'}: {', '.join(host.lists)}"


def format_profile_fields(profile: AppProfile) -> dict[str, str]:
    """Return the known facts about an application's program, by their label."""
    program = profile.program or Program()
    earlier_versions = profile.versions[1 : 1 + MAX_LISTED_VERSIONS]
    fields = {
        "Description": profile.description,
        "Program": program.path,
        "Executable": program.executable if program.executable != program.path else None,
        "Origin": format_origin(program.path, program.origin, program.package),
        "Started by": format_process_chain(program.ancestor_names) or program.parent,
        "Unit": program.unit,
        "Container": program.container,
        "Run by": format_list(profile.acts_for, MAX_LISTED_NAMES),
        "Runs": format_list(profile.tools, MAX_LISTED_NAMES),
        "SHA-256": program.sha256,
        "Earlier versions": "; ".join(map(_format_version, earlier_versions)),
    }
    return _drop_empty_fields(fields)


def format_connection_fields(connection: StoredConnection) -> dict[str, str]:
    """Return the known facts about `connection`, by their label."""
    actor = format_actor(connection.app, connection.on_behalf_of)
    user = f", of user {connection.uid}" if connection.uid is not None else ""
    host_source = _HOST_SOURCE_LABELS.get(connection.host_source or "")
    remote_label, local_label = ("Called", "From") if connection.direction == "out" else ("Called by", "At")
    byte_counts = _format_byte_counts(connection.bytes_out, connection.bytes_in)
    service_port = connection.remote_port if connection.direction == "out" else connection.local_port
    destination_info = classify_contact(connection.host, connection.proto, service_port, connection.direction)
    fields = {
        "Application": f"{actor}, inferred from its traffic" if connection.inferred else actor,
        "Unknown because": connection.unknown_reason,
        "Program": connection.path,
        "Origin": format_origin(connection.path, connection.origin, connection.package),
        "Started by": format_process_chain(connection.chain) or connection.parent,
        "Unit": connection.unit,
        "Container": connection.container,
        "Process": f"{connection.pid}{user}" if connection.pid else None,
        "Host": f"{connection.host} ({host_source})" if connection.host else None,
        "Purpose": ": ".join(filter(None, [format_purpose(connection.purpose), destination_info.description])),
        "Company": connection.company,
        "Asked for": format_list(_format_queried_names(connection), MAX_LISTED_QUERIES),
        "Owner": format_owner(connection.owner, connection.country),
        "Listed on": format_list(connection.lists, MAX_LISTED_NAMES),
        remote_label: f"{connection.remote_ip} port {connection.remote_port}",
        local_label: f"{connection.local_ip} port {connection.local_port}",
        "Service": f"{connection.service} ({connection.kind})",
        "Began": f"{format_timestamp(connection.start)}; {_format_connection_state(connection)}",
        "Data": f"{byte_counts}, in {format_count(connection.packets, 'packet')}",
    }
    return _drop_empty_fields(fields)


def format_connection_subject(connection: StoredConnection) -> str:
    """Return the queried names, or else the host or the address's owner, followed by any lists and `blocked`."""
    if connection.queried_names:
        subject = f"asks for {format_list(_format_queried_names(connection))}"
    else:
        subject = connection.host or get_address_label(connection.remote_ip, connection.zone)
    tags = [*connection.lists, "blocked"] if connection.blocked else connection.lists
    return f"{subject} [{', '.join(tags)}]" if tags else subject


def format_last_hour(traffic: LastHourTraffic) -> str:
    has_traffic = traffic.bytes_out or traffic.bytes_in
    text = _format_byte_counts(traffic.bytes_out, traffic.bytes_in) if has_traffic else "no traffic"
    if traffic.hourly_medians:
        return f"{text}; in a usual hour of use, {_format_byte_counts(*traffic.hourly_medians)}"
    return f"{text}; there is nothing earlier in the week to compare with"


def format_busiest_app(step: TrafficStep) -> str:
    """Return the actor with the most bytes in `step` and its share, or an empty string if there was no traffic."""
    if not step.app:
        return ""
    share = step.app_bytes / (step.bytes_out + step.bytes_in)
    share_text = "All" if share == 1 else f"{min(share, 0.99):.0%}"
    return f"{share_text} of it by {format_actor(step.app, step.on_behalf_of)}"


def format_process(process: RunningProcess) -> str:
    return f"Process {process.pid}: {process.command}"


def _drop_empty_fields(fields: Mapping[str, str | None]) -> dict[str, str]:
    return {label: text for label, text in fields.items() if text}


def _format_version(version: ProgramVersion) -> str:
    first_seen = format_timestamp(version.first_seen, with_seconds=False)
    last_seen = format_timestamp(version.last_seen, with_seconds=False)
    return f"{version.sha256[:SHORT_HASH_LENGTH]}, {first_seen} to {last_seen}"


def _format_connection_state(connection: StoredConnection) -> str:
    if connection.blocked:
        return "stopped by a rule"
    if connection.open:
        return "still open"
    duration = connection.end - connection.start
    return f"lasted {format_duration(duration)}" if duration >= SECOND else "lasted under a second"


def _format_byte_counts(bytes_out: int, bytes_in: int) -> str:
    return f"{format_size(bytes_out)} sent, {format_size(bytes_in)} received"


def _format_queried_names(connection: StoredConnection) -> list[str]:
    return [
        f"{name} (no such name)" if name in connection.nonexistent_names else name for name in connection.queried_names
    ]
