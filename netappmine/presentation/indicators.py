"""Format each indicator of a finding as two texts: what happened, and why that is unusual.

The first indicator's sentence names the actor. The others refer to it as "It", and omit what has been said.
"""

from typing import NamedTuple, assert_never

from netappmine.concepts.destinations import ZONE_DESTINATIONS
from netappmine.concepts.services import format_service
from netappmine.concepts.time_units import DAY, SECOND
from netappmine.detection.baseline import DESTINATION_RETENTION_DAYS
from netappmine.model.evidence import Evidence
from netappmine.model.findings import (
    MAX_DESTINATIONS,
    ConnectionBurst,
    DecodingFailure,
    DnsTunnel,
    Endpoint,
    Finding,
    Following,
    ImportedText,
    Impostor,
    Indicator,
    ListedThreat,
    LockViolation,
    NewApplication,
    NewDestination,
    NewInbound,
    NewListener,
    NewPeriodicity,
    NewService,
    NxdomainBurst,
    RemoteShell,
    ReplacedProgram,
    StoppedRoutine,
    SuspectProgram,
    Sweep,
    UnusualHours,
    UnusualUpload,
)
from netappmine.presentation.evidence import format_evidence_item
from netappmine.presentation.formatting import (
    format_duration,
    format_duration_range,
    format_frequency,
    format_list,
    format_size,
)
from netappmine.presentation.programs import format_actor

_PRONOUN = "It"
_MAX_LISTED_SERVICES = 4
_MAX_EXAMPLES = 3
_WILDCARD_ADDRESSES = ("0.0.0.0", "::")
_PHRASES_BY_ZONE = {"internet": "the internet", "lan": "the local network", "loopback": "this computer"}
_PHRASES_BY_DESTINATION = {
    ZONE_DESTINATIONS["lan"]: _PHRASES_BY_ZONE["lan"],
    ZONE_DESTINATIONS["multicast"]: "multicast addresses",
    ZONE_DESTINATIONS["broadcast"]: "broadcast addresses",
}
_REASONS_BY_CODE = {
    "memory": "Ordinary programs run from a file.",
    "modified": "Only the package manager should change it.",
    "deleted": "An update can do that, and so can a program that deletes itself to avoid detection.",
    "offline-utility": "Intruders run their own code inside such programs.",
    "script-host": "Intruders use such programs to fetch and run their own code.",
    "install-script": "Installing a package runs its author's code.",
    "unpackaged": "It uses a service that malware often abuses.",
    "interpreter": "Intruders use interpreters, which leave no program file to examine.",
    "remote-session": "Intruders use it to run code on other computers.",
    "admin-tool": "Intruders use such tools to reach other computers.",
    "admin-tool-online": "Intruders use such tools to download their code.",
}
"""Why each kind of evidence makes a program suspect, where the reason of its family does not fit."""
_REASONS_BY_FAMILY = {
    "program": "Installed applications seldom run from there.",
    "name": "Malware imitates familiar files to be overlooked.",
    "launch": "Intruders often start their code that way.",
}


class IndicatorText(NamedTuple):
    summary: str
    usual: str = ""


def format_indicators(finding: Finding) -> list[IndicatorText]:
    """Return a text for each indicator. Raise `ValueError` if the stored indicators could not be decoded."""
    actor = format_actor(finding.app, finding.on_behalf_of)
    return [
        _format_indicator(indicator, finding, _PRONOUN if index else actor)
        for index, indicator in enumerate(finding.indicators)
    ]


def _format_indicator(indicator: Indicator, finding: Finding, subject: str) -> IndicatorText:
    """`subject` is the grammatical subject of the summary: the actor's name, or `_PRONOUN`."""
    match indicator:
        case NewApplication():
            return _format_new_application(indicator, finding, subject)
        case Impostor():
            return _format_impostor(indicator, finding, subject)
        case SuspectProgram():
            return _format_suspect_program(indicator, subject)
        case ReplacedProgram():
            return _format_replaced_program(indicator, finding, subject)
        case RemoteShell():
            return IndicatorText(
                f"{subject} {_format_contact(indicator.endpoint)}, with a shell at this end of the connection.",
                "Whoever is at the other end may be able to run commands on this computer.",
            )
        case ListedThreat():
            verb = "looked up" if indicator.is_lookup else "was in contact with"
            return IndicatorText(
                f"{subject} {verb} {indicator.name}.", f"That is on your list of threats, {indicator.list_name}."
            )
        case DnsTunnel():
            return _format_dns_tunnel(indicator, subject)
        case NxdomainBurst():
            return _format_nxdomain_burst(indicator, finding, subject)
        case LockViolation():
            verb = "was contacted by" if indicator.endpoint.is_inbound else "tried to contact"
            return IndicatorText(
                f"{subject} {verb} {_format_endpoint(indicator.endpoint)}, and the connection was blocked.",
                f"The lock on {indicator.locked_app} does not allow {indicator.lock_entry}.",
            )
        case NewListener():
            return _format_new_listener(indicator, finding, subject)
        case NewDestination():
            return _format_new_destination(indicator, finding, subject)
        case NewService():
            return _format_new_service(indicator, subject)
        case NewPeriodicity():
            return _format_new_periodicity(indicator, subject)
        case ConnectionBurst():
            return _format_burst(indicator, subject)
        case UnusualUpload():
            return _format_upload(indicator, subject)
        case Sweep():
            return _format_sweep(indicator, subject)
        case NewInbound():
            return _format_new_inbound(indicator, subject)
        case UnusualHours():
            idle_start, idle_end = indicator.idle_hours
            return IndicatorText(
                f"{subject} was active after {indicator.hour:02}:00, contacting {_format_destinations(finding)}.",
                f"Its usual hours do not include {idle_start:02}:00 to {idle_end:02}:00.",
            )
        case StoppedRoutine():
            return _format_stopped_routine(indicator, finding, subject)
        case Following():
            return _format_following(indicator, subject)
        case ImportedText():
            return IndicatorText(indicator.summary, indicator.usual)
        case DecodingFailure():
            raise ValueError(indicator.error)
        case _:
            assert_never(indicator)


def _format_new_application(indicator: NewApplication, finding: Finding, subject: str) -> IndicatorText:
    contact = _format_contact(indicator.endpoint)
    if finding.on_behalf_of:
        summary = f"{subject} {contact}."
        usual = f"{finding.app} had not used the network for {finding.on_behalf_of} before."
    else:
        summary = f"A new application, {subject}{_format_path_suffix(finding.path)}, {contact}."
        usual = "It had not used the network before."
    return IndicatorText("" if subject == _PRONOUN else summary, usual)


def _format_impostor(indicator: Impostor, finding: Finding, subject: str) -> IndicatorText:
    name = indicator.base_name
    summary = f"A different program named {name}, at {finding.path}, {_format_contact(indicator.endpoint)}."
    return IndicatorText("" if subject == _PRONOUN else summary, f"The {name} that was seen earlier is another file.")


def _format_suspect_program(indicator: SuspectProgram, subject: str) -> IndicatorText:
    evidence = indicator.evidence or Evidence(indicator.location_anomaly or "", indicator.path or "Its file")
    summary = format_evidence_item(evidence)
    if subject != _PRONOUN:
        summary = f"{subject} {_format_contact(indicator.endpoint)}. {summary}"
    return IndicatorText(summary, _REASONS_BY_CODE.get(evidence.code) or _REASONS_BY_FAMILY[evidence.type.family])


def _format_burst(indicator: ConnectionBurst, subject: str) -> IndicatorText:
    return IndicatorText(
        f"{subject} opened at least {indicator.connection_count:,} connections to "
        f"{_format_endpoint(indicator.endpoint)} in {_format_nonzero_duration(indicator.duration)}.",
        "Most programs reuse a connection instead.",
    )


def _format_replaced_program(indicator: ReplacedProgram, finding: Finding, subject: str) -> IndicatorText:
    if indicator.package:
        history = f"came from the {indicator.package.replace(' ', ' package ', 1)}"
    else:
        history = f"had run for {format_duration(indicator.known_duration)}"
    return IndicatorText(
        f"{subject} is now a different file ({finding.path}), which {_format_contact(indicator.endpoint)}.",
        f"The earlier file {history}, and no package or download of its own explains the change.",
    )


def _format_dns_tunnel(indicator: DnsTunnel, subject: str) -> IndicatorText:
    return IndicatorText(
        f"{subject} looked up {indicator.name_count:,} different long names under {indicator.domain} in "
        f"{_format_nonzero_duration(indicator.duration)}, such as {indicator.example_name}.",
        f"It did not go on to contact them, and the names carry {format_size(indicator.byte_count)} to that domain.",
    )


def _format_nxdomain_burst(indicator: NxdomainBurst, finding: Finding, subject: str) -> IndicatorText:
    examples = format_list(finding.destinations[:_MAX_EXAMPLES])
    summary = (
        f"{subject} looked up {indicator.domain_count:,} domains that do not exist in "
        f"{_format_nonzero_duration(indicator.duration)}, such as {examples}."
    )
    if not indicator.usual_max_count:
        return IndicatorText(summary, "No such lookups had been learned as normal.")
    return IndicatorText(summary, f"Its maximum on an ordinary day had been {indicator.usual_max_count:,}.")


def _format_new_listener(indicator: NewListener, finding: Finding, subject: str) -> IndicatorText:
    address = "every address" if indicator.endpoint.ip in _WILDCARD_ADDRESSES else indicator.endpoint.ip
    known_ports = [_format_port(proto, port) for proto, port in indicator.known_ports]
    return IndicatorText(
        f"{subject} now listens on {format_list(finding.destinations)}, at {address}.",
        f"It had listened only on {format_list(known_ports)}."
        if known_ports
        else "It had not been seen to listen for other computers.",
    )


def _format_new_destination(indicator: NewDestination, finding: Finding, subject: str) -> IndicatorText:
    if subject == _PRONOUN and finding.kind in ("rhythm", "sweep"):  # their own sentences imply it
        return IndicatorText("")
    is_single = len(finding.destinations) == 1
    destinations = _format_endpoint(indicator.endpoint) if is_single else _format_destinations(finding)
    has_full_history = indicator.known_duration <= DESTINATION_RETENTION_DAYS * DAY
    scope = "" if has_full_history else f" in at least {DESTINATION_RETENTION_DAYS} days"
    return IndicatorText(
        f"{subject} contacted {destinations} for the first time{scope}.",
        f"In {format_duration(indicator.known_duration)} it had seldom contacted a new destination.",
    )


def _format_new_service(indicator: NewService, subject: str) -> IndicatorText:
    known_services = [
        "the web" if proto == "web" else format_service(proto, port) for proto, port in indicator.known_services
    ]
    return IndicatorText(
        f"{subject} used a service that is new for it, contacting {_format_endpoint(indicator.endpoint)}.",
        f"It mostly uses {format_list(known_services, _MAX_LISTED_SERVICES)}." if known_services else "",
    )


def _format_new_periodicity(indicator: NewPeriodicity, subject: str) -> IndicatorText:
    destination = _format_destination(indicator.destination)
    frequency = f"about {format_frequency(indicator.period)}"
    if indicator.interval_range:
        frequency = f"mostly every {format_duration_range(*indicator.interval_range)}"
    if indicator.evidence and indicator.evidence.code == "periodic":  # the actor has no baseline to depart from
        return IndicatorText(f"{subject} contacts {destination} {frequency}.", "Malware polls its server in this way.")
    if indicator.usual_period:
        usual = f"It used to do so about {format_frequency(indicator.usual_period)}."
    elif indicator.known_duration is None or indicator.is_new_destination:
        usual = "No such routine had been learned."
    else:
        age = _format_nonzero_duration(indicator.known_duration)
        usual = f"No such routine had been learned. It had used that domain or network for {age} when this was found."
    return IndicatorText(f"{subject} now contacts {destination} {frequency}.", usual)


def _format_upload(indicator: UnusualUpload, subject: str) -> IndicatorText:
    size = format_size(indicator.bytes_sent)
    if indicator.is_spread:
        summary = f"{subject} sent {size} in a day, to {indicator.destination} and others."
    else:
        summary = f"{subject} sent {size} to {indicator.destination} within {format_duration(indicator.duration)}."
    if not indicator.usual_peaks:
        if not indicator.limits:
            return IndicatorText(summary)
        return IndicatorText(summary, f"It has no baseline yet, so its limits were {_format_rates(indicator.limits)}.")
    if not any(indicator.usual_peaks):
        return IndicatorText(summary, "On recent ordinary days it had sent at most a twentieth of what it received.")
    peaks = _format_rates(indicator.usual_peaks)
    return IndicatorText(summary, f"Apart from acknowledgements, its recent peaks on ordinary days were about {peaks}.")


def _format_rates(byte_counts: tuple[int, int]) -> str:
    hourly_bytes, daily_bytes = byte_counts
    return f"{format_size(hourly_bytes)} in an hour, and {format_size(daily_bytes)} in a day"


def _format_sweep(indicator: Sweep, subject: str) -> IndicatorText:
    endpoint = indicator.latest_endpoint
    service = _format_port(endpoint.proto, endpoint.port)
    count = f"{indicator.probe_count:,}"
    duration = _format_nonzero_duration(indicator.duration)
    if indicator.shape == "network":
        summary = f"{subject} tried {count} addresses of {indicator.subject} on {service} in {duration}."
    elif indicator.shape == "port":
        summary = f"{subject} tried {service} on {count} addresses in {duration}, with no answer."
    elif endpoint.is_inbound:
        summary = f"{indicator.subject} tried {count} ports of this computer in {duration}."
    else:
        summary = f"{subject} tried {count} ports of {endpoint.name} in {duration}."
    if not indicator.usual_max_count:
        return IndicatorText(summary, "Nothing like it had been learned as normal.")
    return IndicatorText(summary, f"The most that it had tried on an ordinary day was {indicator.usual_max_count:,}.")


def _format_new_inbound(indicator: NewInbound, subject: str) -> IndicatorText:
    endpoint = indicator.endpoint
    server = "it" if subject == _PRONOUN else subject
    service = _format_port(endpoint.proto, endpoint.port)
    summary = f"{endpoint.ip}, on {_format_zone(indicator.zone)}, connected to {server} on {service}."
    if not indicator.known_services:
        return IndicatorText(summary, "No connection from another computer had been learned as normal for it.")
    known_services = [
        f"{_format_port(proto, port)} from {_format_zone(zone)}" for zone, proto, port in indicator.known_services
    ]
    return IndicatorText(summary, f"It normally accepts {format_list(known_services)}.")


def _format_stopped_routine(indicator: StoppedRoutine, finding: Finding, subject: str) -> IndicatorText:
    destinations = format_list([_format_destination(name) for name in finding.destinations])
    if indicator.resumed_after:
        interruption = format_duration(indicator.resumed_after)
        summary = f"{subject} stopped contacting {destinations}, and resumed after {interruption}."
    else:
        summary = f"{subject} has stopped contacting {destinations}."
    frequency = format_frequency(indicator.period)
    longest_interval = format_duration(indicator.longest_interval)
    return IndicatorText(
        summary, f"It did so about {frequency}, and had never paused for over {longest_interval} of active time."
    )


def _format_following(indicator: Following, subject: str) -> IndicatorText:
    return IndicatorText(
        f"{subject} now contacts {_format_destination(indicator.destination)} just after {indicator.leader} contacts "
        f"{indicator.leader_destination} ({indicator.hit_count:,} of {indicator.trial_count:,} times).",
        f"Its usual traffic does not follow that of {indicator.leader}.",
    )


def _format_destinations(finding: Finding) -> str:
    if len(finding.destinations) < MAX_DESTINATIONS:
        return format_list(finding.destinations)
    return format_list([*finding.destinations[:_MAX_EXAMPLES], "many more"])


def _format_contact(endpoint: Endpoint) -> str:
    verb = "was contacted by" if endpoint.is_inbound else "contacted"
    return f"{verb} {_format_endpoint(endpoint)}"


def _format_endpoint(endpoint: Endpoint) -> str:
    return f"{endpoint.name} on {format_service(endpoint.proto, endpoint.port)}"


def _format_port(proto: str, port: int) -> str:
    """Format a service. TCP or UDP port 0 stands for dynamically assigned ports."""
    if not port and proto in ("tcp", "udp"):
        return f"changing {proto.upper()} ports"
    return format_service(proto, port)


def _format_destination(destination: str) -> str:
    return _PHRASES_BY_DESTINATION.get(destination, destination)


def _format_zone(zone: str) -> str:
    return _PHRASES_BY_ZONE.get(zone, "a group")


def _format_path_suffix(path: str | None) -> str:
    return f" ({path})" if path else ""


def _format_nonzero_duration(duration: int) -> str:
    return format_duration(max(SECOND, duration))
