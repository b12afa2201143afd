import os
import shutil
import subprocess
import sys

import pytest

import netappmine
from netappmine.system.upgrades import UpgradeDetector
from tests.support.paths import PROJECT_ROOT

NOBODY_UID = "65534"


@pytest.mark.posix
def test_upgrade_detector_reports_replaced_file_on_second_poll(tmp_path, monkeypatch):
    init_path = tmp_path / "__init__.py"
    init_path.touch()
    monkeypatch.setattr(netappmine, "__file__", str(init_path))
    detector = UpgradeDetector()

    os.link(init_path, tmp_path / "installer-cache-entry")
    assert [detector.is_upgraded(), detector.is_upgraded()] == [False, False]
    init_path.unlink()
    assert [detector.is_upgraded(), detector.is_upgraded()] == [False, False]
    init_path.touch()
    assert [detector.is_upgraded(), detector.is_upgraded()] == [False, True]


@pytest.mark.linux
def test_command_run_as_root_leaves_no_bytecode_in_user_installation(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    package_directory = tmp_path / "netappmine"
    shutil.copytree(
        PROJECT_ROOT / "netappmine", package_directory, ignore=shutil.ignore_patterns("__pycache__", "*.so")
    )
    subprocess.run(["chown", "-R", NOBODY_UID, package_directory], check=True)
    subprocess.run([sys.executable, "-m", "netappmine", "--help"], cwd=tmp_path, check=True, capture_output=True)
    assert list(tmp_path.rglob("__pycache__")) == []
