"""Open UDP flows at a fixed rate, each to a different port. Print the rate that was achieved.

Usage: udp_flooder.py SERVER_IP FLOWS_PER_SECOND DURATION_SECONDS
"""

import contextlib
import socket
import sys
import time

FIRST_PORT = 10_000


def main(server_ip: str, flows_per_second: int, duration_seconds: int) -> None:
    flow_count = flows_per_second * duration_seconds
    start_time = time.monotonic()
    for index in range(flow_count):
        if (delay := start_time + index / flows_per_second - time.monotonic()) > 0:
            time.sleep(delay)
        with socket.socket(type=socket.SOCK_DGRAM) as client_socket, contextlib.suppress(OSError):
            client_socket.sendto(b"flood", (server_ip, FIRST_PORT + index))
    print(flow_count / (time.monotonic() - start_time))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
