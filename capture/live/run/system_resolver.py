"""Resolve names with getaddrinfo(3) on background threads, for the lookups that a run makes without DNS packets."""

import os
import queue
import socket
import threading
from collections.abc import Iterable, Iterator

from capture.bounded_cache import BoundedCache

TIMEOUT_SECONDS = 2
"""How long a flow waits for a lookup."""
CACHE_SECONDS = 30
MAX_CACHED_NAMES = 16_384
MAX_THREADS = 16


class SystemResolver:
    def __init__(self) -> None:
        self._requests = queue.SimpleQueue[str]()
        self._results = queue.SimpleQueue[tuple[str, list[str]]]()
        self._request_times = BoundedCache[str, float](MAX_CACHED_NAMES)
        self._pending_deadlines: dict[str, float] = {}
        self._thread_count = 0
        self._wakeup_fd = os.eventfd(0, os.EFD_NONBLOCK)

    def fileno(self) -> int:
        """Return a descriptor that is readable when `pop_results` must be called."""
        return self._wakeup_fd

    def request_names(self, names: Iterable[str], now: float) -> float:
        """Start the lookups that are not cached. Return until when to wait for them: at most `now` if all are done."""
        deadline = now
        for name in names:
            is_cached = now < self._request_times.get(name, -CACHE_SECONDS) + CACHE_SECONDS
            if not (is_cached or name in self._pending_deadlines or len(self._pending_deadlines) >= MAX_CACHED_NAMES):
                self._request_times.put(name, now)
                self._pending_deadlines[name] = now + TIMEOUT_SECONDS
                self._requests.put(name)
            deadline = max(deadline, self._pending_deadlines.get(name, now))
        while self._thread_count < min(MAX_THREADS, len(self._pending_deadlines)):
            self._thread_count += 1
            threading.Thread(target=self._serve_requests, daemon=True).start()
        return deadline

    def pop_results(self) -> Iterator[tuple[str, list[str]]]:
        """Yield each name whose lookup has ended, with its addresses."""
        os.eventfd_read(self._wakeup_fd)
        while not self._results.empty():
            name, addresses = self._results.get()
            del self._pending_deadlines[name]
            yield name, addresses

    def _serve_requests(self) -> None:
        while True:
            name = self._requests.get()
            try:
                # Bytes need no IDNA codec, whose file `nobody` may be unable to read.
                entries = socket.getaddrinfo(name.encode(), None, type=socket.SOCK_STREAM)
            except OSError:
                entries = []
            self._results.put((name, [str(socket_address[0]) for *_, socket_address in entries]))
            os.eventfd_write(self._wakeup_fd, 1)
