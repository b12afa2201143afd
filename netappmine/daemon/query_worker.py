"""The process that runs one window's queries, with requests on standard input and responses on standard output.

Because it is a separate process, the window never blocks on a query, cancels one by terminating the process, and
frees the query caches the same way while it is minimized.
"""

import gc
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import attrgetter
from pathlib import Path

from msgspec import Raw, msgpack

from capture.framing import MessageDecoder, encode_message
from netappmine.daemon.ipc.monitor_client import apply_rules, notify_verdicts_changed
from netappmine.daemon.ipc.query_protocol import (
    RpcError,
    RpcProgress,
    RpcRequest,
    RpcResponse,
    RpcResult,
    decode_arguments,
    decode_source_paths,
)
from netappmine.daemon.memory import release_free_memory, set_mmap_threshold
from netappmine.engine.api import EngineApi
from netappmine.engine.callbacks import EngineCallbacks
from netappmine.engine.sources import open_source
from netappmine.model.errors import UserError
from netappmine.presentation.formatting import MIGRATION_LABEL
from netappmine.store.database import Database

PROGRESS_INTERVAL_SECONDS = 0.1
IDLE_DELAY_SECONDS = 0.15
"""How long the worker waits for a request before it runs an idle step."""
MEMORY_RELEASE_INTERVAL_SECONDS = 30
GC_THRESHOLDS = (200_000, 50)
"""Queries allocate many objects and few cycles, so collections are rare."""


class QueryWorker:
    """Opens `source_paths` at the first request, or an empty database if that is None.

    `on_progress` is called while a long request runs.
    """

    def __init__(self, source_paths: list[Path] | None, on_progress: Callable[[RpcProgress], object]) -> None:
        self._source_paths = source_paths
        self._on_progress = on_progress
        self._api: EngineApi | None = None
        self._progress_sent_at = time.monotonic()
        self._memory_released_at = time.monotonic()

    def handle_request(self, request: RpcRequest) -> RpcResult | RpcError:
        self._progress_sent_at = time.monotonic()
        try:
            self._api = self._api or self._open_api()
            method = attrgetter(request.method)(self._api)
            return RpcResult(Raw(msgpack.encode(method(*decode_arguments(request)))))
        except (UserError, OSError) as error:
            # A file name in the message may contain surrogates, which MessagePack cannot encode.
            return RpcError(str(error).encode(errors="backslashreplace").decode())

    def run_idle_step(self) -> bool:
        """Prefetch one profile, or else release memory. Return whether more idle work remains."""
        if self._api and self._api.database.holds_exclusive_lock:  # the monitor must be able to read its rules
            self.close()
        if self._api and self._api.queries.prefetch_next_profile():
            return True
        if time.monotonic() - self._memory_released_at > MEMORY_RELEASE_INTERVAL_SECONDS:
            self._memory_released_at = time.monotonic()
            release_free_memory()
        return False

    def close(self) -> None:
        """Close the database. The next request reopens it."""
        if self._api:
            self._api.database.close()
            self._api = None

    def _open_api(self) -> EngineApi:
        callbacks = EngineCallbacks(
            on_progress=self._report_progress, on_verdicts_changed=notify_verdicts_changed, apply_rules=apply_rules
        )
        if self._source_paths is None:
            return EngineApi(Database(None, create=True), callbacks=callbacks)
        return open_source(
            self._source_paths,
            on_progress=partial(self._report_progress, "Reading"),
            on_migration_progress=partial(self._report_progress, MIGRATION_LABEL),
            callbacks=callbacks,
        ).api

    def _report_progress(self, label: str, fraction: float) -> None:
        if time.monotonic() - self._progress_sent_at > PROGRESS_INTERVAL_SECONDS:
            self._progress_sent_at = time.monotonic()
            self._on_progress(RpcProgress(label, fraction))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # only the window ends this process
    set_mmap_threshold()
    gc.freeze()
    gc.set_threshold(*GC_THRESHOLDS)
    requests: queue.SimpleQueue[RpcRequest] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests,), daemon=True).start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a canceled action then deletes its temporary file
    with suppress(KeyboardInterrupt):
        _serve_requests(QueryWorker(decode_source_paths(sys.argv[1:]), _send_response), requests)
    os._exit(0)  # a normal exit would wait for the thread that reads standard input


def _serve_requests(worker: QueryWorker, requests: queue.SimpleQueue[RpcRequest]) -> None:
    has_idle_work = False
    while True:
        try:
            request = requests.get(timeout=IDLE_DELAY_SECONDS if has_idle_work else None)
        except queue.Empty:
            has_idle_work = worker.run_idle_step()
        else:
            _send_response(worker.handle_request(request))
            has_idle_work = True


def _read_requests(requests: queue.SimpleQueue[RpcRequest]) -> None:
    decoder = MessageDecoder[RpcRequest](RpcRequest)
    while request := decoder.read(sys.stdin.buffer):
        requests.put(request)
    os._exit(0)  # the window has exited; SQLite rolls back an unfinished transaction


def _send_response(response: RpcResponse) -> None:
    sys.stdout.buffer.write(encode_message(response))
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
