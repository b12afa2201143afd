"""The eBPF programs for Linux, their loader, and the events that both of them send.

`probe.bpf.c` identifies the owner of every socket, and `enforcer.bpf.c` applies the user's rules to packets.
"""
