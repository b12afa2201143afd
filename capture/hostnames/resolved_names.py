"""Map addresses to host names, separately for each program that looked them up.

A requester is any hashable key that identifies a program. One address may serve many sites, so one requester's
lookup is no evidence about another's connections.

The exception is the requester `None`: the system resolver, or a process that was not identified. Its answers are
shared by all programs. When a known program receives the same answer immediately afterwards, the resolver was
querying on behalf of that program, and the answer stops being shared.
"""

import re
from collections import OrderedDict
from collections.abc import Callable, Container, Hashable, Iterable
from functools import lru_cache, partial
from typing import NamedTuple

from capture.bounded_cache import BoundedCache
from capture.constants import SECOND
from capture.process import DELETED_SUFFIX, Process

MAX_NAMES = 32_768
MAX_REQUESTERS = 1024
MAX_PENDING_ANSWERS = 16
RELAY_TIMEOUT = 5 * SECOND
"""Maximum delay between a resolver's upstream answer and its reply to the requesting program."""
SINKHOLE_ADDRESSES = frozenset({"0.0.0.0", "127.0.0.1", "::", "::1"})
"""DNS filters answer with these for every blocked name."""
SYSTEM_RESOLVERS = frozenset(
    {"systemd-resolved", "systemd-resolve", "nscd", "unscd", "nsncd", "connmand", "avahi-daemon"}
    | {"dnsmasq", "unbound", "named", "kresd", "pdns_recursor", "pdnsd", "stubby", "dnscrypt-proxy"}
    | {"pihole-ftl", "mdnsresponder", "netd", "dnscache", "svchost"}
)
"""Lower-case executable names. Linux truncates process names to 15 bytes; svchost hosts Dnscache."""


class ResolvedName(NamedTuple):
    name: str
    source: str
    """`dns` or `mdns`."""
    cnames: tuple[str, ...] = ()
    """The CNAME targets that led from `name` to the address, in order."""


class AnswerNode:
    """A node in the list of one requester's answers for one address, newest first."""

    def __init__(self, resolved_name: ResolvedName, timestamp: int) -> None:
        self.resolved_name = resolved_name
        self.timestamp = timestamp
        self.previous: AnswerNode | None = None
        """Shared answers only: the answer that applies again if this one stops being shared."""


class ResolvedNameTable:
    """Holds at most `MAX_NAMES` (requester, address) pairs of `MAX_REQUESTERS` requesters. Not thread-safe."""

    def __init__(self) -> None:
        self.evicted_count = 0
        """Number of pairs dropped to stay within `MAX_NAMES`."""
        self.evicted_timestamp = 0
        """When the most recently evicted pair was added."""
        self._size = 0
        self._shared: OrderedDict[str, AnswerNode] = OrderedDict()
        self._by_requester: BoundedCache[Hashable, OrderedDict[str, AnswerNode]] = BoundedCache(MAX_REQUESTERS)
        """Least recently used requester first."""

    def add(self, requester: Hashable | None, address: str, resolved_name: ResolvedName, timestamp: int) -> None:
        """Record that `requester` received `address` for a name at `timestamp`, in microseconds."""
        if address in SINKHOLE_ADDRESSES:
            return
        answer = AnswerNode(resolved_name, timestamp)
        if requester is None:
            answers = self._shared
        else:
            if address in self._shared:
                self._remove_answers(self._shared, address, partial(_is_upstream_answer, answer))
            answers = self._get_or_create_answers(requester)
        previous = answers.pop(address, None)
        answers[address] = answer
        if previous is None:
            self._size += 1
            if self._size > MAX_NAMES:
                self._evict_answer(answers)
        elif requester is None:
            _link_pending_answers(answer, previous)

    def get(self, requesters: Iterable[Hashable], address: str) -> ResolvedName | None:
        """Return the name from the first of `requesters` that resolved `address`, or else the shared name."""
        answer = self.get_answer(requesters, address)
        return None if answer is None else answer.resolved_name

    def get_answer(self, requesters: Iterable[Hashable], address: str) -> AnswerNode | None:
        """Return the name that `get` returns, with its timestamp."""
        for requester in requesters:
            answers = dict.get(self._by_requester, requester)  # `dict.get` compiles to a direct call.
            if answers is not None and (answer := dict.get(answers, address)) is not None:
                self._by_requester.move_to_end(requester)
                return answer
        return dict.get(self._shared, address)

    def get_latest(self, address: str) -> ResolvedName | None:
        """Return the newest name of `address` from any requester, for a connection whose owner is unknown."""
        latest = dict.get(self._shared, address)
        if self._by_requester:
            for answers in dict.values(self._by_requester):
                answer = dict.get(answers, address)
                if answer is not None and (latest is None or answer.timestamp >= latest.timestamp):
                    latest = answer
        return None if latest is None else latest.resolved_name

    def remove_requesters(self, predicate: Callable[[Hashable], bool]) -> None:
        """Remove the answers of each requester that satisfies `predicate`. Shared answers remain."""
        for requester in list(filter(predicate, self._by_requester)):
            self._size -= len(self._by_requester.pop(requester))

    def remove_names(self, names: Container[str]) -> None:
        """Remove every answer for one of `names`, whether it is shared or not."""
        for answers in (self._shared, *self._by_requester.values()):
            for address in list(answers):
                self._remove_answers(answers, address, lambda answer: answer.resolved_name.name in names)
        self.remove_requesters(lambda requester: not self._by_requester[requester])

    def _get_or_create_answers(self, requester: Hashable) -> OrderedDict[str, AnswerNode]:
        answers = dict.get(self._by_requester, requester)
        if answers is not None:
            self._by_requester.move_to_end(requester)
            return answers
        answers = OrderedDict()
        if (evicted := self._by_requester.put(requester, answers)) is not None:
            self._size -= len(evicted[1])
        return answers

    def _remove_answers(
        self, answers: OrderedDict[str, AnswerNode], address: str, predicate: Callable[[AnswerNode], bool]
    ) -> None:
        """Unlink the answers for `address` that satisfy `predicate`."""
        newer = None
        answer = answers.get(address)
        while answer is not None:
            if not predicate(answer):
                newer = answer
            elif newer is not None:
                newer.previous = answer.previous
            elif answer.previous is not None:
                answers[address] = answer.previous
            else:
                del answers[address]
                self._size -= 1
            answer = answer.previous

    def _evict_answer(self, growing_answers: OrderedDict[str, AnswerNode]) -> None:
        """Evict one pair. If `growing_answers`, which was just added to, has over 25% of `MAX_NAMES`, evict from it."""
        if len(growing_answers) > MAX_NAMES // 4:
            answers = growing_answers
        elif len(self._shared) > MAX_NAMES // 4:
            answers = self._shared
        else:
            requester, answers = next(iter(self._by_requester.items()))
            if len(answers) == 1:
                del self._by_requester[requester]
        evicted = answers.popitem(False)[1]
        self._size -= 1
        self.evicted_count += 1
        self.evicted_timestamp = evicted.timestamp


def is_system_resolver(process: Process) -> bool:
    """Return whether `process` is a service that performs lookups for other programs."""
    return _is_resolver_executable(process.path or process.name)


@lru_cache(maxsize=256)
def _is_resolver_executable(path: str) -> bool:
    file_name = re.split(r"[/\\]", path.removesuffix(DELETED_SUFFIX))[-1]
    return file_name.lower().removesuffix(".exe") in SYSTEM_RESOLVERS


def _is_upstream_answer(relayed: AnswerNode, shared: AnswerNode) -> bool:
    """Return whether the resolver obtained `shared` in order to reply with `relayed`.

    A recursive resolver looks up each CNAME target separately, so those names match too.
    """
    name, source, _ = shared.resolved_name
    return (
        source == "dns"
        and abs(relayed.timestamp - shared.timestamp) <= RELAY_TIMEOUT
        and (name == relayed.resolved_name.name or name in relayed.resolved_name.cnames)
    )


def _link_pending_answers(newest: AnswerNode, previous: AnswerNode | None) -> None:
    """Link to `newest` the older answers that may still stop being shared, and the first one that is too old to."""
    tail = newest
    pending_count = 1
    while previous is not None:
        is_pending = abs(newest.timestamp - previous.timestamp) <= RELAY_TIMEOUT
        if not is_pending or pending_count < MAX_PENDING_ANSWERS:
            tail.previous = previous
            tail = previous
            pending_count += 1
        previous = previous.previous if is_pending else None
    tail.previous = None
