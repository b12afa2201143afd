"""The window's RPC client for its query worker, which runs as a child process."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import Context, copy_context
from pathlib import Path
from typing import Any, Concatenate, NamedTuple

from PySide6.QtCore import QObject, QProcess, Qt, QTimer, Signal

from capture.framing import MessageDecoder, encode_message
from netappmine.daemon.ipc import query_protocol as protocol
from netappmine.daemon.ipc.query_protocol import RpcError, RpcProgress, RpcRequest, RpcResponse, RpcResult

ACTION_TIMEOUT_MS = 10_000
"""How long `stop` waits for each response while an action is pending."""
ABORT_TIMEOUT_MS = 300
"""How long `abort` lets the worker delete its temporary files."""
BUSY_DELAY_MS = 80
"""A foreground request that takes longer than this shows a progress bar."""

type ResultCallback = Callable[[Any], object]
type FailureCallback = Callable[[str], object]


class PendingRequest(NamedTuple):
    request: RpcRequest
    on_result: ResultCallback
    on_failure: FailureCallback
    is_action: bool
    is_background: bool
    """True for a periodic refresh, which the user is not waiting for."""
    context: Context
    """The sender's context variables, which its callbacks inherit."""


class QueryClient(QObject):
    """Sends one request at a time and queues the others. The first request starts the worker.

    Each `method` parameter is a method of an interface in `netappmine.engine.interface`.
    """

    progressed = Signal(str, float)
    """Carries the label of the worker's current step, and the completed fraction."""
    failed = Signal(str)
    """A query failed or the worker exited, so the data cannot be displayed."""
    action_failed = Signal(str)
    """An action failed. Other requests still work."""
    busy_changed = Signal(bool)
    """True once foreground requests have been pending for `BUSY_DELAY_MS`, and False when none is pending."""
    drained = Signal()
    """The last pending request has been answered."""

    def __init__(self, paths: Sequence[Path] | None, parent: QObject | None = None) -> None:
        """With `paths` None, the worker opens an empty database."""
        super().__init__(parent)
        self._paths = paths
        self._process: QProcess | None = None
        self._decoder = MessageDecoder[RpcResponse](RpcResponse)
        self._queued_requests: dict[object, PendingRequest] = {}
        """In order of arrival. The key of a query is its `on_result`, and that of an action is unique."""
        self._active_request: PendingRequest | None = None
        self._is_background = False
        self._is_busy = False
        self._busy_timer = QTimer(self, singleShot=True, interval=BUSY_DELAY_MS)
        self._busy_timer.timeout.connect(lambda: self.busy_changed.emit(True))

    @property
    def is_idle(self) -> bool:
        return self._active_request is None and not self._queued_requests

    @property
    def is_in_background_mode(self) -> bool:
        return self._is_background

    @property
    def opens_source(self) -> bool:
        return self._paths is not None

    def send_query[**P, R](
        self,
        on_result: Callable[[R], object],
        method: Callable[Concatenate[Any, P], R],
        *arguments: P.args,
        **_: P.kwargs,
    ) -> None:
        """Pass the result of `method` to `on_result`. A newer query with the same `on_result` replaces this one."""
        self._enqueue_request(
            protocol.build_rpc_request(method, arguments), on_result, self.failed.emit, is_action=False
        )

    def try_query[**P, R](
        self,
        on_result: Callable[[R], object],
        on_failure: FailureCallback,
        method: Callable[Concatenate[Any, P], R],
        *arguments: P.args,
        **_: P.kwargs,
    ) -> None:
        """Like `send_query`, but pass an error message to `on_failure` instead of emitting `failed`."""
        self._enqueue_request(protocol.build_rpc_request(method, arguments), on_result, on_failure, is_action=False)

    def run_action[**P, R](
        self,
        on_result: Callable[[R], object],
        method: Callable[Concatenate[Any, P], R],
        *arguments: P.args,
        **_: P.kwargs,
    ) -> None:
        """Call a `method` that has side effects. It is never replaced, and completes even if the window closes."""
        self._enqueue_request(
            protocol.build_rpc_request(method, arguments), on_result, self.action_failed.emit, is_action=True
        )

    def cancel_query(self, on_result: ResultCallback) -> None:
        """Drop the queued query for `on_result`, and discard the response of the active one."""
        self._queued_requests.pop(on_result, None)
        if self._active_request and self._active_request.on_result == on_result:
            self._active_request = self._active_request._replace(on_result=lambda _: None, on_failure=lambda _: None)

    @contextmanager
    def use_background_mode(self, is_background: bool = True) -> Iterator[None]:
        """Show no progress for the requests sent in this context, or for those that their callbacks send."""
        was_background = self._is_background
        self._is_background = is_background
        try:
            yield
        finally:
            self._is_background = was_background

    def stop(self) -> None:
        """Wait for pending actions, then cancel all queries and kill the worker."""
        while self._process and any(pending.is_action for pending in self._iter_pending_requests()):
            if not self._process.waitForReadyRead(ACTION_TIMEOUT_MS):
                break
        self._end_worker(timeout_ms=0)

    def abort(self) -> None:
        """Cancel all requests, including the actions, and end the worker."""
        self._end_worker(ABORT_TIMEOUT_MS)

    def _end_worker(self, timeout_ms: int) -> None:
        process = self._process
        self._process = None
        self._clear_requests()
        self._update_busy_state()
        if process:
            process.blockSignals(True)
            if timeout_ms:
                process.terminate()
                process.waitForFinished(timeout_ms)
            process.kill()
            process.waitForFinished()
            process.deleteLater()

    def _start_worker(self) -> QProcess:
        self._decoder = MessageDecoder[RpcResponse](RpcResponse)
        process = QProcess(self)
        process.setProcessChannelMode(QProcess.ProcessChannelMode.ForwardedErrorChannel)
        process.readyReadStandardOutput.connect(self._read_responses)
        process.finished.connect(self._handle_worker_exit)
        process.errorOccurred.connect(self._handle_process_error, Qt.ConnectionType.QueuedConnection)
        program, *arguments = protocol.build_worker_command(self._paths)
        process.start(program, arguments)
        return process

    def _enqueue_request(
        self, request: RpcRequest, on_result: ResultCallback, on_failure: FailureCallback, *, is_action: bool
    ) -> None:
        key = object() if is_action else on_result
        replaced = self._queued_requests.get(key)
        self._queued_requests[key] = PendingRequest(
            request=request,
            on_result=on_result,
            on_failure=on_failure,
            is_action=is_action,
            is_background=self._is_background and (replaced is None or replaced.is_background),
            context=copy_context(),
        )
        self._send_next_request()

    def _iter_pending_requests(self) -> Iterator[PendingRequest]:
        if self._active_request:
            yield self._active_request
        yield from self._queued_requests.values()

    def _clear_requests(self) -> None:
        self._active_request = None
        self._queued_requests.clear()

    def _update_busy_state(self) -> None:
        is_busy = any(not pending.is_background for pending in self._iter_pending_requests())
        if is_busy and not self._is_busy:
            self._busy_timer.start()
        elif self._is_busy and not is_busy:
            self._busy_timer.stop()
            self.busy_changed.emit(False)
        self._is_busy = is_busy

    def _send_next_request(self) -> None:
        if self._active_request is None and self._queued_requests:
            self._process = self._process or self._start_worker()
            self._active_request = self._queued_requests.pop(next(iter(self._queued_requests)))
            self._process.write(encode_message(self._active_request.request))
        self._update_busy_state()

    def _read_responses(self) -> None:
        assert self._process
        for response in self._decoder.feed(bytes(self._process.readAllStandardOutput().data())):
            if isinstance(response, RpcProgress):
                self.progressed.emit(response.label, response.fraction)
            elif pending := self._active_request:
                self._active_request = None
                pending.context.run(self._deliver_response, pending, response)
                self._send_next_request()
                if self.is_idle:
                    self.drained.emit()

    def _deliver_response(self, pending: PendingRequest, response: RpcResult | RpcError) -> None:
        """Run the callback of `pending`. The result of a query that has been replaced is discarded."""
        with self.use_background_mode(pending.is_background):
            if isinstance(response, RpcError):
                pending.on_failure(response.message)
            elif pending.is_action or pending.on_result not in self._queued_requests:
                pending.on_result(protocol.decode_result(pending.request, response))

    def _handle_process_error(self, error: QProcess.ProcessError) -> None:
        """Qt emits no `finished` signal for a process that fails to start, as can happen after an upgrade."""
        if error == QProcess.ProcessError.FailedToStart:
            self._handle_worker_exit()

    def _handle_worker_exit(self) -> None:
        self._clear_requests()
        self.stop()
        self.failed.emit("the process that reads the data ended unexpectedly")
