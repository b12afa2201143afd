"""Small clients and servers for the test bed: `traffic.py COMMAND ARGUMENT...`. `COMMANDS` lists them.

Servers print "ready" once they accept traffic, and exit after `LIFETIME_SECONDS` at the latest.
"""

import fcntl
import os
import select
import selectors
import socket
import struct
import sys
import time
from contextlib import suppress

LIFETIME_SECONDS = 3000
CLIENT_TIMEOUT_SECONDS = 5
BUFFER_SIZE = 65535
KEEP_OPEN_REQUEST = b"stay"
"""The server closes a TCP connection after answering any other request."""
HTTP_RESPONSE = b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n"
REUSED_LOCAL_PORT = 40000

DNS_PORT = 53
DNS_HEADER_SIZE = 12
DNS_RESPONSE_FLAGS = 0x8180
DNS_TYPE_A = b"\0\1"
DNS_A_RECORD_PREFIX = b"\xc0\x0c\0\1\0\1\0\0\0\5\0\4"  # the question's name, type A, class IN, TTL 5, length 4
MAX_DNS_QUERY_COUNT = 100_000

HTTPS_PORT = 8443

TUNSETIFF = 0x400454CA
IFF_TUN = 0x0001
IFF_NO_PI = 0x1000
VPN_PORT = 1195
VPN_HEADER_SIZE = 24


def print_ready():
    print("ready", flush=True)


def get_address_family(ip):
    return socket.AF_INET6 if ":" in ip else socket.AF_INET


def serve_ports(*ports):
    """On each of `ports`, answer TCP requests with an empty HTTP response, and echo UDP datagrams."""
    selector = selectors.DefaultSelector()
    for port in map(int, ports):
        listener = socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True, backlog=4096)
        selector.register(listener, selectors.EVENT_READ, "listener")
        udp_socket = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
        udp_socket.bind(("::", port))
        selector.register(udp_socket, selectors.EVENT_READ, "udp")
    print_ready()
    deadline = time.monotonic() + LIFETIME_SECONDS
    while time.monotonic() < deadline:
        for key, _ in selector.select(1):
            with suppress(OSError):
                if key.data == "listener":
                    selector.register(key.fileobj.accept()[0], selectors.EVENT_READ, "tcp")
                elif key.data == "udp":
                    key.fileobj.sendto(*key.fileobj.recvfrom(BUFFER_SIZE))
                elif not answer_tcp_request(key.fileobj):
                    selector.unregister(key.fileobj)
                    key.fileobj.close()


def answer_tcp_request(tcp_socket):
    """Return whether the connection should stay open."""
    with suppress(OSError):
        if request := tcp_socket.recv(BUFFER_SIZE):
            tcp_socket.sendall(HTTP_RESPONSE)
            return request.startswith(KEEP_OPEN_REQUEST)
    return False


def serve_dns(ipv4_address):
    """Answer every A query with `ipv4_address`, and any other query with no record."""
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("", DNS_PORT))
        server.settimeout(LIFETIME_SECONDS)
        print_ready()
        for _ in range(MAX_DNS_QUERY_COUNT):
            query, client_address = server.recvfrom(BUFFER_SIZE)
            name_end = query.index(b"\0", DNS_HEADER_SIZE) + 1
            question = query[DNS_HEADER_SIZE : name_end + 4]  # the name, its type and its class
            is_a_query = query[name_end : name_end + 2] == DNS_TYPE_A
            records = [DNS_A_RECORD_PREFIX + socket.inet_aton(ipv4_address)] if is_a_query else []
            header = query[:2] + struct.pack("!5H", DNS_RESPONSE_FLAGS, 1, len(records), 0, 0)
            server.sendto(b"".join([header, question, *records]), client_address)


def serve_https(pem_path):
    """Serve pages that each load a script from cdn.widgets.example."""
    import http.server  # these two would multiply the start-up time of every other command
    import ssl

    class PageHandler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                f'<!doctype html><script src="https://cdn.widgets.example:{HTTPS_PORT}/"></script>'.encode()
            )

        def log_message(self, *_):
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem_path)
    server = http.server.ThreadingHTTPServer(("", HTTPS_PORT), PageHandler)
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.handle_error = lambda *_: None
    server.timeout = 1
    print_ready()
    deadline = time.monotonic() + LIFETIME_SECONDS
    while time.monotonic() < deadline:
        server.handle_request()


def make_tcp_connections(ip, port, connection_count=1, connections_per_second=1e9):
    started_at = time.monotonic()
    for index in range(int(connection_count)):
        time.sleep(max(0, started_at + index / float(connections_per_second) - time.monotonic()))
        with socket.socket(get_address_family(ip)) as client:
            send_tcp_request(client, ip, port)


def reconnect_from_same_port(ip, port, connection_count):
    """Connect repeatedly from one local port, as soon as the server has closed the previous connection."""
    for _ in range(int(connection_count)):
        with socket.socket() as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            client.bind(("", REUSED_LOCAL_PORT))
            send_tcp_request(client, ip, port)
        time.sleep(0.005)


def send_tcp_request(client, ip, port):
    """Connect, send a request, and read until the server closes the connection."""
    client.settimeout(CLIENT_TIMEOUT_SECONDS)
    client.connect((ip, int(port)))
    client.sendall(b"hello")
    while client.recv(BUFFER_SIZE):
        pass


def exchange_datagram(ip, port, payload_size=5, mode="unconnected"):
    """Send one datagram and wait for the reply. `mode` is "connected" or "unconnected"."""
    with socket.socket(get_address_family(ip), socket.SOCK_DGRAM) as client:
        client.settimeout(CLIENT_TIMEOUT_SECONDS)
        if mode == "connected":
            client.connect((ip, int(port)))
            client.send(bytes(int(payload_size)))
        else:
            client.sendto(bytes(int(payload_size)), (ip, int(port)))
        client.recv(BUFFER_SIZE)


def hold_sockets(ip, port):
    """Keep a TCP connection and an unconnected UDP socket open. For each line of input, use both and print "ready"."""
    with (
        socket.create_connection((ip, port), CLIENT_TIMEOUT_SECONDS) as tcp_socket,
        socket.socket(type=socket.SOCK_DGRAM) as udp_socket,
    ):
        udp_socket.bind(("", 0))
        print_ready()
        for _ in sys.stdin:
            tcp_socket.sendall(KEEP_OPEN_REQUEST)
            tcp_socket.recv(BUFFER_SIZE)
            udp_socket.sendto(b"hello", (ip, int(port)))
            print_ready()


def run_vpn(local_ip, peer_ip):
    """Create the interface `tun0`, and tunnel its packets to `peer_ip` over UDP."""
    tun_fd = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tun_fd, TUNSETIFF, struct.pack("16sH", b"tun0", IFF_TUN | IFF_NO_PI))
    with socket.socket(type=socket.SOCK_DGRAM) as carrier:
        carrier.bind((local_ip, VPN_PORT))
        print_ready()
        deadline = time.monotonic() + LIFETIME_SECONDS
        while time.monotonic() < deadline:
            for source in select.select([tun_fd, carrier], [], [], 1)[0]:
                with suppress(OSError):  # the interface may not be up yet
                    if source is carrier:
                        os.write(tun_fd, carrier.recv(BUFFER_SIZE)[VPN_HEADER_SIZE:])
                    else:
                        carrier.sendto(bytes(VPN_HEADER_SIZE) + os.read(tun_fd, BUFFER_SIZE), (peer_ip, VPN_PORT))


COMMANDS = {
    "serve": serve_ports,
    "resolve": serve_dns,
    "web": serve_https,
    "tcp": make_tcp_connections,
    "same_port": reconnect_from_same_port,
    "udp": exchange_datagram,
    "hold": hold_sockets,
    "vpn": run_vpn,
}

if __name__ == "__main__":
    COMMANDS[sys.argv[1]](*sys.argv[2:])
