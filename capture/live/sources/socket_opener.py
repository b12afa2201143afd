"""Open a packet socket with scapy, and pass it to the parent process over the Unix socket on standard input.

This runs as a short-lived process, so that the helper does not hold scapy in memory.
"""

import socket
import sys

from scapy.arch.linux import L2ListenSocket

LOOPBACK_INTERFACE_INDEX = 1


def main() -> None:
    # With EtherType 0, the socket receives nothing until the parent has set up its filter and ring, and rebound it.
    scapy_socket = L2ListenSocket(
        iface=socket.if_indextoname(LOOPBACK_INTERFACE_INDEX), type=0, promisc=False, nofilter=1
    )
    socket.send_fds(socket.socket(fileno=sys.stdin.fileno()), [b"."], [scapy_socket.ins.fileno()])


if __name__ == "__main__":
    main()
