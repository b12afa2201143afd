"""The interface that a live packet source has in addition to that of a capture file."""

from capture.decode.packet import PacketSource

TUNNEL_NAME_PREFIXES = ("tun", "utun", "tap", "wg", "zt", "vxlan", "tailscale", "ipsec", "wireguard", "openvpn")


class LiveSource(PacketSource):
    """Each packet has an `interface_index`. `advance` returns False when no packet is available yet."""

    def __init__(self, selected_interfaces: list[str]) -> None:
        super().__init__()
        self.selected_interfaces = selected_interfaces
        """The names of the interfaces to capture on. Empty means all."""
        self.is_tunnel_interface = False
        """Whether the current packet was captured on a VPN's interface."""

    def is_interface_selected(self, name: str) -> bool:
        return not self.selected_interfaces or name in self.selected_interfaces

    def wait_for_packets(self, timeout: float, wakeup_fds: list[int]) -> None:
        """Block until a packet arrives, one of `wakeup_fds` is readable, or `timeout` seconds have passed."""
        raise NotImplementedError

    def read_drop_count(self) -> int:
        """Return how many packets the system has dropped since the last call because its buffer was full."""
        return 0

    def set_paused(self, is_paused: bool) -> None:
        raise NotImplementedError

    def on_interfaces_changed(self, interface_names: list[str]) -> None:
        """Called with the names of all interfaces that are up, whenever those change."""
