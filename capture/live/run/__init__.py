"""The helper's side of `netappmine run`: it reports, and may confine, the traffic of one cgroup.

`start` creates the cgroup, and forks. The *gate* reads held packets as `nobody`, and applies `policy`. The *agent*
keeps the capabilities to release packets and to remove the cgroup, and reads no packet.
"""
