"""The steps that the helper performs while it is privileged, before it reads any packet."""

import importlib
import mmap
import sys

from capture.live.interfaces import NetworkInterfaces
from capture.live.messages import CaptureRequest
from capture.live.socket_owners.psutil_resolver import PsutilOwnerResolver
from capture.live.socket_owners.resolver import OwnerResolver
from capture.live.socket_owners.scanner_client import ScannerClient
from capture.live.sources.live_source import LiveSource
from capture.live.sources.ring_source import RingSource

if sys.platform == "linux":
    from capture.live import privileges
    from capture.live.bpf.libbpf import BpfError
    from capture.live.cgroups import validate_cgroup
    from capture.live.socket_owners.probe_resolver import ProbeOwnerResolver

PROBE_BLOCK_SIZE = 256 << 10
PROBE_BLOCK_TIMEOUT_MS = 150
# psutil can identify an owner only while its socket exists, so packets must then be delivered promptly.
PSUTIL_BLOCK_SIZE = 16 << 10
PSUTIL_BLOCK_TIMEOUT_MS = 2

PROBE_DISABLED_REASON = "it is turned off"


def open_owner_resolver(request: CaptureRequest) -> tuple[OwnerResolver, str]:
    """Return the best available resolver, and the reason why it is not the probe ("" if it is).

    The scanner process stays privileged only if this computer cannot load the probe. A client cannot cause that,
    so the probe is loaded even if `request` disables it.
    """
    if sys.platform != "linux":
        return PsutilOwnerResolver(None), "it needs Linux"
    cgroup = validate_cgroup(request.cgroup) if request.cgroup else None
    try:
        resolver = ProbeOwnerResolver()
    except BpfError as error:
        return PsutilOwnerResolver(cgroup), str(error) if request.use_probe else PROBE_DISABLED_REASON
    if not request.use_probe:
        resolver.close()
        return PsutilOwnerResolver(cgroup, privileges.get_client_uid()), PROBE_DISABLED_REASON
    try:
        resolver.attach_probe(cgroup)
    except BpfError as error:
        resolver.close()
        return PsutilOwnerResolver(cgroup, privileges.get_client_uid()), str(error)
    scanner = ScannerClient()
    resolver.add_existing_sockets(scanner.request_sockets(cgroup))
    scanner.close()
    return resolver, ""


def open_packet_source(
    request: CaptureRequest, interfaces: NetworkInterfaces, has_probe: bool, use_libpcap: bool
) -> LiveSource:
    if use_libpcap:
        # Only for macOS and Windows. On Linux, the helper avoids the memory of importing scapy.
        from capture.live.sources.libpcap_source import LibpcapSource

        return LibpcapSource(list(request.interfaces), interfaces.names)
    block_size = PROBE_BLOCK_SIZE if has_probe else PSUTIL_BLOCK_SIZE
    block_timeout_ms = PROBE_BLOCK_TIMEOUT_MS if has_probe else PSUTIL_BLOCK_TIMEOUT_MS
    # A block must consist of whole pages.
    return RingSource(list(request.interfaces), max(block_size, mmap.PAGESIZE), block_timeout_ms)


def drop_helper_privileges() -> None:
    if sys.platform == "linux":
        # This module is otherwise imported on first use, when `nobody` may be unable to read our files.
        importlib.import_module("capture.hostnames.quic")
        privileges.raise_priority()  # a script's arguments can be read only until it exits
        privileges.drop_privileges()
