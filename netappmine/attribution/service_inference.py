"""Name the application of a connection that has no process, by its port and by the other connections of its batch."""

from typing import Any

from capture.connection import Connection
from netappmine.concepts.services import MAX_REFUSAL_BYTES, identify_service

MIN_SHARED_PORT_PEERS = 6
"""A local UDP port with this many remote addresses is one socket, and therefore one program."""
MIN_SCANNED_PORTS = 100
"""An address that is contacted on this many ports is being scanned, so the port does not identify the client."""


class ServiceGuesser:
    """Computes its statistics over `batch` when they are first needed."""

    def __init__(self, batch: list[Connection]) -> None:
        self._batch = batch
        self._shared_ports: set[int] | None = None
        self._scanned_ips: set[str] | None = None

    def guess_service_name(self, connection: Connection) -> str:
        """Return the name to infer an application from, or an empty string."""
        proto = connection.proto
        is_inbound = connection.direction == "in"
        is_refused = is_inbound and proto == "tcp" and connection.bytes_out <= MAX_REFUSAL_BYTES
        if is_refused or self._is_scanned(connection.remote_ip):
            return ""
        service_name = identify_service(proto, connection.local_port if is_inbound else connection.remote_port).name
        if not service_name and proto == "udp" and self._is_shared_port(connection.local_port):
            return f"Program on UDP {connection.local_port}"
        return service_name

    def _is_scanned(self, ip: str) -> bool:
        if self._scanned_ips is None:
            ports_by_ip: dict[str, set[int]] = {}
            for connection in self._batch:
                if connection.process is None and connection.client is None and connection.direction == "out":
                    _add_value(ports_by_ip, connection.remote_ip, connection.remote_port)
            self._scanned_ips = _find_frequent_keys(ports_by_ip, MIN_SCANNED_PORTS)
        return ip in self._scanned_ips

    def _is_shared_port(self, port: int) -> bool:
        if self._shared_ports is None:
            ips_by_port: dict[int, set[str]] = {}
            for connection in self._batch:
                if connection.process is None and connection.client is None and connection.proto == "udp":
                    _add_value(ips_by_port, connection.local_port, connection.remote_ip)
            self._shared_ports = _find_frequent_keys(ips_by_port, MIN_SHARED_PORT_PEERS)
        return port in self._shared_ports


def _add_value(values_by_key: dict[Any, set[Any]], key: object, value: object) -> None:
    values = values_by_key.get(key)
    if values is None:
        values_by_key[key] = {value}
    else:
        values.add(value)


def _find_frequent_keys(values_by_key: dict[Any, set[Any]], min_count: int) -> set[Any]:
    """Return the keys that have at least `min_count` values."""
    return {key for key, values in values_by_key.items() if len(values) >= min_count}
