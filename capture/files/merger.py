"""Feed the packets of any number of capture files to one tracker, in timestamp order."""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from capture.constants import FILE_SHIFT
from capture.errors import CaptureError, NotACaptureError
from capture.files.format_detection import STANDARD_INPUT, open_capture
from capture.files.reader import CaptureReader
from capture.flows.tracker import FlowTracker
from capture.zones import PrefixTable

PACKETS_PER_STEP = 4000
MAX_TIMESTAMP = 1 << 62


class CaptureMerger:
    """Merges the files at `paths`. A directory stands for the captures in it, and a repeated file is read once."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._warnings: list[str] = []
        file_paths = [file_path for path in paths for file_path in self._expand_directory(path)]
        unique_paths = {_resolve_path(path): path for path in file_paths}.values()
        self._files = [
            _CaptureFile(path, capture_point=file_number << FILE_SHIFT if len(unique_paths) > 1 else 0)
            for file_number, path in enumerate(unique_paths, 1)
        ]

    def feed_tracker(self, tracker: FlowTracker) -> Iterator[float]:
        """Track all packets, in steps of at most `PACKETS_PER_STEP`. Yield the fraction read after each step.

        An unreadable file raises `CaptureError` before any packet is tracked.
        """
        total_size = sum(file.size for file in self._files)
        read_size = 0
        last_timestamp = 0
        with ExitStack() as stack:
            for file in self._files:
                stack.callback(file.close)
            heap = [(file.timestamp, index) for index, file in enumerate(self._files) if file.peek_first_packet()]
            heapq.heapify(heap)
            while heap:
                _, index = heapq.heappop(heap)
                file = self._files[index]
                previous_position = file.position
                if file.feed_tracker(tracker, until=heap[0][0] if heap else MAX_TIMESTAMP):
                    heapq.heappush(heap, (file.timestamp, index))
                read_size += file.position - previous_position
                last_timestamp = file.timestamp
                yield read_size / total_size if total_size else 0
        tracker.end_all_flows(last_timestamp)
        yield 1

    def count_packets(self) -> int:
        """Return the number of packets read so far."""
        return sum(file.packet_count for file in self._files)

    def get_interface_addresses(self) -> set[str]:
        """Return the addresses that the files declare for their interfaces."""
        return {ip for file in self._files for ip in file.reader.interface_addresses}

    def get_prefixes(self) -> PrefixTable:
        """Return the prefixes that the files declare for their interfaces."""
        return PrefixTable(network for file in self._files for network in file.reader.packet.prefixes.networks)

    def get_host_names(self) -> dict[str, str]:
        """Return the host names by address from the files' name resolution blocks."""
        return {ip: name for file in self._files for ip, name in file.reader.host_names.items()}

    def get_warnings(self) -> list[str]:
        return [*self._warnings, *(warning for file in self._files for warning in file.warnings)]

    def _expand_directory(self, path: Path) -> list[Path]:
        """Return the capture files in `path` if it is a directory, or else `path` itself."""
        if not path.is_dir():
            return [path]
        capture_paths = []
        skipped_count = 0
        for file_path in sorted(filter(Path.is_file, path.iterdir())):
            try:
                with open_capture(file_path):
                    capture_paths.append(file_path)
            except NotACaptureError:
                skipped_count += 1
        if not capture_paths:
            raise CaptureError(f"cannot read {path}: there is no capture in that directory")
        if skipped_count:
            self._warnings.append(f"files in {path} that are not captures skipped: {skipped_count:,}")
        return capture_paths


class _CaptureFile:
    """One input file. It is open only while its packets are due, because a rotated capture may have thousands."""

    reader: CaptureReader

    def __init__(self, path: Path, capture_point: int) -> None:
        self._path = path
        self._capture_point = capture_point
        self._can_reopen = path != STANDARD_INPUT and path.is_file()
        self._exit_stack: ExitStack | None = None
        """None while the file is closed."""
        self.size = path.stat().st_size if self._can_reopen else 0
        self.position = 0
        self.packet_count = 0
        self.warnings: list[str] = []

    @property
    def timestamp(self) -> int:
        """The timestamp of the packet that was read last."""
        return self.reader.packet.timestamp

    def peek_first_packet(self) -> bool:
        """Read the first packet to set `timestamp`. Return False if there is none."""
        has_packet = self._open_reader()
        if self.reader.error_message:
            raise CaptureError(f"cannot read {self._path}: {self.reader.error_message}")
        if self._can_reopen:
            self.close()
        return has_packet

    def feed_tracker(self, tracker: FlowTracker, until: int) -> bool:
        """Track one step of packets, up to the timestamp `until`. Return whether packets remain."""
        has_packet = self._exit_stack is not None or self._open_reader()
        has_more = has_packet and tracker.consume_packets(self.reader, until, PACKETS_PER_STEP)
        self.position = self._file.tell() if has_more and self._can_reopen else self.size
        self.packet_count = self.reader.packet_count
        if not has_more:
            if error_message := self.reader.error_message:
                self.warnings.append(f"{self._path}: {error_message}; using its first {self.packet_count:,} packets")
            self.close()
        return has_more

    def close(self) -> None:
        if self._exit_stack:
            self._exit_stack.close()
            self._exit_stack = None

    def _open_reader(self) -> bool:
        """Open the file and read its first packet. Return False if there is none."""
        self._exit_stack = ExitStack()
        self.reader, self._file = self._exit_stack.enter_context(open_capture(self._path))
        self.reader.capture_point = self._capture_point
        return self.reader.advance()


def _resolve_path(path: Path) -> Path:
    return path if path == STANDARD_INPUT else path.resolve()
