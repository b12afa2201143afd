"""Collect the traffic that a run's helper reports, within a memory limit."""

from capture.live.run.messages import RunConnection, RunTraffic
from capture.process import Process

MAX_REPEATED_CONNECTIONS = 40_000
"""Beyond this many connections, only those that have a new destination are kept."""
MAX_CONNECTIONS = 50_000


class TrafficCollector:
    def __init__(self) -> None:
        self.batches: list[RunTraffic] = []
        self.omitted_count = 0
        self.used_entries: set[str] = set()
        """The allowlist entries that the connections needed, except those that were blocked."""
        self.unlisted_entries: set[str] = set()
        self._kept_count = 0

    def add_traffic(self, traffic: RunTraffic) -> None:
        kept_connections = [connection for connection in traffic.connections if self._add_connection(connection)]
        self.omitted_count += len(traffic.connections) - len(kept_connections)
        if kept_connections:
            kept_indexes = {connection.process_index for connection in kept_connections}
            processes = [
                process if index in kept_indexes else Process() for index, process in enumerate(traffic.processes)
            ]
            self.batches.append(RunTraffic(kept_connections, processes))

    def _add_connection(self, connection: RunConnection) -> bool:
        """Record the entries of `connection`, and return whether to keep it."""
        entry_count = len(self.used_entries) + len(self.unlisted_entries)
        self.unlisted_entries.update(connection.unlisted)
        if not connection.is_blocked:
            self.used_entries.update(connection.destinations, connection.looked_up)
        has_new_entry = len(self.used_entries) + len(self.unlisted_entries) > entry_count
        is_kept = self._kept_count < (MAX_CONNECTIONS if has_new_entry else MAX_REPEATED_CONNECTIONS)
        self._kept_count += is_kept
        return is_kept
