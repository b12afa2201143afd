"""Run the portable tests on Windows' own Python, under Wine, with no network.

Usage, as root: uv run python -m tests.systems.wine [DIRECTORY [PYTEST_ARGUMENT]...]. It needs wine64 and
micromamba. The code runs uncompiled, and live capture is not tested.
"""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.paths import PROJECT_ROOT

WINE_8_REQUIREMENTS = ("scapy==2.6.1", "cryptography==42.0.8")
"""Later releases call Windows functions that Wine 8 lacks."""
PORTABLE_TESTS = ("tests/capture", "tests/netappmine", "--ignore=tests/capture/live")
PYTEST_OPTIONS = ("-p", "no:pytest-qt", "-p", "no:cacheprovider", "-Wignore::pytest.PytestConfigWarning")
WINE_WITHOUT_NETWORK = (
    *("unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"),
    *("timeout", "3000", "wine"),
)


def run_command(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, cwd=PROJECT_ROOT, **options)


def install_windows_python(prefix):
    """Install Python for Windows and the project's dependencies into the directory `prefix`."""
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    if not prefix.exists():
        conda_options = ("--platform=win-64", "-c", "conda-forge")
        run_command("micromamba", "create", "-qy", "-p", prefix, *conda_options, f"python={version}")
    (prefix / "DLLs/_wmi.pyd").unlink(missing_ok=True)  # importing it crashes Wine
    export_options = ("--frozen", "--no-emit-project", "--no-hashes")
    requirements = run_command("uv", "export", *export_options, capture_output=True).stdout
    site_packages = prefix / "Lib/site-packages"
    target_options = ("--target", site_packages, "--python-platform=windows", f"--python-version={version}")
    run_command("uv", "pip", "install", "-q", *target_options, "-r", "-", input=requirements)
    run_command("uv", "pip", "install", "-q", *target_options, *WINE_8_REQUIREMENTS)
    (site_packages / "project.pth").write_text(
        f"Z:{PROJECT_ROOT}\nimport _winapi; del _winapi.CopyFile2  # Wine 8 lacks it"
    )


def main(work_directory="build/wine", *pytest_arguments):
    work_directory = Path(work_directory).absolute()
    python_prefix = work_directory / "python"
    install_windows_python(python_prefix)
    environment = os.environ | {
        "WINEPREFIX": str(work_directory / "prefix"),
        "WINEDEBUG": "-all",
        "WINEPATH": f"Z:{python_prefix}/Library/bin",
        "PYTHONPYCACHEPREFIX": f"Z:{work_directory}/bytecode",
    }
    run_command(*WINE_WITHOUT_NETWORK, "winecfg", "-v", "win10", env=environment)
    pytest_command = [python_prefix / "python.exe", "-m", "pytest", *PYTEST_OPTIONS]
    # Python under Wine needs its output to be a pipe.
    with subprocess.Popen(
        [*WINE_WITHOUT_NETWORK, *pytest_command, *(pytest_arguments or PORTABLE_TESTS)],
        cwd=PROJECT_ROOT,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as wine:
        for line in wine.stdout:
            print(line.decode(errors="replace").rstrip(), flush=True)
    sys.exit(wine.returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])
