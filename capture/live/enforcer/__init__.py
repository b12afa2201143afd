"""Enforce rules on Linux. The enforcer runs only while there are rules, as two processes.

`enforcer.bpf.c` holds the first packets of each flow that has no verdict. The *gate*, which has no privilege,
reads them and queries the monitor. The *agent* keeps the privilege to write verdicts and release packets, and
never reads a packet. Each kills the other if that stops responding, which removes all their kernel state.
"""
