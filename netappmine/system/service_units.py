"""The text of the service's three systemd units."""

SOCKET_UNIT_TEMPLATE = """\
[Unit]
Description=NetAppMine capture for user {uid}

[Socket]
ListenStream={socket_path}
SocketUser={uid}
SocketMode=0600
Accept=yes
MaxConnections=64

[Install]
WantedBy=sockets.target
"""
HELPER_UNIT_TEMPLATE = """\
[Unit]
Description=NetAppMine capture helper for user {uid}
CollectMode=inactive-or-failed

[Service]
ExecStart={helper_command}
Environment=LD_LIBRARY_PATH={library_directory}
StandardInput=socket
StandardError=journal
CapabilityBoundingSet=CAP_NET_RAW CAP_NET_ADMIN CAP_BPF CAP_PERFMON CAP_SYS_PTRACE CAP_DAC_READ_SEARCH
CapabilityBoundingSet=CAP_SETUID CAP_SETGID CAP_SETPCAP CAP_SYS_NICE CAP_DAC_OVERRIDE
NoNewPrivileges=yes
LimitMEMLOCK=64M
ProtectSystem=strict
ProtectHome=yes
PrivateTmp=yes
ProtectKernelModules=yes
RestrictNamespaces=yes
RestrictSUIDSGID=yes
LockPersonality=yes
SystemCallArchitectures=native
"""
MONITOR_UNIT_TEMPLATE = """\
[Unit]
Description=NetAppMine monitor
ConditionUser={uid}
StartLimitIntervalSec=0

[Service]
ExecCondition=test -x {interpreter}
ExecStart={monitor_command}
Restart=always
RestartSec=2
"""
_EXEC_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "%": "%%", "$": "$$", "\n": "\\n"})


def format_exec_line(command: list[str]) -> str:
    """Quote an argument vector for an `Exec...=` setting, as systemd.service(5) specifies."""
    return " ".join(f'"{argument.translate(_EXEC_ESCAPES)}"' for argument in command)
