"""The five-tuple that identifies a flow or a socket."""

FlowKey = tuple[int, str, int, str, int]
"""IP protocol number, local IP, local port, remote IP and remote port.

An unconnected socket has the remote IP "" and the remote port 0.
"""
