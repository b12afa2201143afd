"""A second link between a test bed's namespaces, which stands for a VPN."""

from tests.support.testbed import CLIENT_IP, CLIENT_IPV6, SERVER_IP, SERVER_IPV6

GATEWAYS_BY_INTERFACE = {
    "wire": ((SERVER_IP, CLIENT_IP), (SERVER_IPV6, CLIENT_IPV6)),
    "vpn": (("10.89.0.2", "10.89.0.1"), ("fd89::2", "fd89::1")),
}
"""The server's and the client's address on each link, for IPv4 and IPv6."""


class Router:
    """Routes the client's internet traffic through `wire` at first. Its source addresses never change."""

    def __init__(self, testbed):
        self._testbed = testbed
        testbed.client.add_veth_pair(
            "vpn", testbed.server, ["10.89.0.1/24", "fd89::1/64"], ["10.89.0.2/24", "fd89::2/64"]
        )
        self.route_through("wire")

    def route_through(self, interface):
        (server_ip, client_ip), (server_ipv6, client_ipv6) = GATEWAYS_BY_INTERFACE[interface]
        self._testbed.client.run_ip_commands(
            f"route replace default via {server_ip} src {CLIENT_IP}",
            f"-6 route replace default via {server_ipv6} src {CLIENT_IPV6}",
        )
        next_hops = ["dev wire"] * 2 if interface == "wire" else [f"via {client_ip}", f"via {client_ipv6}"]
        self._testbed.server.run_ip_commands(
            f"route replace 10.88.0.0/25 {next_hops[0]}", f"-6 route replace {CLIENT_IPV6}/128 {next_hops[1]}"
        )
