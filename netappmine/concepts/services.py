"""Classify a connection's service by its handshake or its well-known port."""

from functools import lru_cache
from typing import NamedTuple

MAX_REFUSAL_BYTES = 200
"""A connection whose server sent at most this many bytes was refused or unanswered, even after retransmissions."""
INFRASTRUCTURE_SERVICE_KINDS = ("network", "discovery", "time", "names")
"""The kinds of service that operate the network itself, such as DHCP, mDNS, NTP and DNS."""


class Service(NamedTuple):
    kind: str
    name: str = ""
    """Used as the application's name if a capture identifies no process. Empty for an unknown port."""


_PORTS_BY_SERVICE = {
    ("web", "Web"): "tcp 80 443 8080 8443, udp 443",
    ("names", "DNS"): "tcp 53 853, udp 53 853",
    ("discovery", "mDNS"): "udp 5353",
    ("discovery", "LLMNR"): "udp 5355",
    ("discovery", "SSDP"): "udp 1900",
    ("discovery", "WS-Discovery"): "udp 3702",
    ("discovery", "NetBIOS"): "udp 137 138",
    ("network", "DHCP"): "udp 67 68 546 547",
    ("network", "Port mapping"): "udp 5350 5351",
    ("network", "SNMP"): "udp 161 162",
    ("network", "Syslog"): "udp 514",
    ("time", "NTP"): "udp 123",
    ("mail", "Mail"): "tcp 25 110 143 465 587 993 995",
    ("files", "SMB"): "tcp 139 445",
    ("files", "NFS"): "tcp 2049, udp 2049",
    ("files", "AFP"): "tcp 548",
    ("files", "FTP"): "tcp 20 21",
    ("files", "rsync"): "tcp 873",
    ("files", "Git"): "tcp 9418",
    ("files", "BitTorrent"): "tcp 6881 51413, udp 6881 6771 51413",
    ("files", "Dropbox LAN sync"): "tcp 17500, udp 17500",
    ("directory", "Kerberos"): "tcp 88 464, udp 88 464",
    ("directory", "LDAP"): "tcp 389 636 3268 3269, udp 389",
    ("directory", "Windows RPC"): "tcp 135",
    ("remote access", "SSH"): "tcp 22",
    ("remote access", "Telnet"): "tcp 23",
    ("remote access", "Remote Desktop"): "tcp 3389, udp 3389",
    ("remote access", "VNC"): "tcp 5900",
    ("messaging", "XMPP"): "tcp 5222",
    ("messaging", "Apple push"): "tcp 5223",
    ("messaging", "Google push"): "tcp 5228",
    ("messaging", "MQTT"): "tcp 1883 8883",
    ("messaging", "IRC"): "tcp 6667 6697",
    ("calls", "STUN"): "tcp 3478, udp 3478 3479 3480 3481 19302",
    ("calls", "SIP"): "tcp 5060 5061, udp 5060",
    ("media", "Chromecast"): "tcp 8008 8009",
    ("media", "RTSP"): "tcp 554",
    ("printing", "Printing"): "tcp 515 631 9100",
    ("database", "PostgreSQL"): "tcp 5432",
    ("database", "MySQL"): "tcp 3306",
    ("database", "SQL Server"): "tcp 1433",
    ("database", "Oracle Database"): "tcp 1521",
    ("database", "MongoDB"): "tcp 27017",
    ("database", "Redis"): "tcp 6379",
    ("vpn", "OpenVPN"): "tcp 1194, udp 1194",
    ("vpn", "WireGuard"): "udp 51820",
    ("vpn", "IPsec"): "udp 500 4500",
    ("network", "ICMP"): "icmp 0",
}
"""Each key is the kind and name of a `Service`. Each value lists the ports of each protocol."""
_SERVICES_BY_PORT = {
    (proto, int(port)): Service(kind, name)
    for (kind, name), port_lists in _PORTS_BY_SERVICE.items()
    for proto, *ports in map(str.split, port_lists.split(","))
    for port in ports
}


@lru_cache(maxsize=4096)
def identify_service(proto: str, port: int, host_source: str | None = None) -> Service:
    """Return the service on the server's `port`.

    `host_source` is the protocol that supplied the host name. HTTP or QUIC means web traffic, except on a DNS port.
    """
    service = _SERVICES_BY_PORT.get((proto, port))
    if host_source in ("http", "quic") and not (service and service.kind == "names"):
        return _SERVICES_BY_PORT["tcp", 80]
    return service or Service("encrypted" if host_source == "tls" else "other")


def parse_service(text: str) -> Service:
    """Return the service for a result of `format_service`."""
    return identify_service(*split_service(text))


def split_service(text: str) -> tuple[str, int]:
    """Return the protocol and the port in a result of `format_service`. The port is 0 if there is none."""
    proto, _, port = text.lower().partition(" ")
    return proto, int(port) if port.isdecimal() else 0


def format_service(proto: str, port: int) -> str:
    """Return text such as `TCP 443`, `ICMP` or `other IP`."""
    if proto in ("tcp", "udp"):
        return f"{proto.upper()} {port}"
    return "ICMP" if proto == "icmp" else "other IP"
