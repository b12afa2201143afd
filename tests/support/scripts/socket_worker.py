"""A process that uses sockets on command: one JSON list on each line of input, one JSON value on each of output."""

import json
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

TIMEOUT_SECONDS = 10
sockets = {}
children = {}


def create_socket(handle, proto, ip):
    family = socket.AF_INET6 if ":" in ip else socket.AF_INET
    sockets[handle] = socket.socket(family, socket.SOCK_STREAM if proto == "tcp" else socket.SOCK_DGRAM)
    sockets[handle].settimeout(TIMEOUT_SECONDS)
    sockets[handle].setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    return sockets[handle]


def open_flow(handle, proto, ip, port, payload, source_ip="", timeout=TIMEOUT_SECONDS):
    with suppress(OSError):
        peer = create_socket(handle, proto, ip)
        peer.settimeout(timeout)
        if source_ip:
            peer.bind((source_ip, 0))
        peer.connect((ip, port))
        return bool(peer.send(bytes.fromhex(payload)) and (source_ip or peer.recv(9999)))
    return False


def send_and_close(ip, port, payload):
    with suppress(OSError), create_socket("datagram", "udp", ip) as sender:
        sender.sendto(bytes.fromhex(payload), (ip, port))


def exchange_payload(handle, payload):
    with suppress(OSError):
        return bool(sockets[handle].send(bytes.fromhex(payload)) and sockets[handle].recv(9999))
    return False


def bind_listener(handle, proto, ip, port):
    create_socket(handle, proto, ip).bind((ip, port))
    if proto == "tcp":
        sockets[handle].listen()


def receive_payload(handle, timeout):
    listener = sockets[handle]
    listener.settimeout(timeout)
    with suppress(TimeoutError):
        if listener.type == socket.SOCK_DGRAM:
            return listener.recv(9999).hex()
        with listener.accept()[0] as peer:
            return peer.recv(9999).hex()
    return None


def close_socket(handle):
    sockets.pop(handle).close()


def send_to_child(script, *command):
    """Start `script` from this script's directory, unless it is running."""
    if script not in children:
        arguments = [sys.executable, "-IS", Path(__file__).with_name(script)]
        children[script] = subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    print(json.dumps(command), file=children[script].stdin, flush=True)
    return json.loads(children[script].stdout.readline())


if __name__ == "__main__":
    for line in sys.stdin:
        function_name, *parameters = json.loads(line)
        print(json.dumps(globals()[function_name](*parameters)), flush=True)
