"""Evidence about the remote end of a connection: its purpose, its port, and whether the computer already uses it."""

from collections.abc import Iterator
from typing import NamedTuple

from capture.constants import FIRST_EPHEMERAL_PORT
from netappmine.attribution.identity import is_script
from netappmine.catalog.destinations import classify_destination
from netappmine.concepts.destinations import get_network_prefix
from netappmine.concepts.services import INFRASTRUCTURE_SERVICE_KINDS, format_service, identify_service
from netappmine.concepts.time_units import DAY, HOUR
from netappmine.detection.baseline import AppBaseline
from netappmine.detection.events import FIRST_REGISTERED_PORT, LOCAL_SERVICE_KINDS, is_abusable_host
from netappmine.detection.program_evidence import ProgramAssessment
from netappmine.enrichment.owners import get_address_owner
from netappmine.model.evidence import Evidence
from netappmine.model.findings import Endpoint
from netappmine.model.purposes import get_group_purposes

MAX_CALL_DURATION = 4 * HOUR
"""After a STUN request, UDP with unnamed addresses counts as a call for this long."""
MIN_VENDOR_LABEL_LENGTH = 4

_EXPECTED_PURPOSES = (*get_group_purposes("maintenance"), *get_group_purposes("tracking"), "sign-in", "push")
"""Other people cannot put content or commands on such a service."""
_UPLOAD_PURPOSES = ("sync", "packages")
_STANDARD_WEB_PORTS = (80, 443)
_ADMIN_PORTS = (22, 23, 135, 139, 445, 3389, 5900, 5985, 5986)
"""SSH, Telnet, Windows RPC, SMB, Remote Desktop, VNC and WinRM."""
_BUNDLE_SUFFIXES = (".appimage", ".app")


class DomainHistory(NamedTuple):
    """What the computer's other programs have done at an endpoint's domain."""

    is_familiar: bool
    """See `DetectionEngine.is_familiar`."""
    is_browsed: bool
    """A browser has visited it. Determined only for a suspect program."""


def assess_destination(
    endpoint: Endpoint,
    network_group: str,
    app: AppBaseline,
    program: ProgramAssessment,
    history: DomainHistory,
) -> list[Evidence]:
    """Return the evidence about `endpoint`. What excuses an ordinary program does not excuse a suspect one."""
    if endpoint.zone not in ("internet", "lan"):
        return []
    if not program.is_suspect and is_peer(endpoint, app, program):
        return [Evidence("peer", endpoint.name)]
    if endpoint.is_inbound:
        return [Evidence("unusual-port", format_service(endpoint.proto, endpoint.port))] if program.is_suspect else []
    service_kind = identify_service(endpoint.proto, endpoint.port).kind
    if service_kind in INFRASTRUCTURE_SERVICE_KINDS and not (program.is_suspect and endpoint.proto == "icmp"):
        return (
            [] if endpoint.host is None else list(_iter_host_evidence(endpoint, network_group, app, program, history))
        )
    if endpoint.zone == "lan":
        evidence = list(_iter_local_evidence(endpoint, service_kind, program))
        is_device_client = _is_installed_application(program) and program.program_class != "system-service"
        return [*evidence, Evidence("local-device", endpoint.name)] if is_device_client else evidence
    evidence = []
    if program.program_class == "admin-tool":
        evidence.append(Evidence("admin-tool-online"))
    if endpoint.host:
        evidence += _iter_host_evidence(endpoint, network_group, app, program, history)
    elif network_group != get_network_prefix(endpoint.ip):  # the address was seen earlier with a name in this domain
        evidence += _iter_host_evidence(endpoint._replace(host=network_group), network_group, app, program, history)
    else:
        evidence += _iter_address_evidence(endpoint, service_kind, app, program)
    if _is_installed_application(program) and _is_usual_storage(endpoint, network_group, app):
        evidence.append(Evidence("usual-storage", endpoint.name))
    if program.is_suspect and _is_unusual_port(endpoint, service_kind):
        evidence.append(Evidence("unusual-port", format_service(endpoint.proto, endpoint.port)))
    return evidence


def is_peer(endpoint: Endpoint, app: AppBaseline, program: ProgramAssessment) -> bool:
    """Return whether `endpoint` is the other party of a call, or a peer of a peer-to-peer program."""
    is_stun = identify_service(endpoint.proto, endpoint.port).kind == "calls"
    if (endpoint.host and not is_stun) or endpoint.port < FIRST_REGISTERED_PORT:
        return False
    if program.program_class == "peer-to-peer":
        return True
    is_in_call = is_stun or abs(app.activity.last_seen - app.last_stun_time) < MAX_CALL_DURATION
    return endpoint.proto == "udp" and (is_in_call or program.program_class in ("calls", "browser"))


def is_vendor_domain(app: AppBaseline, domain: str) -> bool:
    """Return whether the first label of `domain` occurs in the application's name."""
    label = domain.partition(".")[0]
    application = app.actor.app
    name = (application.base_name or application.name).lower()
    return len(label) >= MIN_VENDOR_LABEL_LENGTH and label in name and not is_script(application)


def _is_name_credible(app: AppBaseline, program: ProgramAssessment, history: DomainHistory) -> bool:
    """Return whether the program's name may excuse a destination. An intruder chooses the name of a dropped file.

    So a suspect program needs more: a browser has visited the domain, as before a download, or the program runs from
    inside an application bundle, which needs no installation.
    """
    path = app.program.path or ""
    is_bundle = path.lower().endswith(_BUNDLE_SUFFIXES) and app.program.executable != path
    return not program.is_suspect or history.is_browsed or is_bundle


def _iter_host_evidence(
    endpoint: Endpoint,
    domain: str,
    app: AppBaseline,
    program: ProgramAssessment,
    history: DomainHistory,
) -> Iterator[Evidence]:
    info = classify_destination(endpoint.host)
    if is_abusable_host(endpoint.name, info.purpose):
        is_own_service = program.program_class == "remote-control" and _is_name_credible(app, program, history)
        yield Evidence("ip-lookup" if info.purpose == "ip-lookup" else "abusable-service", endpoint.name)
        if is_own_service and info.purpose in ("tunnel", "remote-control"):
            yield Evidence("own-vendor", endpoint.name)
    elif info.purpose in _EXPECTED_PURPOSES:
        yield Evidence("known-purpose", endpoint.name)
    elif not (info.purpose or info.company):
        yield Evidence("unlisted-host", endpoint.name)
        if _is_unusual_port(endpoint, identify_service(endpoint.proto, endpoint.port).kind):
            return
        if is_vendor_domain(app, domain) and _is_name_credible(app, program, history):
            yield Evidence("own-vendor", endpoint.name)
        elif history.is_familiar:
            yield Evidence("familiar", domain)


def _iter_address_evidence(
    endpoint: Endpoint, service_kind: str, app: AppBaseline, program: ProgramAssessment
) -> Iterator[Evidence]:
    is_configured_client = service_kind not in ("web", "other") and not program.is_suspect
    if is_configured_client:  # a client of SSH, mail or a database is often given an address
        yield Evidence("unlisted-host", endpoint.ip)
        return
    yield Evidence("unnamed-address", endpoint.ip)
    if not program.is_suspect and _is_known_network(endpoint.ip, app):
        yield Evidence("known-network", endpoint.ip)


def _iter_local_evidence(endpoint: Endpoint, service_kind: str, program: ProgramAssessment) -> Iterator[Evidence]:
    service = format_service(endpoint.proto, endpoint.port)
    is_rpc_port = endpoint.port >= FIRST_EPHEMERAL_PORT and program.program_class in ("system-service", "admin-tool")
    if endpoint.port in _ADMIN_PORTS or is_rpc_port:
        if program.program_class != "system-service":  # the system is the usual client of these services
            yield Evidence("admin-port", service)
    elif service_kind in LOCAL_SERVICE_KINDS:
        yield Evidence("unlisted-host", endpoint.name)
    elif endpoint.host is None:
        yield Evidence("unnamed-address", endpoint.ip)
    elif program.is_suspect and _is_unusual_port(endpoint, service_kind):
        yield Evidence("unusual-port", service)
    else:
        yield Evidence("unlisted-host", endpoint.name)


def _is_installed_application(program: ProgramAssessment) -> bool:
    """Return whether the program is installed and chooses its own destinations, unlike a tool or a browser."""
    has_own_purpose = program.program_class in (None, "application", "system-service", "package-manager")
    return program.is_installed and has_own_purpose and not program.is_suspect


def _is_usual_storage(endpoint: Endpoint, network_group: str, app: AppBaseline) -> bool:
    """Return whether `endpoint` is a synchronization service or a registry that the actor has used for over a day."""
    destination = app.destinations.get(network_group)
    is_usual = destination is not None and app.activity.last_seen - destination.first_seen > DAY
    return is_usual and classify_destination(endpoint.host).purpose in _UPLOAD_PURPOSES


def _is_unusual_port(endpoint: Endpoint, service_kind: str) -> bool:
    return service_kind in ("web", "other") and endpoint.port not in _STANDARD_WEB_PORTS


def _is_known_network(ip: str, app: AppBaseline) -> bool:
    """Return whether the actor has reached a named host in the network of `ip`, or one of its owner's."""
    if get_network_prefix(ip) in app.named_networks:
        return True
    owner_words = (get_address_owner(ip) or "").replace(",", " ").replace(".", " ").lower().split()
    return any(company.lower() in owner_words[:1] for company in app.companies)
