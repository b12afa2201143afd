"""Send HTTP requests for a fixed time. Print their latencies in milliseconds and the failure count, as JSON.

Usage: request_loop.py SERVER_IP {connection|process} DURATION_SECONDS

Each request uses a new connection of this process, or a new curl process.
"""

import json
import socket
import subprocess
import sys
import time


def request_in_this_process(server_ip: str) -> None:
    with socket.create_connection((server_ip, 80), timeout=5) as client_socket:
        client_socket.sendall(b"GET / HTTP/1.1\r\nHost: www.news.example\r\n\r\n")
        client_socket.recv(99)


def request_in_new_process(server_ip: str) -> None:
    subprocess.run(["curl", "-qsm5", "--noproxy", "*", server_ip], stdout=subprocess.DEVNULL, check=True)


def main(server_ip: str, mode: str, duration_seconds: int) -> None:
    send_request = request_in_new_process if mode == "process" else request_in_this_process
    latencies_ms = []
    failure_count = 0
    deadline = time.monotonic() + duration_seconds
    while (start_time := time.monotonic()) < deadline:
        try:
            send_request(server_ip)
        except OSError, subprocess.CalledProcessError:
            failure_count += 1
        latencies_ms.append(1000 * (time.monotonic() - start_time))
        time.sleep(0.02)
    print(json.dumps({"latencies_ms": latencies_ms, "failure_count": failure_count}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
