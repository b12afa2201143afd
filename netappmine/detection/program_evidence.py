"""Evidence about a program that needs no baseline: its file, its name, its class, and how it was started."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from netappmine.attribution.identity import is_script
from netappmine.attribution.launchers import get_runtime
from netappmine.attribution.lineage import is_general_purpose
from netappmine.attribution.locations import (
    classify_program_location,
    find_catalog_entry,
    is_concealed,
    is_installation_directory,
    is_trusted_location,
)
from netappmine.catalog.loading import clear_on_reload
from netappmine.catalog.programs import find_program, get_program_class
from netappmine.model.applications import Actor, Application, Program
from netappmine.model.evidence import Evidence
from netappmine.model.program_classes import ProgramClass

MIN_SUSPECT_WEIGHT = 2
MAX_ANCESTOR_DEPTH = 4

_PROGRAM_FAMILIES = ("program", "name", "launch")
_ARGUMENT_TRAITS = ("encoded-code", "hidden-window", "shell-relay", "remote-argument")
"""The invocation traits that are also evidence codes."""
_INTERMEDIATE_CLASSES = ("shell", "interpreter", "wrapper", "tool")
_IMITATED_CLASSES = ("browser", "mail", "calls", "document-viewer")
_SCRIPT_LOCATIONS = ("temporary", "downloads", "share", "data", "memory")
"""Users keep their own scripts in the other locations."""
_WORK_LOCATIONS = ("temporary", "desktop", "home", "dot-directory", "unpackaged")
"""The evidence that a program has when the user has just built or unpacked it."""
_DEPENDENCY_DIRECTORY = re.compile(r"/(node_modules|site-packages)/")
# A bidirectional control character, or a document's extension before or instead of an executable's.
_DECEPTIVE_FILE_NAME = re.compile(
    r"[\u202a-\u202e\u2066-\u2069]|\.(pdf|docx?|xlsx?|pptx?|odt|rtf|txt|jpe?g|png|mp[34]|zip)\s*(\.\w{2,3})?$|\.(scr|pif)$",
    re.IGNORECASE,
)


class ProgramAssessment(NamedTuple):
    evidence: tuple[Evidence, ...]
    """The strongest first."""
    program_class: ProgramClass | None
    is_installed: bool
    """The actor is installed software, and not a user's file or a script's tool."""
    is_suspect: bool
    """Some item has `MIN_SUSPECT_WEIGHT`, so the program is reported whatever it contacts."""

    def has_evidence(self, *codes: str) -> bool:
        return any(item.code in codes for item in self.evidence)


@clear_on_reload
@lru_cache(maxsize=512)
def assess_program(actor: Actor, program: Program) -> ProgramAssessment:
    app = actor.app._replace(path=program.path or actor.app.path)
    entry = None if app.is_tunnel else find_catalog_entry(app)
    program_class = entry.program_class if entry else None
    is_installed = _is_installed(app, program.origin) and (not actor.behalf or _is_installed(actor.behalf, None))
    evidence = [
        *_iter_file_evidence(app, program.origin),
        *_iter_name_evidence(app, program.origin),
        *_iter_class_evidence(app, program, program_class),
    ]
    if actor.behalf and (is_script(actor.behalf) or not is_trusted_location(actor.behalf.path)):
        evidence += _iter_file_evidence(actor.behalf, None)
    if _is_install_script(actor, program):
        evidence.append(Evidence("install-script"))
    evidence += _find_parent_evidence(app, program, program_class, evidence)
    evidence += _iter_argument_evidence(app, program)
    evidence += _find_mitigations(actor, program, program_class, evidence)
    evidence.sort(key=lambda item: (-item.weight, item.type.family == "program"))
    return ProgramAssessment(tuple(evidence), program_class, is_installed, has_suspect_program(evidence))


def has_suspect_program(evidence: list[Evidence]) -> bool:
    return any(item.weight >= MIN_SUSPECT_WEIGHT and item.type.family in _PROGRAM_FAMILIES for item in evidence)


def _is_installed(app: Application, origin: str | None) -> bool:
    """If `origin` is unknown, as in a capture file, the path and the catalog decide."""
    if origin in ("packaged", "unpackaged", "modified", "memory"):
        return origin == "packaged"
    if not app.path or is_installation_directory(app.path):
        return not (is_script(app) and _is_module(app) and find_catalog_entry(app) is None)
    return is_trusted_location(app.path) and find_catalog_entry(app) is not None


def _is_module(app: Application) -> bool:
    """Return whether the script `app` is known by a module name or a title, so that its path is its interpreter's."""
    return "/" not in app.key.partition("@")[0]


def _iter_file_evidence(app: Application, origin: str | None) -> Iterator[Evidence]:
    path = app.path or ""
    if origin in ("memory", "modified"):
        yield Evidence(origin, path)
    elif origin == "deleted" and classify_program_location(path) != "temporary" and not is_installation_directory(path):
        yield Evidence(origin, path)  # an update deletes an installed file, and a build its temporary one
    if origin == "packaged" or not path:
        return
    location = classify_program_location(path)
    if location in ("hidden", "temporary") and is_concealed(path):
        yield Evidence("hidden", path)
    elif location in _SCRIPT_LOCATIONS or (location in ("desktop", "home") and not is_script(app)):
        yield Evidence(location, path)
    elif location == "hidden" and not is_script(app):
        yield Evidence("dot-directory", path)
    elif not _is_installed(app, origin):
        yield Evidence("unpackaged", app.name if is_script(app) else path)


def _iter_name_evidence(app: Application, origin: str | None) -> Iterator[Evidence]:
    path = app.path
    if not path or origin == "packaged" or app.is_tunnel or is_installation_directory(path):
        return
    if _DECEPTIVE_FILE_NAME.search(posixpath.basename(path)):
        yield Evidence("deceptive-name", path)
    name = app.base_name or app.name
    if (entry := find_program(name)) is None or (is_script(app) and is_trusted_location(path)):
        return
    if entry.directories:
        is_same_platform = entry.directories[0].startswith("/") == path.startswith("/")
        is_borrowed = not is_trusted_location(path) or (is_same_platform and not entry.is_expected_path(path))
    else:
        is_misplaced = is_concealed(path) or classify_program_location(path) == "data"
        is_borrowed = is_misplaced and entry.program_class in _IMITATED_CLASSES
    if is_borrowed:
        yield Evidence("borrowed-name", name)


def _iter_class_evidence(app: Application, program: Program, program_class: ProgramClass | None) -> Iterator[Evidence]:
    if is_script(app):
        return
    if program_class in ("offline-utility", "script-host", "admin-tool"):
        yield Evidence(program_class)
    elif program_class == "remote-execution":
        yield Evidence("remote-session")
    elif program_class == "interpreter":
        # PowerShell has a command that reads code from any source, so its arguments show little.
        is_powershell = (app.base_name or app.name).lower().startswith(("powershell", "pwsh"))
        if is_powershell or _runs_inline_code(app, program):
            yield Evidence("interpreter")


def _runs_inline_code(app: Application, program: Program) -> bool:
    traits = program.invocation_traits
    if "encoded-code" in traits:
        return True
    return (
        "inline-code" in traits and get_runtime(app.base_name or app.name) != "shell" and not _is_worker(app, program)
    )


def _is_worker(app: Application, program: Program) -> bool:
    """Return whether an interpreter started another copy of itself, as Python's multiprocessing does."""
    runtime = get_runtime(app.base_name or app.name)
    return runtime not in ("", "shell", "powershell") and program.parent == program.executable


def _is_install_script(actor: Actor, program: Program) -> bool:
    script = actor.behalf
    if script and is_script(script) and find_catalog_entry(script) is None:
        return "install-step" in program.invocation_traits or bool(_DEPENDENCY_DIRECTORY.search(script.path or ""))
    return "install-step" in program.invocation_traits


def _iter_argument_evidence(app: Application, program: Program) -> Iterator[Evidence]:
    if program.is_shell_on_socket:
        yield Evidence("socket-shell")
    yield from (Evidence(trait) for trait in program.invocation_traits if trait in _ARGUMENT_TRAITS)
    if "inline-code" in program.invocation_traits and _runs_inline_code(app, program):
        yield Evidence("inline-code")


def _find_parent_evidence(
    app: Application, program: Program, program_class: ProgramClass | None, evidence: list[Evidence]
) -> list[Evidence]:
    """Return the evidence from the nearest ancestor that the catalog knows, other than shells and tools.

    A viewer also starts its own helpers, and a browser for a link, so what counts depends on the child's `evidence`.
    """
    ancestors = ((name, get_program_class(name)) for name in program.ancestor_names[:MAX_ANCESTOR_DEPTH])
    name, parent_class = next((pair for pair in ancestors if pair[1] not in (None, *_INTERMEDIATE_CLASSES)), ("", None))
    if _is_worker(app, program) or name.lower() == app.name.lower():
        return []
    is_suspect = has_suspect_program(evidence)
    can_run_anything = is_suspect or is_general_purpose(app)
    is_unknown_file = program_class is None and bool(evidence) and name in program.ancestor_names[:1]
    match parent_class:
        case "document-viewer" | "mail" if can_run_anything or is_unknown_file:
            return [Evidence("exposed-parent", name)]
        case "document-viewer" | "mail" if program_class in ("package-manager", "admin-tool"):
            return [Evidence("exposed-parent", name)]
        case "server" if can_run_anything:
            return [Evidence("exposed-parent", name)]
        case "remote-execution" if can_run_anything or program_class is None:
            return [Evidence("unusual-parent", name)]
        case "script-host" | "offline-utility" if can_run_anything:
            return [Evidence("unusual-parent", name)]
        case "browser" | "archiver" | "calls" if is_suspect:
            return [Evidence("browser-parent", name)]
    return []


def _find_mitigations(
    actor: Actor, program: Program, program_class: ProgramClass | None, evidence: list[Evidence]
) -> list[Evidence]:
    """Return how the user's own work explains `evidence`. It explains only the codes that such work produces."""
    codes = {item.code for item in evidence} - {"interpreter", "inline-code", "admin-tool", "remote-argument"}
    mitigations = []
    if "typed" in program.invocation_traits:
        is_command = is_general_purpose(actor.app) or program_class in ("diagnostic", "admin-tool")
        if is_command and not actor.behalf and codes <= {"unpackaged"}:
            mitigations.append(Evidence("typed"))
        elif codes and codes.issubset(_WORK_LOCATIONS):
            mitigations.append(Evidence("started-by-hand"))
    if codes.issubset((*_WORK_LOCATIONS, "script-host")) and (tool_name := _find_development_parent(actor, program)):
        mitigations += [Evidence("development", tool_name)] if evidence else []
    return mitigations


def _find_development_parent(actor: Actor, program: Program) -> str:
    """Return the name of the editor or build tool that started the actor, or an empty string."""
    for name in program.ancestor_names[:MAX_ANCESTOR_DEPTH]:
        parent_class = get_program_class(name)
        if parent_class in ("build-tool", "editor") or name == "dotnet":
            return name
        if parent_class not in _INTERMEDIATE_CLASSES and name not in actor.names:
            break
    return ""
