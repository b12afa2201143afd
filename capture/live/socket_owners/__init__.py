"""Determine which process owns a socket, and which sockets are servers.

`resolver` defines the interface. `probe_resolver` implements it with the eBPF probe, and `psutil_resolver` by
scanning the system's socket tables where the probe cannot run.
"""
