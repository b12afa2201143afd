"""Identify the application that a process belongs to.

An application's key must be stable across restarts, updates and random mount points. It must also distinguish two
programs that share a name, and two scripts that share an interpreter.
"""

import posixpath
import re
from functools import lru_cache

from capture.process import DELETED_SUFFIX, Process
from netappmine.attribution.launchers import LAUNCHERS, find_launch_target, get_first_class_path_entry
from netappmine.concepts.stable_paths import get_stable_name, get_stable_path
from netappmine.model.applications import TUNNEL_KEY_PREFIX, UNKNOWN_APP, Application

# A file in Flatpak's installation directory. The path is relative to its file system, so it may lack /var or /home.
_FLATPAK_FILE = re.compile(r"(?:/lib|/share|^)/flatpak/(app|runtime)/([^/]+)/[^/]+/[^/]+/[0-9a-f]{64}/files/")
_FLATPAK_SCOPE = re.compile(r"/app-flatpak-([^/]+)-\d+\.scope")
_SNAP_DIRECTORY = re.compile(r"/snap/([^/]+)/")
_RUNTIME_SNAP_NAME = re.compile(r"core\d*|snapd|gnome-.*|kf\d-.*")
_MACOS_BUNDLE = re.compile(r"(.*?/([^/]+)\.app)/Contents/")
# A file name in Nix's wrapper convention, or with an extension that only marks it as executable.
_DECORATED_FILE_NAME = re.compile(r"^\.(.+)-wrapped_*$|^(.+)\.(?:exe|appimage)$", re.IGNORECASE)
# Module names, class names and path components that unrelated projects share.
_GENERIC_MODULE_NAME = re.compile(
    r"(main|app|application|server|cli|run|bot|worker|api|src)(\..+)?|(.+\.)?(Main|App|Application|Bootstrap|\w*Launcher)"
)
_GENERIC_PATH_COMPONENT = re.compile(
    r"(__main__|main|index|app|cli)\.(py|[cm]?js|asar)|app|resources|lib|dist|src|bin|out"
)
_NON_SCRIPT_RUNTIMES = ("electron", "wine", "java", "dotnet")


@lru_cache(maxsize=1024)
def identify_application(process: Process | None) -> Application:
    if process and process.is_tunnel:
        carrier = identify_application(process._replace(is_tunnel=False))
        name = f"{carrier.name} (tunnel)" if carrier.key else "(tunnel)"
        return Application(TUNNEL_KEY_PREFIX + carrier.key, name, carrier.path)
    if process is None or not (process.path or process.name):
        return UNKNOWN_APP
    if not process.path:
        return Application(f"name:{process.name}", process.name, None)
    executable = _normalize_separators(process.path.removesuffix(DELETED_SUFFIX))
    return (
        _identify_flatpak(executable, process) or _identify_appimage(process) or _identify_program(executable, process)
    )


def is_script(app: Application) -> bool:
    """Return whether `app` is a script or module that an interpreter runs."""
    runtime, separator, _ = app.key.partition(":")
    return bool(separator) and runtime in LAUNCHERS and runtime not in _NON_SCRIPT_RUNTIMES


def get_executable_name(process: Process) -> str:
    """Return the name of the executable of `process`, which for a script is its interpreter."""
    return _get_program_name(_normalize_separators(process.path.removesuffix(DELETED_SUFFIX))) or process.name


def _identify_flatpak(executable: str, process: Process) -> Application | None:
    """Return the Flatpak application of `process`, or None if it runs no file of a Flatpak installation.

    Many applications share a runtime's files, so for those the sandbox's cgroup gives the application id.
    """
    file_match = _FLATPAK_FILE.search(process.origin)
    if not (file_match and executable.startswith(("/app/", "/usr/", "/newroot/"))):
        return None
    if file_match[1] == "app":
        app_id = file_match[2]
    elif scope_match := _FLATPAK_SCOPE.search(process.cgroup):
        app_id = scope_match[1].replace("\\x2d", "-")
    else:
        return None
    return Application(f"flatpak:{app_id}", app_id, executable)


def _identify_appimage(process: Process) -> Application | None:
    """Return the AppImage that `process` runs from, or None.

    The FUSE mount's source names the image, but often not its directory. Any process can set the `APPIMAGE` variable,
    so that supplies the directory only if it agrees with the mount.
    """
    image_path = process.fuse_source
    if not (image_path and "/.mount_" in process.path):
        return None
    declared_path = dict(process.environment).get("APPIMAGE", "")
    if image_path in (declared_path, posixpath.basename(declared_path)):
        image_path = declared_path
    elif not image_path.lower().endswith(".appimage"):
        return None
    return Application(f"appimage:{get_stable_path(image_path)}", _get_program_name(image_path), image_path)


def _identify_program(executable: str, process: Process) -> Application:
    """Return the snap, module, script, macOS bundle or plain executable that `process` runs."""
    runtime, target = find_launch_target(_get_program_name(executable), process.args)
    target = _normalize_separators(target)
    is_named_target = target.startswith(":")  # a module, a class or a process title
    if target and not is_named_target and not re.match(r"[A-Za-z]:/", target):
        target = _resolve_path(target, process)
    program_path = target if target and not is_named_target else executable
    snap_match = _SNAP_DIRECTORY.match(get_stable_path(program_path))
    if snap_match and not _RUNTIME_SNAP_NAME.fullmatch(snap_match[1]):
        return Application(f"snap:{snap_match[1]}", snap_match[1], program_path)
    if is_named_target:
        return _identify_module(runtime, target.removeprefix(":"), executable, process)
    if target:
        return Application(f"{runtime}:{get_stable_path(target)}", _get_script_name(target), target)
    if (bundle_match := _MACOS_BUNDLE.match(executable)) and "/Contents/Developer/" not in executable:
        return Application(get_stable_path(bundle_match[1]), bundle_match[2], bundle_match[1])
    return Application(get_stable_path(executable), _get_program_name(executable), executable)


def _identify_module(runtime: str, module_name: str, executable: str, process: Process) -> Application:
    """Return the application for a module, class or title. A generic name is qualified with its project's directory."""
    key = f"{runtime}:{module_name}"
    if _GENERIC_MODULE_NAME.fullmatch(module_name) and (directory := _get_project_directory(process)):
        name = f"{_get_script_name(directory)}/{module_name}"
        return Application(f"{key}@{get_stable_path(directory)}", name, executable)
    return Application(key, module_name, executable)


def _get_project_directory(process: Process) -> str:
    """Return the directory from which `process` loads its module or class, or an empty string if it is unknown."""
    entry = _normalize_separators(get_first_class_path_entry(process.args))
    directory = _resolve_path(posixpath.dirname(entry) if entry.endswith((".jar", "*")) else entry, process)
    return "" if directory in (".", "/") else directory


def _resolve_path(path: str, process: Process) -> str:
    """Resolve `path` against the working directory of `process`, without accessing the file system."""
    return posixpath.normpath(posixpath.join(_normalize_separators(process.cwd), path))


def _normalize_separators(path: str) -> str:
    """Replace backslashes with slashes, except in an absolute POSIX path, where they are ordinary characters."""
    return path if path.startswith("/") else path.replace("\\", "/")


def _get_program_name(path: str) -> str:
    """Return the file name of `path` without its version, build id, wrapper affixes and `.exe` or `.AppImage`."""
    file_name = posixpath.basename(path)
    if match := _DECORATED_FILE_NAME.match(file_name):
        file_name = match[1] or match[2]
    return get_stable_name(file_name) or path


def _get_script_name(path: str) -> str:
    """Return the name of the script at `path`. A generic one, such as `main.js`, is named after its project."""
    specific_components = [name for name in path.split("/") if name and not _GENERIC_PATH_COMPONENT.fullmatch(name)]
    file_name = posixpath.basename(path)
    if not specific_components or specific_components[-1] == file_name:
        return _get_program_name(path)
    project_name = _get_program_name(specific_components[-1])
    return project_name if file_name.endswith(".asar") or "." not in file_name else f"{project_name}/{file_name}"
