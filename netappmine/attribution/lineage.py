"""Determine on whose behalf a process runs, and its ancestors, systemd unit and container.

A general-purpose tool, such as curl, runs on behalf of the nearest ancestor that is a script or an application. Shells,
wrappers and other tools in between are skipped. A tool that is started from an interactive shell has no such ancestor.
"""

import posixpath
import re
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from capture.process import Ancestor, Process
from netappmine.attribution.identity import identify_application
from netappmine.attribution.launchers import find_launch_target, get_runtime, is_interactive_shell
from netappmine.catalog.loading import clear_on_reload
from netappmine.catalog.programs import get_program_class
from netappmine.model.applications import Actor, Application

_UNIT_CGROUP = re.compile(r"/(?!user@|app-|run-|session-)([^/@]+?)(@[^/]*)?\.service(?!.*\.(?:service|scope))")
_CONTAINER_CGROUP = re.compile(
    r"/(?:docker|libpod|cri-containerd|crio)[-/]([0-9a-f]{12})[0-9a-f]{52}|/lxc\.payload\.([^/]+)"
)


class Lineage(NamedTuple):
    actor: Actor
    ancestor_names: tuple[str, ...]
    """The names of the identified `ancestors`, without consecutive duplicates."""
    unit: str | None
    """A systemd unit, or `cron` for a process that any scheduler started."""
    container: str | None
    ancestors: tuple[Application, ...] = ()
    """The application of each ancestor process, the parent first."""


@clear_on_reload
@lru_cache(maxsize=256)
def resolve_lineage(process: Process) -> Lineage:
    app = identify_application(process)
    ancestor_apps = tuple(map(_identify_ancestor, process.ancestors))
    ancestor_names = tuple(name for name, _ in groupby(ancestor.name for ancestor in ancestor_apps if ancestor.key))
    is_scheduled = any(get_program_class(name) == "scheduler" for name in ancestor_names)
    return Lineage(
        actor=Actor(app, _find_behalf_app(process) if _is_tool(process, app) else None),
        ancestor_names=ancestor_names,
        unit="cron" if is_scheduled else _parse_unit(process.cgroup),
        container=process.container or _parse_container(process.cgroup),
        ancestors=ancestor_apps,
    )


def is_shell_on_socket(process: Process) -> bool:
    """Return whether `process` is a shell or a shell's child, and its standard input is a network socket.

    A child counts because it inherits the shell's socket, and may be the first to write to it.
    """
    paths = (process.path, process.parent_path)
    return process.is_stdin_socket and any(get_runtime(posixpath.basename(path)) == "shell" for path in paths)


def is_general_purpose(app: Application) -> bool:
    """Return whether `app` is a tool or an interpreter without a script, whose traffic depends on its caller."""
    name = app.base_name or app.name
    return get_program_class(name) == "tool" or bool(get_runtime(name))


def _parse_unit(cgroup: str) -> str | None:
    """Return the systemd service in `cgroup`, without the instance name of a template unit."""
    match = _UNIT_CGROUP.search(cgroup)
    return f"{match[1]}{'@' if match[2] else ''}.service" if match else None


def _parse_container(cgroup: str) -> str | None:
    """Return the short container id or the LXC container name in `cgroup`."""
    match = _CONTAINER_CGROUP.search(cgroup)
    return (match[1] or match[2]) if match else None


@lru_cache(maxsize=256)
def _identify_ancestor(ancestor: Ancestor) -> Application:
    """Return the application of `ancestor`.

    If an interpreter exited before its arguments were read, a shell's open script or the process name replaces them.
    """
    process = ancestor.to_process()
    executable_app = identify_application(process._replace(args=()))
    runtime = get_runtime(executable_app.name)
    if ancestor.args or not runtime:
        return identify_application(process)
    if runtime != "shell":
        return identify_application(process._replace(args=(ancestor.name,)))
    if ancestor.script_path:
        return identify_application(process._replace(args=(executable_app.name, ancestor.script_path)))
    return executable_app


def _is_tool(process: Process, app: Application) -> bool:
    """Return whether `process`, whose application is `app`, can run on behalf of an ancestor."""
    is_bare_runtime = get_runtime(app.name) and not find_launch_target(app.name, process.args)[1]
    return not process.is_tunnel and bool(is_bare_runtime or get_program_class(app.name) == "tool")


def _find_behalf_app(process: Process) -> Application | None:
    """Return the nearest ancestor that is a script or an application.

    Return None if an interactive shell, a terminal, a supervisor or an unidentified process is nearer.
    """
    for ancestor in process.ancestors:
        app = _identify_ancestor(ancestor)
        runtime = get_runtime(app.name)
        program_class = get_program_class(app.name)
        is_interactive = runtime in ("shell", "powershell") and is_interactive_shell(ancestor.args)
        has_unknown_script = runtime not in ("", "shell") and not ancestor.args
        if is_interactive or has_unknown_script or not app.key or program_class in ("supervisor", "terminal"):
            return None
        if not (runtime or program_class in ("tool", "wrapper", "shell")):
            return app
    return None
