"""Send HTTP requests, each on a new connection. Print their median and 99th percentile latency in milliseconds.

Usage: request_timer.py SERVER_IP REQUEST_COUNT
"""

import socket
import statistics
import sys
import time


def main(server_ip: str, request_count: int) -> None:
    latencies_ms = []
    for _ in range(request_count):
        start_time = time.perf_counter()
        with socket.create_connection((server_ip, 80), timeout=5) as client_socket:
            client_socket.sendall(b"GET / HTTP/1.1\r\nHost: www.news.example\r\n\r\n")
            client_socket.recv(99)
        latencies_ms.append(1000 * (time.perf_counter() - start_time))
        time.sleep(0.005)
    print(statistics.median(latencies_ms), sorted(latencies_ms)[request_count * 99 // 100])


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
