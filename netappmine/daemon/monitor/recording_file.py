"""The pcapng file into which the monitor writes the helper's live recording."""

import os
from contextlib import suppress
from typing import BinaryIO

from netappmine.model.errors import UserError


class RecordingFile:
    """When a recording is ended or redirected, its file stays open until the helper has sent the last chunk."""

    def __init__(self) -> None:
        self.path = ""
        self.problem = ""
        """Why the last recording could not start or was aborted."""
        self._file: BinaryIO | None = None
        self._is_draining = False
        """Whether the open file only waits for the helper's remaining chunks."""
        self._pending_path = ""

    @property
    def is_active(self) -> bool:
        """Whether the helper should be recording."""
        return self._file is not None and not self._is_draining

    def request_path(self, path: str) -> None:
        """Record to `path` once the current file is complete. An empty `path` only ends the current recording."""
        self._pending_path = path
        self.problem = ""
        if self._file:
            self._is_draining = True
        else:
            self._switch_to_pending_path()

    def write_chunk(self, chunk: bytes, is_helper_recording: bool) -> None:
        """Append `chunk`. `is_helper_recording` is False once the helper has no more to send."""
        if self._file and chunk:
            try:
                self._file.write(chunk)
                self._file.flush()
            except OSError as error:
                self.problem = f"the recording stopped: {error.strerror}"
                self.close()
        if self._is_draining and not is_helper_recording:
            self._switch_to_pending_path()

    def on_helper_exit(self) -> None:
        if self._is_draining:
            self._switch_to_pending_path()

    def open_file(self, path: str) -> None:
        """Start recording to `path`, with mode 0600. Raise `UserError` if it exists and is not empty."""
        self.close()
        try:
            file = open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
        except OSError as error:
            raise UserError(f"cannot record to {path}: {error.strerror}") from error
        if os.fstat(file.fileno()).st_size:
            file.close()
            raise UserError(f"cannot record to {path}: it already exists")
        self.path = path
        self.problem = ""
        self._file = file

    def close(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()
        self.path = ""
        self._file = None
        self._is_draining = False

    def _switch_to_pending_path(self) -> None:
        self.close()
        path = self._pending_path
        self._pending_path = ""
        if path:
            try:
                self.open_file(path)
            except UserError as error:
                self.problem = str(error)
