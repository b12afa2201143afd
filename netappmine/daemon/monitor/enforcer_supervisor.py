"""Keep an enforcer running while there are rules, and report whether the rules are in force."""

import math
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from capture.live.client import HelperClient, get_helper_target
from capture.live.enforcer.messages import (
    DnsAnswer,
    FlowQuery,
    FromEnforcer,
    InForce,
    Lease,
    LeaseExpired,
    LeaseRequest,
    ToEnforcer,
)
from capture.live.messages import EnforceRequest, HelperFailure
from netappmine.concepts import clock
from netappmine.daemon.log import log_exception, logger
from netappmine.daemon.restart_backoff import RestartBackoff

RESTART_DELAYS_SECONDS = (0.5, 5, 15, 60)
"""Indexed by the number of consecutive enforcers that exited without putting the rules in force."""

EnforcerRequest = FlowQuery | DnsAnswer | LeaseRequest


class EnforcerSupervisor:
    def __init__(self, handle_request: Callable[[EnforcerRequest], object], on_change: Callable[[], object]) -> None:
        """`handle_request` runs on the thread that reads from the enforcer. `on_change` runs on any thread."""
        self.problem = ""
        """Why the rules are not in force."""
        self.uid: int | None = None
        """The only user whose programs can be blocked. None means all users."""
        self.start_at = math.inf
        """When `start` should next be called, by `time.monotonic`."""
        self.in_force_since: float = math.inf
        """The timestamp from which the running enforcer has seen every lookup. Infinite while none is running."""
        self.lapse_count = 0
        """How often the lease has expired, which let all packets pass."""
        self._handle_request = handle_request
        self._on_change = on_change
        self._condition = threading.Condition()
        self._client: HelperClient | None = None
        self._requested_generation: int | None = None
        self._confirmed_generation = 0
        self._backoff = RestartBackoff(RESTART_DELAYS_SECONDS)
        self._has_been_in_force = False
        self._exit_cause = ""

    @property
    def is_in_force(self) -> bool:
        return bool(self._client and self._confirmed_generation)

    def request_generation(self, generation: int | None) -> None:
        """Put `generation` of the rules in force. None stops the enforcer."""
        with self._condition:
            self._requested_generation = generation
            self.problem = ""
            self.start_at = math.inf
            if generation is None:
                self._stop_enforcer()
            elif self._client:
                self._client.send(Lease(generation))
            else:
                self.start_at = 0
            self._condition.notify_all()
        self._on_change()

    def send_message(self, message: ToEnforcer) -> None:
        if client := self._client:
            client.send(message)

    def wait_until_in_force(self, timeout_seconds: float) -> str:
        """Return why the requested generation is not in force, or an empty string."""

        def is_confirmed_or_failed() -> bool:
            return bool(self.problem) or self._confirmed_generation >= (self._requested_generation or 0)

        with self._condition:
            if self._condition.wait_for(is_confirmed_or_failed, timeout_seconds):
                return self.problem
        return f"the enforcer did not start within {timeout_seconds} s"

    def start(self, route: str | Path | None, cgroup: str | None, no_probe_reason: str) -> None:
        """Start an enforcer if rules are requested. `no_probe_reason` is why the helper runs without the probe."""

        def handle_message(message: FromEnforcer | None) -> None:
            client_assigned.wait()
            if client is not self._client:
                return
            if isinstance(message, EnforcerRequest):
                self._dispatch_request(client, message)
            elif isinstance(message, LeaseExpired):
                logger.warning(
                    "rules were not in force for %.1f s, since the monitor stalled", message.duration_seconds
                )
                self.lapse_count += 1
                self._on_change()
            else:
                self._handle_state_message(client, message)

        client_assigned = threading.Event()
        with self._condition:
            self.start_at = math.inf
            self._exit_cause = "the enforcer exited or stopped responding"
            if self._requested_generation is None or self._client:
                return
            self._backoff.record_start()
            if sys.platform != "linux" or no_probe_reason or not route:
                self._has_been_in_force = False
                self._handle_failure(f"it takes the kernel probe ({no_probe_reason or 'there is no permission'})")
                return
            try:
                helper = route if isinstance(route, Path) else get_helper_target(route)
                client = HelperClient(EnforceRequest(cgroup), helper, handle_message, FromEnforcer)
                self._client = client
            except OSError as error:
                self._handle_failure(f"cannot reach the helper: {error.strerror}")
            client_assigned.set()

    def _dispatch_request(self, client: HelperClient, request: EnforcerRequest) -> None:
        try:
            self._handle_request(request)
        except Exception as error:  # disconnecting releases the packets that the enforcer holds
            log_exception("evaluating a connection", error)
            client.close_input()

    def _handle_state_message(self, client: HelperClient, message: InForce | HelperFailure | None) -> None:
        with self._condition:
            if client is not self._client:
                return
            match message:
                case InForce(generation, uid):
                    self._confirmed_generation = generation
                    self.in_force_since = min(self.in_force_since, clock.get_current_timestamp())
                    self._backoff.mark_stable()
                    self._has_been_in_force = True
                    self.uid = uid
                    self.problem = ""
                case HelperFailure(cause):
                    self._exit_cause = cause
                case None:
                    self._client = None
                    self._confirmed_generation = 0
                    self.in_force_since = math.inf
                    self._handle_failure(self._exit_cause)
            self._condition.notify_all()
        self._on_change()

    def _handle_failure(self, cause: str) -> None:
        """Schedule a restart. If the rules were never in force, the restart waits until they are applied again."""
        self.problem = f"rules are not in force: {cause}"
        logger.warning("%s", self.problem)
        self.start_at = time.monotonic() + self._backoff.record_failure() if self._has_been_in_force else math.inf
        self._condition.notify_all()
        self._on_change()

    def _stop_enforcer(self) -> None:
        if self._client:
            self._client.close_input()
        self._client = None
        self._confirmed_generation = 0
        self.in_force_since = math.inf
        self._has_been_in_force = False
