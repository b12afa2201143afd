"""Find socket owners by scanning with psutil, where the probe cannot run. A brief socket may close before the scan."""

import time

from capture.constants import TCP, UDP
from capture.live.flow_key import FlowKey
from capture.live.socket_owners.resolver import OwnerResolver
from capture.live.socket_owners.scanner_client import ScannerClient
from capture.process import Process

MAX_SCAN_DUTY_CYCLE = 0.25
"""The long-run fraction of time that may be spent on scans."""
MAX_SCAN_BURST_SECONDS = 0.3
"""The scan time that may be spent at once, beyond the duty cycle."""
MAX_BOUND_SOCKET_AGE_SECONDS = 1
"""An older scan does not identify an unconnected socket, because its port may have passed to another process."""

SOCKET_NOT_FOUND = Process(unknown_because="its socket was gone before it could be looked up, or is hidden from us")
UNSUPPORTED_PROTOCOL = Process(unknown_because="the system lists only TCP and UDP sockets")


class PsutilOwnerResolver(OwnerResolver):
    name = "psutil"

    def __init__(self, cgroup: str | None, uid: int | None = None) -> None:
        """The scanner process runs as `uid`. With None or 0, it keeps this process's current privileges."""
        super().__init__()
        self._scanner = ScannerClient(uid)
        self._initial_sockets = self._scanner.request_sockets(cgroup)
        self._latest_sockets = self._initial_sockets
        self._scanned_at = time.monotonic()
        self._budget_restored_at = self._scanned_at
        """When the time spent on scans so far will be within the duty cycle again."""

    def find_owner(self, flow_key: FlowKey, is_opener: bool, has_local_address: bool) -> Process:
        protocol = flow_key[0]
        if protocol not in (TCP, UDP):
            return UNSUPPORTED_PROTOCOL
        if owner := self._latest_sockets.get_owner(flow_key) or self._initial_sockets.get_owner(flow_key):
            return owner
        if not has_local_address:
            return SOCKET_NOT_FOUND
        now = time.monotonic()
        if now >= self._budget_restored_at - MAX_SCAN_BURST_SECONDS / MAX_SCAN_DUTY_CYCLE:
            self._latest_sockets = self._scanner.request_sockets(flow_key)
            self._scanned_at = time.monotonic()
            scan_seconds = self._scanned_at - now
            self._budget_restored_at = max(self._budget_restored_at, now) + scan_seconds / MAX_SCAN_DUTY_CYCLE
        owner = self._latest_sockets.get_owner(flow_key)
        can_be_unconnected = protocol == UDP or not is_opener  # a TCP listener opens no connections
        if not owner and can_be_unconnected and now - self._scanned_at < MAX_BOUND_SOCKET_AGE_SECONDS:
            owner = self._latest_sockets.find_bound_owner(flow_key)
        return owner or SOCKET_NOT_FOUND
