import pytest

from capture.process import Ancestor, Process
from netappmine.attribution.lineage import resolve_lineage


def build_process(command, *ancestor_commands, **process_fields):
    """`ancestor_commands` start with that of the parent."""
    ancestors = tuple(
        Ancestor(pid=pid, path=args[0], name="", args=tuple(args))
        for pid, args in enumerate(map(str.split, ancestor_commands), 10)
    )
    return Process(9, command.split()[0], args=tuple(command.split()), ancestors=ancestors, **process_fields)


@pytest.mark.parametrize(
    ("commands", "expected_name"),
    [
        (["/usr/bin/curl", "/usr/bin/bash /opt/a.sh", "/usr/bin/bash /opt/b.sh"], "a.sh"),
        (
            ["/usr/bin/curl", "/usr/bin/sudo curl", "/usr/bin/dash -c curl", "/usr/bin/python3 /opt/a.py"],
            "a.py",
        ),
        (["/usr/lib/git-core/git-remote-http", "/usr/bin/git fetch", "/usr/share/code/code"], "code"),
        (["/usr/bin/python3 -c pass", "/usr/bin/bash /opt/a.sh"], "a.sh"),
        (["/usr/bin/curl", "/usr/bin/bash", "/usr/bin/konsole"], None),
        (["/usr/bin/curl", "/usr/lib/systemd/systemd"], None),
        (["/usr/lib/firefox/firefox", "/usr/bin/bash /opt/a.sh"], None),
    ],
)
def test_tool_runs_on_behalf_of_the_nearest_script_or_application(commands, expected_name):
    behalf = resolve_lineage(build_process(*commands)).actor.behalf
    assert (behalf and behalf.name) == expected_name


@pytest.mark.parametrize(
    ("cgroup", "unit", "container"),
    [
        ("/system.slice/backup.service", "backup.service", None),
        ("/user.slice/user-1000.slice/user@1000.service/app.slice/app-konsole-1.scope", None, None),
        ("/user.slice/user-1000.slice/user@1000.service/app.slice/sync@home.service", "sync@.service", None),
        (f"/system.slice/docker-{'ab' * 32}.scope", None, "ab" * 6),
    ],
)
def test_unit_and_container_are_parsed_from_the_cgroup(cgroup, unit, container):
    lineage = resolve_lineage(build_process("/usr/bin/curl", cgroup=cgroup))
    assert (lineage.unit, lineage.container) == (unit, container)
