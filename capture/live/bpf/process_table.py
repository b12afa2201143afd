"""The processes that a kernel program has described, by token."""

import os
from collections.abc import Container
from itertools import takewhile
from typing import NamedTuple

from capture.live import procfs
from capture.live.bpf import events
from capture.process import Ancestor, Process

INITIAL_CAPACITY = 1024
MIN_RETAINED_COUNT = 512
"""This many of the most recently used processes are never evicted."""
CAPACITY_HEADROOM = 512
"""After an eviction, this many entries can be added before the table is full again."""


class _ProcessEntry(NamedTuple):
    process: Process
    network_namespace: int


class ProcessTable:
    """The kernel describes each process only once, so a running process is never evicted and no size is fixed."""

    def __init__(self) -> None:
        self._entries: dict[int, _ProcessEntry] = {}
        """Ordered from the least to the most recently used."""
        self._ancestors: dict[int, Ancestor] = {}
        self._capacity = INITIAL_CAPACITY
        self._network_namespace = procfs.read_network_namespace()

    def handle_event(self, kind: int, token: int, event: bytes) -> None:
        """Store the description in a `PROCESS_EVENT` or an `ANCESTOR_EVENT`."""
        if kind == events.PROCESS_EVENT:
            process, network_namespace, ancestor_tokens = events.parse_process_event(event)
            # The chain ends before the first ancestor whose event was lost.
            known_tokens = takewhile(self._ancestors.__contains__, ancestor_tokens)
            ancestors = tuple(self._ancestors[ancestor_token] for ancestor_token in known_tokens)
            self._entries[token] = _ProcessEntry(process.replace_ancestors(ancestors), network_namespace)
        elif kind == events.ANCESTOR_EVENT:
            ancestor = events.parse_ancestor_event(event)
            self._ancestors[token] = ancestor._replace(args=procfs.read_arguments(ancestor.pid, ancestor.name))

    def get(self, token: int) -> Process | None:
        """Return the process, and mark it as the most recently used."""
        if (entry := self._entries.pop(token, None)) is None:
            return None
        self._entries[token] = entry
        return entry.process

    def is_in_other_namespace(self, token: int) -> bool:
        """Return whether the process is known to be in another network namespace than this one."""
        return token in self._entries and self._entries[token].network_namespace != self._network_namespace

    def is_full(self) -> bool:
        return len(self._entries) + len(self._ancestors) > self._capacity

    def evict_exited_processes(self, needed_tokens: Container[int]) -> None:
        """Evict exited ancestors, and exited processes that are neither recently used nor in `needed_tokens`."""
        for token in list(self._entries)[:-MIN_RETAINED_COUNT]:
            if token not in needed_tokens and not _is_running(self._entries[token].process.pid or 0):
                del self._entries[token]
        self._ancestors = {token: ancestor for token, ancestor in self._ancestors.items() if _is_running(ancestor.pid)}
        self._capacity = len(self._entries) + len(self._ancestors) + CAPACITY_HEADROOM


def _is_running(pid: int) -> bool:
    try:
        os.getpgid(pid)
    except ProcessLookupError:
        return False
    return True
