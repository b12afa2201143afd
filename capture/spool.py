"""Run a generator in a forked worker process, and buffer its items in a temporary file.

Where forking is unsafe or unavailable, the generator runs in this process as its items are requested.
"""

import os
import pickle
import signal
import sys
import tempfile
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import BinaryIO, NoReturn

WorkerMessage = int | Exception | None
"""The file offset at which the newest item ends, or the generator's exception, or None after the last item."""


class Spool[T]:
    """The items of a generator, which can be iterated repeatedly from the start. The caller must call `close`."""

    def __init__(self, items: Generator[T], should_fork: bool) -> None:
        """Pass `should_fork=False` if generating `items` costs less than a fork."""
        self._items = items
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._offsets = [0]
        """Item `i` occupies the file from `_offsets[i]` to `_offsets[i + 1]`."""
        self._is_complete = False
        self._worker_pid = 0
        self._worker_pipe: BinaryIO | None = None
        if should_fork and _can_fork():
            read_fd, write_fd = os.pipe()
            self._worker_pid = os.fork()
            if self._worker_pid == 0:
                os.close(read_fd)
                self._run_worker(write_fd)
            os.close(write_fd)
            self._worker_pipe = os.fdopen(read_fd, "rb")

    def __iter__(self) -> Iterator[T]:
        index = 0
        while index + 1 < len(self._offsets) or self._wait_for_item():
            yield pickle.loads(self._read_range(self._offsets[index], self._offsets[index + 1]))
            index += 1

    def close(self) -> None:
        """Terminate the worker and delete the temporary file."""
        if self._worker_pipe:
            os.kill(self._worker_pid, signal.SIGTERM)
            os.waitpid(self._worker_pid, 0)
            self._worker_pipe.close()
            self._worker_pipe = None
        self._items.close()
        with suppress(OSError):  # Closing flushes the buffer, which repeats a failed write.
            self._file.close()

    def _wait_for_item(self) -> bool:
        """Block until one more item is in the file. Return False if the generator is exhausted."""
        if not self._is_complete:
            end_offset = _receive_offset(self._worker_pipe) if self._worker_pipe else self._write_next_item()
            if end_offset is None:
                self._is_complete = True
            else:
                self._offsets.append(end_offset)
        return not self._is_complete

    def _write_next_item(self) -> int | None:
        """Append the generator's next item to the file. Return its end offset, or None if there is no item."""
        for item in self._items:
            try:
                self._file.seek(0, os.SEEK_END)
                pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
                self._file.flush()
            except OSError as error:
                raise OSError(f"cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}") from error
            return self._file.tell()
        return None

    def _read_range(self, start: int, end: int) -> bytes:
        if self._worker_pipe:  # The worker shares the file position, so seeking would disturb its writes.
            return os.pread(self._file.fileno(), end - start, start)
        self._file.seek(start)
        return self._file.read(end - start)

    def _run_worker(self, pipe_fd: int) -> NoReturn:
        """Write all items and exit. If the parent has died, the next write to `pipe_fd` fails and ends the worker."""
        try:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            message: WorkerMessage = 0
            while isinstance(message, int):
                try:
                    message = self._write_next_item()
                except Exception as error:
                    message = error
                os.write(pipe_fd, pickle.dumps(message))
        finally:
            os._exit(0)


def _can_fork() -> bool:
    """Require Linux and a single thread: a lock that another thread holds would never be released in the child."""
    return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1  # noqa: PTH208


def _receive_offset(worker_pipe: BinaryIO) -> int | None:
    """Return the worker's next end offset, or None after its last item. Re-raise the worker's exception."""
    try:
        message: WorkerMessage = pickle.load(worker_pipe)
    except EOFError:
        raise ChildProcessError("the process that read the captures was killed") from None
    if isinstance(message, Exception):
        raise message
    return message
