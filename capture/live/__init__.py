"""Live capture on this computer.

    helper/         The privileged process, which tracks packets and reports connections
    sources/        Packet sources: Linux's packet ring, and libpcap elsewhere
    socket_owners/  Which process owns a socket, and which sockets are servers
    enforcer/       The processes that block connections according to the user's rules
    run/            The processes that report and confine the traffic of one command
    bpf/            The kernel programs of the probe, the enforcer and a run, and their loader

The monitor uses `client` to start or reach the helper, and `messages` defines what they exchange.
"""
