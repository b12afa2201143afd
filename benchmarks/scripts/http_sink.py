"""Answer HTTP requests with status 204. Print "ready", and then the path of each request.

Usage: http_sink.py PORT
"""

import contextlib
import os
import socket
import sys
import threading

MAX_CONNECTION_COUNT = 100_000
IDLE_TIMEOUT_SECONDS = 600


def handle_connection(client_socket: socket.socket) -> None:
    with client_socket, contextlib.suppress(ConnectionError):
        if request := client_socket.recv(999):
            # A single write keeps the lines of concurrent threads apart.
            os.write(sys.stdout.fileno(), request.split()[1] + b"\n")
            client_socket.sendall(b"HTTP/1.0 204 No Content\r\n\r\n")


def main(port: int) -> None:
    listener = socket.create_server(("", port), backlog=4096)
    listener.settimeout(IDLE_TIMEOUT_SECONDS)
    print("ready", flush=True)
    for _ in range(MAX_CONNECTION_COUNT):
        client_socket, _address = listener.accept()
        threading.Thread(target=handle_connection, args=[client_socket], daemon=True).start()


if __name__ == "__main__":
    main(int(sys.argv[1]))
