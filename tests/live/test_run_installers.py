"""Real installers under `netappmine run`, against the test bed's own package server."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.runs import RunLauncher
from tests.support.scripts import packages
from tests.support.waiting import wait_until


@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    "installer", [pytest.param(name, marks=pytest.mark.needs(name, "git")) for name in packages.INSTALL_COMMANDS]
)
def test_installer_is_profiled_confined_and_caught_with_a_new_destination(testbed, installer):
    launcher = RunLauncher(testbed)
    public_directory = testbed.directory / "public"
    project_directory = testbed.directory / "project"
    profile_path = testbed.directory / "profile.toml"
    testbed.server.start(sys.executable, "-m", "http.server", "-d", public_directory, 8080, stderr=subprocess.DEVNULL)
    redirect = "chain input { type nat hook prerouting priority -100; tcp dport 80 redirect to 8080; }"
    testbed.server.run("nft", "-f", "-", input=f"table ip test {{ {redirect}; }}")
    wait_until(lambda: ":8080 " in testbed.server.run("ss", "-ltn").stdout)

    def install(is_compromised, *options):
        packages.publish_packages(public_directory, is_compromised)
        shutil.rmtree(project_directory, ignore_errors=True)
        project_directory.mkdir()
        environment = {"PATH": os.environ["PATH"], "HOME": str(project_directory)}
        command = packages.INSTALL_COMMANDS[installer].split()
        result = launcher.run(*options, profile_path, *command, cwd=project_directory, env=environment)
        print(result.stderr)
        return result

    assert install(False, "--save-profile").returncode == 0
    assert profile_path.read_text().endswith(f'allow = [\n    "{packages.REGISTRY_HOSTS[installer]}",\n]\n')
    assert install(False, "--profile").returncode == 0
    caught = install(True, "--profile")
    assert caught.returncode == (1 if installer == "git" else 3)
    (line,) = (line for line in caught.stderr.splitlines() if f"─ {packages.NEW_HOST}" in line)
    assert "BLOCKED, new" in line
