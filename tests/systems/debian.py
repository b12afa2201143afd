"""Boot an emulated Debian with no network, and install, use, upgrade and remove NetAppMine in it.

Usage, as root: uv run python -m tests.systems.debian [DIRECTORY]. It needs mmdebstrap, e2fsprogs and
qemu-system-x86. DIRECTORY caches the base system and the wheels. The guest runs `in_guest.py`.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from netappmine.system.qt_libraries import QT_LIBRARY_PACKAGES, X11_LIBRARY_PACKAGES
from netappmine.system.runtime_copy import copy_interpreter
from tests.support.paths import PROJECT_ROOT, SCRIPTS_DIRECTORY

PREVIOUS_RELEASE_COMMIT = "72c68df"
SUCCESS_LINE = "Everything passed."
GUEST_PACKAGES = [
    *("linux-image-amd64", "systemd-sysv", "udev", "dbus", "dbus-user-session", "libpam-systemd"),
    *("sudo", "polkitd", "pkexec", "curl", "iproute2", "procps", "python3", "libbpf1", "fonts-dejavu-core"),
    *("wireguard-tools", "nftables", "git", "npm", "python3-pip"),
    *(QT_LIBRARY_PACKAGES | X11_LIBRARY_PACKAGES).values(),
]
GUEST_FILES = {
    "etc/fstab": "/dev/vda / ext4 defaults 0 0\n",
    "etc/hostname": "guest\n",
    "etc/hosts": "127.0.0.1 localhost guest\n",
    "etc/sudoers.d/user": "user ALL=(root) NOPASSWD: ALL\n",
    # Authorize pkexec without a password prompt.
    "etc/polkit-1/rules.d/00-authorize.rules": """polkit.addRule(function(action, subject) {
        if (action.id == "org.freedesktop.policykit.exec") return polkit.Result.YES; });""",
    "etc/systemd/system/scenario.service": """[Unit]
After=multi-user.target
[Service]
ExecStart=/usr/bin/python3 -u /artifacts/in_guest.py
StandardOutput=file:/dev/ttyS0
StandardError=inherit
""",
}
QEMU_COMMAND = "timeout 3000 qemu-system-x86_64 -accel tcg -cpu Nehalem -m 3G -nic none -display none -serial stdio"


def run_command(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


def build_previous_release(artifacts):
    """Build an uncompiled wheel of the previous release."""
    source = artifacts.parent / "previous"
    extract = f'mkdir -p "$0" && git archive {PREVIOUS_RELEASE_COMMIT} | tar -xC "$0"'
    run_command("sh", "-c", extract, source, cwd=PROJECT_ROOT)
    build_options = ("-q", "--wheel", "--python", sys.executable, "-o", artifacts / "previous")
    run_command("uv", "build", *build_options, source, env=os.environ | {"CC": "false"})


def download_dependencies(artifacts):
    requirements = artifacts / "requirements.txt"
    export_options = ("-q", "--no-dev", "--no-emit-project", "--no-hashes")
    run_command("uv", "export", *export_options, "-o", requirements, cwd=PROJECT_ROOT)
    pip_command = ("uvx", "-q", "--python", sys.executable, "pip")
    run_command(*pip_command, "download", "-q", "-d", artifacts / "wheels", "-r", requirements)


def build_current_release(artifacts):
    """Build the wheel and the Debian package of the checkout, unless they are newer than its sources."""
    modification_times = [
        path.stat().st_mtime
        for directory in (".ci", "capture", "netappmine", "ui")
        for path in PROJECT_ROOT.glob(f"{directory}/**/*")
        if path.suffix in (".py", ".pxd", ".o", ".toml", ".sql")
    ]
    package = artifacts / "netappmine.deb"
    if not package.exists() or package.stat().st_mtime < max(modification_times):
        shutil.rmtree(artifacts / "latest", ignore_errors=True)
        run_command("uv", "build", "-q", "--wheel", "-o", artifacts / "latest", PROJECT_ROOT)
        run_command(sys.executable, PROJECT_ROOT / ".ci/build_deb.py", *(artifacts / "latest").glob("*.whl"))
        shutil.copy(max(PROJECT_ROOT.glob("dist/*.deb"), key=os.path.getmtime), package)


def prepare_artifacts(artifacts):
    """Fill the directory `artifacts` with everything that the guest installs or runs."""
    if not (artifacts / "previous").exists():
        build_previous_release(artifacts)
    download_dependencies(artifacts)
    build_current_release(artifacts)
    shutil.copy(os.environ["UV"], artifacts / "uv")
    shutil.copy(Path(__file__).with_name("in_guest.py"), artifacts)
    for script_name in ("traffic.py", "packages.py"):
        shutil.copy(SCRIPTS_DIRECTORY / script_name, artifacts)


def build_disk_image(work_directory):
    base = work_directory / "base"
    root = work_directory / "root"
    disk_image = work_directory / "disk.img"
    if not base.exists():
        include_option = f"--include={','.join(GUEST_PACKAGES)}"
        run_command("mmdebstrap", "--quiet", "--variant=minbase", include_option, "bookworm", base)
    shutil.rmtree(root, ignore_errors=True)
    run_command("cp", "-a", base, root)
    run_command("cp", "-a", work_directory / "artifacts", root)
    for relative_path, text in GUEST_FILES.items():
        (root / relative_path).write_text(text)
    run_command("chroot", root, "useradd", "--create-home", "--uid=1000", "user")
    run_command("chroot", root, "systemctl", "-q", "add-wants", "multi-user.target", "scenario.service")
    run_command("chroot", root, "systemctl", "-q", "mask", "serial-getty@ttyS0.service")
    copy_interpreter(root / "home/user/python")  # uv also keeps its interpreters in the user's home directory
    run_command("chown", "-R", "1000:1000", root / "home/user")
    disk_image.unlink(missing_ok=True)
    run_command("mke2fs", "-q", "-t", "ext4", "-d", root, disk_image, "6G")
    return disk_image


def main(work_directory="build/guest"):
    work_directory = Path(work_directory).absolute()
    prepare_artifacts(work_directory / "artifacts")
    disk_image = build_disk_image(work_directory)
    boot_directory = work_directory / "base/boot"
    command = [
        *QEMU_COMMAND.split(),
        *("-kernel", *boot_directory.glob("vmlinuz-*"), "-initrd", *boot_directory.glob("initrd.img-*")),
        *("-append", "root=/dev/vda rw console=ttyS0 quiet loglevel=1 mitigations=off"),
        *("-drive", f"file={disk_image},format=raw,if=virtio,cache=unsafe"),
    ]
    has_passed = False
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, errors="replace"
    ) as guest:
        for line in map(str.rstrip, guest.stdout):
            print(line, flush=True)
            has_passed |= line == SUCCESS_LINE
    sys.exit(0 if has_passed else 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
