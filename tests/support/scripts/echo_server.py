"""`echo_server.py LOG RESOLVER_IP NAMES_JSON PORT... -- ADDRESS...`: echo TCP and UDP, and answer DNS queries.

Each payload is appended to LOG, in hexadecimal.
"""

import json
import selectors
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

LIFETIME_SECONDS = 3000


def build_dns_response(query, addresses_by_name):
    labels = []
    offset = 12
    while size := query[offset]:
        labels.append(query[offset + 1 : offset + 1 + size].decode())
        offset += 1 + size
    record = b"\xc0\x0c\0\1\0\1\0\0\0\5\0\4" + socket.inet_aton(addresses_by_name[".".join(labels)])
    return query[:2] + b"\x81\x80\0\1\0\1\0\0\0\0" + query[12 : offset + 5] + record


def bind_udp_socket(ip, port):
    udp_socket = socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET, socket.SOCK_DGRAM)
    udp_socket.bind((ip, port))
    return udp_socket


def main(log_path, resolver_ip, names_json, *arguments):
    separator_index = arguments.index("--")
    selector = selectors.DefaultSelector()
    selector.register(bind_udp_socket(resolver_ip, 53), selectors.EVENT_READ, "dns")
    for port in map(int, arguments[:separator_index]):
        listener = socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True)
        selector.register(listener, selectors.EVENT_READ, "listener")
        for ip in arguments[separator_index + 1 :]:
            selector.register(bind_udp_socket(ip, port), selectors.EVENT_READ, "udp")
    print("ready", flush=True)
    deadline = time.monotonic() + LIFETIME_SECONDS
    with Path(log_path).open("w", buffering=1) as log:
        while time.monotonic() < deadline:
            for key, _ in selector.select(1):
                if key.data == "listener":
                    selector.register(key.fileobj.accept()[0], selectors.EVENT_READ, "tcp")
                    continue
                payload = b""
                with suppress(OSError):
                    payload, sender = key.fileobj.recvfrom(9999)
                    print(payload.hex(), file=log)
                    if key.data == "tcp":
                        key.fileobj.sendall(payload)
                    else:
                        reply = build_dns_response(payload, json.loads(names_json)) if key.data == "dns" else payload
                        key.fileobj.sendto(reply, sender)
                if key.data == "tcp" and not payload:
                    selector.unregister(key.fileobj)
                    key.fileobj.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
