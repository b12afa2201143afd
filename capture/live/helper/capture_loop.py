"""The helper's main loop: read packets, handle the client's requests, and send reports."""

import os
import queue
import signal
import threading
import time

from capture.constants import SECOND
from capture.flows.losses import count_losses
from capture.live.helper.live_tracker import LiveTracker
from capture.live.helper.privileged_setup import drop_helper_privileges, open_owner_resolver, open_packet_source
from capture.live.helper.recorder import LiveRecorder
from capture.live.helper.stdio import receive_message, send_message
from capture.live.interfaces import NetworkInterfaces
from capture.live.messages import CaptureReport, CaptureRequest, ConnectionUpdate, HelperReady, RemoveNamesRequest
from capture.live.socket_owners.bound_sockets import read_bound_sockets
from capture.live.socket_owners.listeners import Listener, find_answering_ports

UPDATE_INTERVAL_SECONDS = 0.5
"""The interval between reports while connections or listeners are changing."""
HEARTBEAT_INTERVAL_SECONDS = 8
"""The interval between reports while nothing changes."""
FOLLOW_UP_INTERVAL_SECONDS = 3
FOLLOW_UP_COUNT = 2
"""Reports sent at the follow-up interval after a change. The monitor evaluates a slot only after a later report."""
EARLY_REPORT_FLOW_COUNT = 200
"""This many changed flows are reported at once. Small reports limit the memory of the helper and the monitor."""

FLUSH_SECONDS = 0.3
"""Longer than a packet can wait in an unfinished block of the ring."""
MAX_PACKET_DELAY = 2 * SECOND
"""Flows expire this much later than their timeout, since packets from before that may still be unread."""
CLOSED_FLOW_LINGER = SECOND // 2
MAX_LATER_REQUEST_SIZE = 1 << 24
"""Limits every request after the first. These are decoded after privileges have been dropped."""


class CaptureLoop:
    def __init__(self, request: CaptureRequest, use_libpcap: bool) -> None:
        """Open the capture, drop privileges, and send `HelperReady` and the first report."""
        self._request = CaptureRequest()
        self._pending_requests: queue.SimpleQueue[CaptureRequest | RemoveNamesRequest | None] = queue.SimpleQueue()
        """None means that the helper must exit."""
        self._interfaces = NetworkInterfaces()
        self._resolver, no_probe_reason = open_owner_resolver(request)
        self._has_probe = self._resolver.name == "probe"
        self._source = open_packet_source(request, self._interfaces, self._has_probe, use_libpcap)
        drop_helper_privileges()
        self._live_tracker = LiveTracker(self._source, self._resolver, self._interfaces)
        self._reported_listeners: list[Listener] | None = None
        self._total_drop_count = 0
        self._remaining_follow_ups = 0
        self._read_until = _get_timestamp()
        """Every packet with an earlier timestamp has been read."""
        self._interface_names = self._interfaces.names
        self._reported_at = time.monotonic()
        self._apply_request(request)
        send_message(
            HelperReady(
                timestamp=_get_timestamp(),
                owner_source=self._resolver.name,
                no_probe_reason=no_probe_reason,
                pid=os.getpid(),
            )
        )
        self._send_report()

    def run(self) -> None:
        """Return after a final report, when the input is closed or SIGTERM arrives."""
        wakeup_read_fd, wakeup_write_fd = os.pipe()
        signal.signal(signal.SIGTERM, lambda *_: self._pending_requests.put(None))
        threading.Thread(target=self._read_requests, args=(wakeup_write_fd,), daemon=True).start()
        while True:
            is_drained = self._drain_source()
            changed_count = self._live_tracker.count_changed_flows()
            report_deadline = self._reported_at + self._get_report_interval(changed_count)
            if time.monotonic() >= report_deadline or (is_drained and changed_count >= EARLY_REPORT_FLOW_COUNT):
                self._send_report()
            elif not self._pending_requests.empty():
                request = self._pending_requests.get()
                if request is None:
                    self._flush_packets()
                    return
                os.read(wakeup_read_fd, 1)
                self._handle_request(request)
            elif is_drained:
                timeout = max(0, report_deadline - time.monotonic())
                self._source.wait_for_packets(timeout, [wakeup_read_fd, *self._resolver.get_event_fds()])

    def _get_report_interval(self, changed_count: int) -> float:
        if changed_count or (self._is_tracking_listeners() and self._resolver.listeners.has_pending_changes):
            return UPDATE_INTERVAL_SECONDS
        return FOLLOW_UP_INTERVAL_SECONDS if self._remaining_follow_ups else HEARTBEAT_INTERVAL_SECONDS

    def _read_requests(self, wakeup_fd: int) -> None:
        """Run on a background thread: queue each request, and wake the main loop with one byte on `wakeup_fd`."""
        while True:
            request = receive_message(CaptureRequest | RemoveNamesRequest, MAX_LATER_REQUEST_SIZE)
            self._pending_requests.put(request)
            os.write(wakeup_fd, b".")
            if request is None:
                return

    def _handle_request(self, request: CaptureRequest | RemoveNamesRequest) -> None:
        if isinstance(request, RemoveNamesRequest):
            self._live_tracker.tracker.hostname_extractor.remove_names(request.names)
        else:
            self._flush_packets()
            self._apply_request(request)
            self._send_report()

    def _apply_request(self, request: CaptureRequest) -> None:
        if request.is_paused != self._request.is_paused:
            self._source.set_paused(request.is_paused)
            self._live_tracker.tracker.end_all_flows(_get_timestamp())
        if request.is_recording != self._request.is_recording:
            self._live_tracker.recorder = LiveRecorder(_get_timestamp()) if request.is_recording else None
        self._request = request

    def _drain_source(self) -> bool:
        """Track one batch of packets. Return whether the source has no more packets for now."""
        started_at = _get_timestamp()
        is_drained = self._live_tracker.drain_source()
        self._read_until = started_at if is_drained else max(self._read_until, self._source.packet.timestamp)
        return is_drained

    def _flush_packets(self) -> None:
        """Wait for every packet that has been captured up to now, and report it."""
        deadline = time.monotonic() + FLUSH_SECONDS
        while (timeout := deadline - time.monotonic()) > 0:
            self._source.wait_for_packets(timeout, [])
            self._drain_source()
        self._send_report()

    def _send_report(self) -> None:
        tracker = self._live_tracker.tracker
        recorder = self._live_tracker.recorder
        self._reported_at = time.monotonic()
        captured_interfaces = self._refresh_interfaces()
        drop_count = self._source.read_drop_count()
        self._total_drop_count += drop_count
        losses = {
            "packets dropped": self._total_drop_count,
            "probe events dropped": self._resolver.lost_event_count,
            **count_losses(tracker),
        }
        tracker.expire_flows(self._read_until - MAX_PACKET_DELAY)
        tracker.evict_closed_flows(self._read_until - CLOSED_FLOW_LINGER)
        updates = self._live_tracker.pop_updates()
        report = CaptureReport(
            timestamp=self._read_until,
            is_paused=self._request.is_paused,
            interfaces=captured_interfaces,
            ended_serials=self._live_tracker.pop_ended_serials(),
            losses=losses,
            has_new_drops=drop_count > 0,
            is_recording=recorder is not None,
            recorded_data=recorder.pop_data() if recorder else b"",
            listeners=self._reconcile_listeners(updates),
        )
        if updates or report.listeners:
            self._remaining_follow_ups = FOLLOW_UP_COUNT
        elif self._remaining_follow_ups:
            self._remaining_follow_ups -= 1
        report.pack_updates(updates)
        send_message(report)

    def _refresh_interfaces(self) -> list[str]:
        """Tell the source about changed interfaces. Return the names of the captured ones that are up."""
        self._interfaces.refresh()
        if self._interfaces.names != self._interface_names:
            self._interface_names = self._interfaces.names
            self._source.on_interfaces_changed(self._interface_names)
        return [name for name in self._interface_names if self._source.is_interface_selected(name)]

    def _is_tracking_listeners(self) -> bool:
        return self._has_probe and not self._request.is_paused

    def _reconcile_listeners(self, updates: list[ConnectionUpdate]) -> list[Listener] | None:
        """Return all listeners, or None if they have not changed since the last report."""
        if not self._is_tracking_listeners():
            return None
        table = self._resolver.listeners
        table.add_answering_ports(find_answering_ports(connection for _, connection in updates))
        if not table.is_reconciliation_due(time.monotonic()):
            return None
        listeners = table.reconcile(read_bound_sockets(), time.monotonic())
        if listeners == self._reported_listeners:
            return None
        self._reported_listeners = listeners
        return listeners


def _get_timestamp() -> int:
    """Return the current time in microseconds since the epoch, the unit of packet timestamps."""
    return time.time_ns() // 1000
