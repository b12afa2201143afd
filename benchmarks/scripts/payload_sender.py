"""Send each payload from a new socket, and wait for the reply.

Usage: payload_sender.py SERVER_IP < LINES

Each line holds `tcp` or `udp`, a port, and the payload in hexadecimal.
"""

import socket
import sys
import time

SOCKET_TYPES = {"tcp": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM}
SEND_INTERVAL_SECONDS = 0.002

for line in sys.stdin:
    protocol, port, payload = line.split()
    with socket.socket(type=SOCKET_TYPES[protocol]) as client_socket:
        client_socket.settimeout(5)
        client_socket.connect((sys.argv[1], int(port)))
        client_socket.sendall(bytes.fromhex(payload))
        client_socket.recv(4096)
    time.sleep(SEND_INTERVAL_SECONDS)
