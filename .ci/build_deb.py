"""Build the Debian package in dist/, and print its path. It needs dpkg-deb and libbpf1.

Usage: uv run python .ci/build_deb.py [WHEEL]

Debian's Python is too old, so the package installs a copy of the running interpreter in /opt/netappmine.
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from netappmine.system.desktop_integration import SYSTEM_MENU_ENTRY_PATH, format_menu_entry
from netappmine.system.qt_libraries import QT_LIBRARY_PACKAGES, X11_LIBRARY_PACKAGES
from netappmine.system.runtime_copy import copy_contents, copy_interpreter, get_stdlib_path
from ui.widgets.icons import build_logo_svg

PROJECT_ROOT = Path(__file__).parents[1]
INSTALL_PREFIX = Path("/opt/netappmine")
LAUNCHER_PATH = Path("/usr/bin/netappmine")
UNUSED_PYSIDE_PATTERNS = ("Qt/qml", "Qt/translations", "Qt/metatypes", "Qt/libexec", "include", "typesystems", "*.pyi")
UNUSED_QT_MODULES = ("Quick", "Qml", "Designer", "Labs", "Help", "Sql", "Test", "UiTools", "Lottie")
CONTROL_TEMPLATE = """\
Package: netappmine
Version: {version}
Architecture: {architecture}
Maintainer: The NetAppMine project
Installed-Size: {installed_kilobytes}
Depends: libc6 (>= 2.34), libelf1, {qt_dependencies}
Recommends: pkexec
Section: net
Priority: optional
Description: learns what your programs habitually do on the network
 It reports what changes and who is behind it, and lets you stop it.
"""
# The service gives its user access to every connection, so postinst sets it up only for the administrator who ran
# sudo or pkexec. On an upgrade ($2 is the previous version), or if that user is unknown or root, it only updates a
# service that already exists.
MAINTAINER_SCRIPTS = {
    "postinst": """\
[ "$1" = configure ] && [ -d /run/systemd/system ] || exit 0
user="${SUDO_UID:-$PKEXEC_UID}"
if [ -n "$2" ] || [ "${user:-0}" = 0 ]; then
    netappmine service install --existing
else
    netappmine service install --user "$user"
fi || echo "The service is not set up. Run: netappmine service install" >&2
""",
    "prerm": '[ "$1" != remove ] || netappmine service uninstall --existing\n',
    "postrm": f'[ "$1" != remove ] || rm -rf {INSTALL_PREFIX}\n',
}


def run_command(*arguments: object) -> str:
    """Run a command in the project's root directory, and return its standard output."""
    command = list(map(str, arguments))
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=PROJECT_ROOT).stdout


def write_file(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


def install_wheel(wheel_path: Path, site_packages: Path) -> None:
    """Install the wheel and the locked versions of its dependencies in `site_packages`."""
    with tempfile.TemporaryDirectory() as directory:
        requirements_path = Path(directory, "requirements.txt")
        run_command("uv", "export", "--frozen", "--no-dev", "--no-emit-project", "--no-hashes", "-o", requirements_path)
        install_options = ("-q", "--link-mode=copy", "--target", site_packages)
        run_command("uv", "pip", "install", *install_options, "-r", requirements_path, wheel_path)


def delete_unused_files(site_packages: Path) -> None:
    """Delete the unused parts of Qt, and the installer's files, which contain paths of the build machine."""
    patterns = [
        "bin",
        ".lock",
        "netappmine-*/direct_url.json",
        *(f"PySide6/{pattern}" for pattern in UNUSED_PYSIDE_PATTERNS),
        *(f"PySide6/**/*Qt*{name}*" for name in UNUSED_QT_MODULES),
    ]
    run_command("rm", "-rf", *(path for pattern in patterns for path in site_packages.glob(pattern)))


def install_runtime(staging_prefix: Path, wheel_path: Path) -> Path:
    """Put the interpreter, the wheel and libbpf in `staging_prefix`. Return the interpreter's installed path."""
    interpreter_path = copy_interpreter(staging_prefix)
    stdlib_directory = staging_prefix / sys.platlibdir / get_stdlib_path().name
    site_packages = stdlib_directory / "site-packages"
    install_wheel(wheel_path, site_packages)
    delete_unused_files(site_packages)

    libbpf_files = run_command("dpkg", "-L", "libbpf1").splitlines()
    libbpf_path = next(Path(line) for line in libbpf_files if line.endswith("libbpf.so.1"))
    copy_contents(libbpf_path, staging_prefix / "lib/libbpf.so.1")
    compileall.compile_dir(
        stdlib_directory, quiet=2, workers=0, stripdir=staging_prefix, prependdir=INSTALL_PREFIX, force=True
    )
    return INSTALL_PREFIX / interpreter_path.relative_to(staging_prefix)


def write_package_files(staging_root: Path, wheel_path: Path) -> None:
    """Write every file that the package installs, with `staging_root` in place of the root directory."""
    interpreter_path = install_runtime(staging_root / INSTALL_PREFIX.relative_to("/"), wheel_path)
    launcher_script = f'#!/bin/sh\nexec {interpreter_path} -I -m netappmine "$@"\n'
    write_file(staging_root / LAUNCHER_PATH.relative_to("/"), launcher_script, mode=0o755)
    write_file(staging_root / SYSTEM_MENU_ENTRY_PATH.relative_to("/"), format_menu_entry([str(LAUNCHER_PATH)]))
    write_file(staging_root / "usr/share/icons/hicolor/scalable/apps/netappmine.svg", build_logo_svg())
    doc_directory = staging_root / "usr/share/doc/netappmine"
    write_file(doc_directory / "copyright", (PROJECT_ROOT / "LICENSE").read_text())
    shutil.copy("/usr/share/doc/libbpf1/copyright", doc_directory / "copyright.libbpf")


def build_package(staging_root: Path, wheel_path: Path) -> Path:
    """Return the path of the new package."""
    write_package_files(staging_root, wheel_path)
    version = wheel_path.name.split("-")[1]
    architecture = run_command("dpkg", "--print-architecture").strip()
    control_text = CONTROL_TEMPLATE.format(
        version=version,
        architecture=architecture,
        installed_kilobytes=run_command("du", "-sk", staging_root).split()[0],
        qt_dependencies=", ".join((QT_LIBRARY_PACKAGES | X11_LIBRARY_PACKAGES).values()),
    )
    write_file(staging_root / "DEBIAN/control", control_text)
    for name, script in MAINTAINER_SCRIPTS.items():
        write_file(staging_root / "DEBIAN" / name, f"#!/bin/sh\nset -e\n{script}", mode=0o755)

    package_path = PROJECT_ROOT / f"dist/netappmine_{version}_{architecture}.deb"
    package_path.parent.mkdir(exist_ok=True)
    run_command("chmod", "-R", "go-w,a+rX", staging_root)
    run_command("dpkg-deb", "--root-owner-group", "-Zzstd", "--build", staging_root, package_path)
    return package_path


def build_wheel(output_directory: Path) -> Path:
    run_command("uv", "build", "-q", "--wheel", "-o", output_directory)
    return next(output_directory.glob("*.whl"))


def main() -> None:
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as directory:
        wheel_path = Path(sys.argv[1]).absolute() if len(sys.argv) > 1 else build_wheel(Path(directory))
        print(build_package(Path(directory, "root"), wheel_path))


if __name__ == "__main__":
    main()
