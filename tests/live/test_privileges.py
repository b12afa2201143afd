"""The routes by which an ordinary user's monitor obtains the privilege to capture."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.support.commands import NETAPPMINE_COMMAND, run_netappmine
from tests.support.testbed import (
    AS_NOBODY_WITH_READ_ACCESS,
    NOBODY,
    SERVER_IP,
    TRAFFIC_SCRIPT,
    build_private_mount_prefix,
)
from tests.support.waiting import wait_until, wait_until_equal

AS_NOBODY_WITHOUT_SERVICE = [*build_private_mount_prefix("mount -t tmpfs tmpfs /run"), *AS_NOBODY_WITH_READ_ACCESS]
SERVICE_SOCKET = f"/run/netappmine/{NOBODY}.sock"
RUN_REQUEST_SOURCE = f"""
import pathlib, queue, sys
from capture.live.client import HelperClient
from capture.live.messages import RunRequest
responses = queue.SimpleQueue()
HelperClient(RunRequest(int(sys.argv[1]), True), pathlib.Path("{SERVICE_SOCKET}"), responses.put)
print(responses.get(timeout=30).message)
"""


@pytest.fixture
def testbed(testbed, monkeypatch):
    """A test bed whose database directory belongs to `nobody`, with no display on which pkexec could ask."""
    home = Path(testbed.enter_context(tempfile.TemporaryDirectory()))
    os.chown(home, NOBODY, -1)
    testbed.database = home / "live.db"
    for variable in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(variable, raising=False)
    return testbed


def verify_installed_files(testbed, root, service_mounts):
    """Assert that only root can modify the files under `root`, and that systemd accepts the units."""
    for path in root.rglob("*"):
        assert path.lstat().st_uid == 0, path
        assert path.is_symlink() or not path.stat().st_mode & 0o022, path
    system_units = root / "etc/systemd/system"
    assert f"SocketUser={NOBODY}\nSocketMode=0600" in (system_units / f"netappmine-{NOBODY}.socket").read_text()
    units = [*system_units.glob("netappmine-*"), *root.glob("etc/systemd/user/*.service")]
    assert testbed.client.run(*service_mounts, "systemd-analyze", "verify", *units).stderr == ""


def start_installed_helper(testbed, root, service_mounts):
    """Run the helper's unit as systemd would: socket-activated, with its capabilities, and without home directories.

    Return the command prefix with which `nobody` can reach its socket.
    """
    unit = (root / f"etc/systemd/system/netappmine-{NOBODY}@.service").read_text()
    capabilities = ",".join(["-all", *(f"+{name.lower()}" for name in re.findall(r"CAP_(\w+)", unit))])
    activator = testbed.client.start(
        *service_mounts,
        *("systemd-socket-activate", "--inetd", "--accept", f"--listen={SERVICE_SOCKET}"),
        *build_private_mount_prefix("mount -t tmpfs tmpfs /root; mount -t tmpfs tmpfs /home"),
        *("setpriv", f"--bounding-set={capabilities}", "--no-new-privs"),
        *("env", re.search(r"Environment=(.*)", unit)[1]),
        *shlex.split(re.search(r"ExecStart=(.*)", unit)[1]),
        stderr=subprocess.DEVNULL,
    )
    socket_path = Path(f"/proc/{activator.pid}/root{SERVICE_SOCKET}")
    wait_until(socket_path.exists)
    os.chown(socket_path, NOBODY, -1)
    return ["nsenter", f"--mount=/proc/{activator.pid}/ns/mnt", *AS_NOBODY_WITH_READ_ACCESS]


def verify_rules_apply_only_to_service_user(testbed, user_prefix):
    def add_rule(*conditions):
        return run_netappmine("block", "add", *conditions, "--db", testbed.database)

    def can_connect_as_nobody():
        command = [*AS_NOBODY_WITH_READ_ACCESS, sys.executable, "-IS", TRAFFIC_SCRIPT, "tcp", SERVER_IP, 7000]
        return testbed.client.run(*command, check=False).returncode == 0

    testbed.start_monitor(command_prefix=user_prefix)
    assert "kernel probe" in testbed.startup_message
    testbed.client.run_script("tcp", SERVER_IP, 7000)
    wait_until(testbed.read_connections)
    rule_for_root = add_rule("--app", TRAFFIC_SCRIPT.name)
    assert rule_for_root.returncode == 1
    assert "only an administrator" in rule_for_root.stderr
    assert add_rule("--port", 7001).returncode == 1

    assert can_connect_as_nobody()
    wait_until_equal(lambda: len(testbed.read_connections()), 2)
    assert add_rule("--app", TRAFFIC_SCRIPT.name).returncode == 0
    assert not can_connect_as_nobody()
    testbed.client.run_script("tcp", SERVER_IP, 7000)
    outcomes = [(connection.uid, connection.blocked) for connection in testbed.stop_monitor()]
    assert outcomes == [(0, False), (NOBODY, False), (NOBODY, True), (0, False)]


def verify_request_cannot_gain_privileges(testbed, user_prefix):
    testbed.start_monitor("--no-probe", command_prefix=user_prefix)
    helper = psutil.Process(testbed.get_helper_pid())
    (scanner,) = helper.children()
    assert tuple(helper.uids()) == tuple(scanner.uids()) == (NOBODY,) * 3
    testbed.stop_monitor()
    result = testbed.client.run(*user_prefix, *testbed.build_monitor_command("--cgroup", "/etc"), check=False)
    assert "/etc is not a cgroup v2 directory" in result.stderr


def verify_run_confines_the_users_command(testbed, user_prefix, *options):
    run_command = [*NETAPPMINE_COMMAND, "run", "--db", testbed.database, *options]
    script = f'id -u; for port in 7000 7001; do "$@" tcp {SERVER_IP} $port 2> /dev/null; echo $?; done'
    command = ["sh", "-c", script, "sh", sys.executable, "-IS", TRAFFIC_SCRIPT]
    result = testbed.client.run(*user_prefix, *run_command, "--allow", f"{SERVER_IP}:7000", *command, check=False)
    assert (result.returncode, result.stdout.split()) == (3, [str(NOBODY), "0", "1"]), result.stderr
    assert [path for path in testbed.cgroup.iterdir() if path.is_dir()] == []


def verify_service_moves_only_the_clients_own_child(testbed, user_prefix):
    root_process = testbed.client.start("sleep", 300)
    unrelated_process = testbed.client.start(*user_prefix, "sleep", 300)
    for pid in (root_process.pid, unrelated_process.pid):
        result = testbed.client.run(*user_prefix, sys.executable, "-c", RUN_REQUEST_SOURCE, pid)
        assert f"process {pid} is not a child of the client" in result.stdout
        assert pid in testbed.list_cgroup_pids()
    run_command = [*NETAPPMINE_COMMAND, "run", "--db", testbed.database, "--via", "service"]
    nested = testbed.client.run(*user_prefix, *run_command, *run_command, "true", check=False)
    assert "does not start a run within another run" in nested.stderr


def test_monitor_without_permission_prints_install_command(testbed):
    for options in ((), ("--via", "direct")):
        command = testbed.build_monitor_command("--duration", 1, *options)
        result = testbed.client.run(*AS_NOBODY_WITHOUT_SERVICE, *command, check=False)
        assert result.returncode == 1
        assert re.search(r"run: sudo \S+ -B -P -m netappmine service install$", result.stderr)


def test_run_without_permission_does_not_start_its_command(testbed):
    command = [*NETAPPMINE_COMMAND, "run", "--db", testbed.database, "/bin/echo", "started"]
    result = testbed.client.run(*AS_NOBODY_WITHOUT_SERVICE, "env", "PATH=", *command, check=False)
    assert (result.returncode, result.stdout) == (125, "")
    assert "service install" in result.stderr


def test_doctor_without_permission_prints_install_command(testbed):
    result = testbed.client.run(*AS_NOBODY_WITHOUT_SERVICE, *NETAPPMINE_COMMAND, "doctor", check=False)
    assert result.returncode == 1
    assert re.search(r"Permission +fault.*\n +Fix: sudo .* service install", result.stdout)


@pytest.mark.needs("sudo")
def test_sudo_route_captures_and_leaves_database_owned_by_user(testbed):
    sudoers = testbed.directory / "sudoers"
    sudoers.write_text("Defaults !fqdn\nnobody ALL=(root) NOPASSWD: ALL\n")
    sudoers.chmod(0o440)
    with_sudoers = build_private_mount_prefix(f"mount --bind {sudoers} /etc/sudoers")
    testbed.start_monitor("--via", "sudo", command_prefix=[*with_sudoers, *AS_NOBODY_WITH_READ_ACCESS])
    testbed.client.run_script("tcp", SERVER_IP, 7000)
    assert [connection.app for connection in testbed.stop_monitor()] == [TRAFFIC_SCRIPT.name]
    assert testbed.database.stat().st_uid == NOBODY
    verify_run_confines_the_users_command(testbed, [*with_sudoers, *AS_NOBODY_WITH_READ_ACCESS])


@pytest.mark.timeout(300)  # it copies and byte-compiles the interpreter and the packages
@pytest.mark.needs("systemd-analyze", "systemd-socket-activate")
def test_service_runs_root_owned_code_for_one_user_and_uninstalls_completely(testbed):
    root = testbed.directory / "root"
    root.mkdir(0o755)
    service_mounts = build_private_mount_prefix(
        f"mount --bind {root}/usr/local/lib /usr/local/lib; mount -t tmpfs -o mode=755 tmpfs /run"
    )
    run_netappmine("service", "install", "--user", "nobody", "--root", root, check=True)
    verify_installed_files(testbed, root, service_mounts)
    user_prefix = start_installed_helper(testbed, root, service_mounts)
    verify_rules_apply_only_to_service_user(testbed, user_prefix)
    verify_request_cannot_gain_privileges(testbed, user_prefix)
    os.chown(testbed.cgroup, NOBODY, -1)  # as in a subtree that systemd has delegated
    verify_run_confines_the_users_command(testbed, user_prefix)
    verify_service_moves_only_the_clients_own_child(testbed, user_prefix)
    run_netappmine("service", "uninstall", "--user", "nobody", "--root", root, check=True)
    assert [path for path in root.rglob("*") if not path.is_dir()] == []


def test_service_install_refuses_world_writable_directory(testbed):
    root = testbed.directory / "root"
    (root / "usr/local").mkdir(parents=True)
    (root / "usr/local").chmod(0o777)
    result = run_netappmine("service", "install", "--user", "nobody", "--root", root)
    assert "can be changed by others" in result.stderr
