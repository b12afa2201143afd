"""Read packets from one scapy socket for each interface, on macOS and Windows.

The sockets use libpcap, because scapy's native BPF socket has a buffer of only 64 kB.
"""

import ctypes
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import scapy.arch
import scapy.layers.inet6  # noqa: F401  (registers the link types)
from scapy.config import conf
from scapy.error import Scapy_Exception

from capture.constants import LINKTYPE_RAW, SECOND
from capture.errors import CaptureError
from capture.live.sources.live_source import TUNNEL_NAME_PREFIXES, LiveSource

REOPEN_INTERVAL_SECONDS = 5
MAX_CONSECUTIVE_EMPTY_READS = 100
"""scapy keeps reporting the socket of a removed interface as readable, and then returns no packet."""
MAX_WAIT_SECONDS = 0.25
"""scapy cannot wait on other descriptors along with its sockets, so the caller must poll those."""
WINDOWS_LOOPBACK_NAME = "Loopback Pseudo-Interface"
"""The name in psutil. Npcap has a separate loopback device."""
DROP_COUNTER_MODULUS = 1 << 32


@dataclass
class OpenInterface:
    index: int
    name: str
    empty_read_count: int = 0
    drop_count: int = 0
    """libpcap's cumulative count, as last read."""


class LibpcapSource(LiveSource):
    def __init__(self, selected_interfaces: list[str], interface_names: list[str]) -> None:
        """Raise `CaptureError` if none of the selected interfaces in `interface_names` can be opened."""
        super().__init__(selected_interfaces)
        conf.use_pcap = True
        if not conf.use_pcap:  # scapy resets the option if it cannot load the library
            raise CaptureError("cannot capture: libpcap or Npcap is not installed")
        self._interfaces_by_socket: dict[Any, OpenInterface] = {}
        self._readable_sockets: list[Any] = []
        self._last_interface_index = 0
        self._is_paused = False
        self._last_error = "there is no such interface"
        self.on_interfaces_changed(interface_names)
        if not self._interfaces_by_socket:
            raise CaptureError(f"cannot capture: {self._last_error}")

    def advance(self) -> bool:
        while self._readable_sockets or self._select_sockets(0):
            scapy_socket = self._readable_sockets.pop()
            link_layer, frame, seconds = scapy_socket.recv_raw()
            interface = self._interfaces_by_socket[scapy_socket]
            interface.empty_read_count = 0 if frame else interface.empty_read_count + 1
            if interface.empty_read_count > MAX_CONSECUTIVE_EMPTY_READS:
                self._close_socket(scapy_socket)  # `wait_for_packets` tries to reopen it later
            elif frame:
                # libpcap buffers several packets in user space, where `select` does not see them.
                self._readable_sockets.insert(0, scapy_socket)
                self.is_tunnel_interface = interface.name.lower().startswith(TUNNEL_NAME_PREFIXES)
                packet = self.packet
                packet.interface_index = interface.index
                packet.link_type = conf.l2types.layer2num.get(link_layer, LINKTYPE_RAW)
                packet.set_buffer(frame)
                packet.start = 0
                packet.end = len(frame)
                packet.wire_length = len(frame)
                packet.timestamp = round(float(seconds or time.time()) * SECOND)
                packet.direction = 0
                return True
        return False

    def wait_for_packets(self, timeout: float, wakeup_fds: list[int]) -> None:
        if time.monotonic() > self._reopen_at:
            self.on_interfaces_changed(self._interface_names)
        timeout = min(timeout, MAX_WAIT_SECONDS)
        if not self._interfaces_by_socket:
            time.sleep(timeout)
        self._select_sockets(timeout)

    def read_drop_count(self) -> int:
        from scapy.libs.winpcapy import pcap_stat, pcap_stats  # this import fails where libpcap is not installed

        new_drop_count = 0
        for scapy_socket, interface in self._interfaces_by_socket.items():
            statistics = pcap_stat()
            if pcap_stats(scapy_socket.pcap_fd.pcap, ctypes.byref(statistics)) == 0:
                new_drop_count += (statistics.ps_drop - interface.drop_count) % DROP_COUNTER_MODULUS
                interface.drop_count = statistics.ps_drop
        return new_drop_count

    def set_paused(self, is_paused: bool) -> None:
        self._is_paused = is_paused
        self.on_interfaces_changed(self._interface_names)

    def on_interfaces_changed(self, interface_names: list[str]) -> None:
        """Open and close sockets until there is one for each selected interface that is up, or none if paused."""
        self._interface_names = interface_names
        self._reopen_at = time.monotonic() + REOPEN_INTERVAL_SECONDS
        names_to_open = {name for name in interface_names if not self._is_paused and self.is_interface_selected(name)}
        for scapy_socket, interface in list(self._interfaces_by_socket.items()):
            if interface.name not in names_to_open:
                self._close_socket(scapy_socket)
            names_to_open.discard(interface.name)
        self._readable_sockets = []
        if names_to_open:
            conf.ifaces.reload()
        for name in names_to_open:
            self._open_socket(name)

    def _open_socket(self, interface_name: str) -> None:
        device = conf.loopback_name if interface_name.startswith(WINDOWS_LOOPBACK_NAME) else interface_name
        try:
            scapy_socket: Any = conf.L2listen(iface=device, promisc=False)
            scapy_socket.pcap_fd.setnonblock(True)
        except (OSError, ValueError, RuntimeError, Scapy_Exception) as error:
            self._last_error = str(error)
        else:
            self._last_interface_index += 1
            self._interfaces_by_socket[scapy_socket] = OpenInterface(self._last_interface_index, interface_name)

    def _close_socket(self, scapy_socket: Any) -> None:
        del self._interfaces_by_socket[scapy_socket]
        with suppress(OSError):
            scapy_socket.close()

    def _select_sockets(self, timeout: float) -> bool:
        """Wait up to `timeout` seconds for a readable socket, and return whether there is one."""
        if self._interfaces_by_socket:
            scapy_sockets = list(self._interfaces_by_socket)
            self._readable_sockets = list(scapy_sockets[0].select(scapy_sockets, timeout))
        return bool(self._readable_sockets)
