"""Group scripts and helpers under the application that starts them.

A program's *lineage* is its application, followed by the ancestors that it works for. An application is a child of
another if that one is in all its lineages. So a hook belongs to git, while curl, which many programs start, belongs
to none.
"""

import re
from collections.abc import Callable, Iterable, Sequence

from netappmine.attribution.identity import is_script
from netappmine.catalog.programs import get_program_class
from netappmine.model.applications import Actor, Application

_USER_LAUNCHER_CLASSES = ("terminal", "launcher", "supervisor", "scheduler", "system-service", "remote-execution")
"""These start unrelated programs for the user or the system, so a lineage ends before them."""
_INTERMEDIATE_CLASSES = ("shell", "interpreter", "wrapper")
_SHELL_CALLER_CLASSES = ("build-tool", "package-manager", "tool")
"""These run their own commands through a shell. Any other parent of a shell may be a terminal or an editor."""
_STANDALONE_CLASSES = ("browser", "mail", "calls", "document-viewer", "editor")
"""These work for the user, even if another application opens them."""
_PACKAGE_DIRECTORY = re.compile(r".*/(?:node_modules|site-packages|dist-packages)/((?:@[^/]+/)?[^/.][^/]*)/")


def build_lineage(
    actor: Actor, ancestors: Iterable[Application], is_desktop_app: Callable[[Application], bool]
) -> list[Application]:
    """Return the application of `actor`, and those of its `ancestors` (nearest first) that it works for."""
    lineage = [actor.app]
    is_beyond_shell = False
    for ancestor in ancestors:
        program_class = get_program_class(ancestor.base_name or ancestor.name)
        if program_class in _INTERMEDIATE_CLASSES:
            is_beyond_shell |= program_class == "shell"
            continue
        can_call_shell = program_class in _SHELL_CALLER_CLASSES or is_script(ancestor)
        is_unrelated = program_class in _USER_LAUNCHER_CLASSES or (is_beyond_shell and not can_call_shell)
        child = lineage[-1]
        if is_unrelated and (ancestor != actor.behalf or program_class == "launcher"):
            break
        if get_program_class(child.base_name or child.name) in _STANDALONE_CLASSES or is_desktop_app(child):
            break
        lineage.append(ancestor)
        is_beyond_shell = False
    return lineage


def find_groups(lineages: Iterable[Sequence[str]]) -> dict[str, str]:
    """Return the group of each child: its outermost parent. `lineages` holds application names."""
    common_ancestors: dict[str, list[str]] = {}
    for lineage in lineages:
        for index, name in enumerate(lineage):
            ancestors = [ancestor for ancestor in lineage[index + 1 :] if ancestor != name]
            common_ancestors[name] = [
                ancestor for ancestor in common_ancestors.get(name, ancestors) if ancestor in ancestors
            ]

    def find_group(name: str) -> str:
        """The recursion ends, because the outermost of two applications in a lineage lacks the other as ancestor."""
        return find_group(common_ancestors[name][0]) if common_ancestors[name] else name

    return {name: find_group(name) for name, ancestors in common_ancestors.items() if ancestors}


def find_script_package(path: str | None) -> str | None:
    """Return the npm or Python package that contains the script at `path`, if there is one."""
    match = _PACKAGE_DIRECTORY.match(path or "")
    return match[1] if match else None
