"""The classes of the program catalog. A class says how a program normally uses the network and starts others."""

from typing import Literal

ProgramClass = Literal[
    "browser",
    "mail",
    "calls",
    "peer-to-peer",
    "document-viewer",
    "archiver",
    "remote-control",
    "application",
    "editor",
    "build-tool",
    "package-manager",
    "server",
    "shell",
    "interpreter",
    "script-host",
    "tool",
    "diagnostic",
    "admin-tool",
    "offline-utility",
    "system-service",
    "terminal",
    "launcher",
    "wrapper",
    "supervisor",
    "scheduler",
    "remote-execution",
]
"""docs/catalog.md defines each. The values are public, in catalog files and in JSON output."""
