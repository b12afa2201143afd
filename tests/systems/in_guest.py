"""The scenario that the guest of `debian.py` runs as root, over two boots. It must never run anywhere else.

It runs on the guest's own Python 3.11, and so imports only the standard library and `packages`.
"""

import inspect
import json
import subprocess
import time
import traceback
from pathlib import Path

import packages  # `debian.py` copies it here from tests/support/scripts

SERVER_IP = "198.51.100.1"
CLIENT_IP = "198.51.100.2"
HOME = Path("/home/user")
ARTIFACTS = Path("/artifacts")
REBOOT_MARKER = Path("/var/rebooted")
USER_ENVIRONMENT = f"HOME={HOME} PATH={HOME}/.local/bin:/usr/bin:{ARTIFACTS} XDG_RUNTIME_DIR=/run/user/1000"
UV_INSTALL = (
    f"uv tool install -q --reinstall --offline --no-index -f {ARTIFACTS}/wheels --python ~/python/bin/python3.*"
)
MONITOR_UNIT = "netappmine-1000.service"
SETUP_CLICK_SOURCE = """
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
from netappmine.store.paths import get_history_path
from ui.monitor_controller import MonitorController
from ui.tray.monitor_supervisor import MonitorSupervisor
from ui.window.main_window import MainWindow

def click_setup_button():
    if "service" in controller.toggle_label or "Set up" in controller.toggle_label:
        print(controller.toggle_label)
        controller.toggle_monitoring()
        timer.stop()

application = QApplication([])
controller = MonitorController(get_history_path())
supervisor = MonitorSupervisor(controller)
window = MainWindow((), controller)
controller.changed.connect(lambda: controller.status.state == "watching" and application.exit())
timer = QTimer()
timer.timeout.connect(click_setup_button)
timer.start(3000)
window.show()
application.exec()
window.close()
supervisor.close()
"""
UDP_ECHO_SERVER = """
import socket, sys
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind((sys.argv[1], 7000))
for _ in range(1000):
    server.sendto(*server.recvfrom(99))
"""
TUNNEL_CLIENT = """
import socket, sys, urllib.request
def fetch_file(address, host):
    request = urllib.request.Request(f"http://{address}/megabyte", headers={"Host": host})
    return len(urllib.request.urlopen(request, timeout=30).read()) == 1 << 20
def exchange_datagram(address):
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(30)
        client.sendto(b"ping", (address, 7000))
        return client.recv(99) == b"ping"
site_address, allowed_address, endpoint_address = sys.argv[1:]
attempts = {
    "allowed-site": lambda: fetch_file(site_address, "allowed.example"),
    "other-site": lambda: fetch_file(site_address, "other.example"),
    "allowed-udp": lambda: exchange_datagram(allowed_address),
    "other-udp": lambda: exchange_datagram(site_address),
    "tunnel-endpoint": lambda: fetch_file(endpoint_address, endpoint_address),
}
for name, attempt in attempts.items():
    try:
        print(name if attempt() else f"{name}:truncated")
    except OSError:
        pass
"""
TUNNEL_PREFIXES = {"wireguard": "45.9.1", "ipip": "45.9.2"}
"""Host 1 is the guest. Hosts 2 and 3 are in the `internet` namespace."""
STARTED_AT = time.monotonic()


def run_as_root(command, check=True):
    result = subprocess.run(
        ["sh", "-c", command], capture_output=True, text=True, timeout=600, cwd="/", stdin=subprocess.DEVNULL
    )
    assert not (check and result.returncode), f"{command}: {result.stdout}{result.stderr}"
    return result.stdout.strip()


def run_as_user(command, check=True):
    Path("/run/command").write_text(command)
    return run_as_root(
        f"setpriv --reuid=1000 --regid=1000 --init-groups env -i {USER_ENVIRONMENT} sh /run/command", check
    )


def read_json_rows(command):
    return [json.loads(line) for line in run_as_user(f"netappmine {command} --json", check=False).splitlines()]


def wait_until(condition, timeout=240):
    """Call `condition` until its result is true, and return the seconds that this took."""
    started_at = time.monotonic()
    while not (value := condition()):
        if time.monotonic() > started_at + timeout:
            source = inspect.getsource(condition).strip()
            raise TimeoutError(
                f"wait_until: `{source}` was still false after {timeout} s; its last value was {value!r}"
            )
        time.sleep(1)
    return time.monotonic() - started_at


def report_success(description):
    print(f"{time.monotonic() - STARTED_AT:5.0f} s  {description}")


def read_connection_keys():
    return {(row["start"], row["app"], row["remote_ip"], row["local_port"]) for row in read_json_rows("connections")}


def get_status():
    return read_json_rows("status")[0]


def is_monitoring():
    return any(row["state"] == "watching" for row in read_json_rows("status"))


def get_unit_property(property_name):
    return run_as_user(f"systemctl --user show --value -p {property_name} {MONITOR_UNIT}")


def can_fetch(port=80):
    return bool(run_as_user(f"curl -sm20 {SERVER_IP}:{port} && echo fetched", check=False))


def list_product_processes():
    return run_as_root("pgrep -af 'netappmin[e]|capture.liv[e]'", check=False)


def find_remnants():
    """Return the product's files outside the home directory or, if there are none, its processes."""
    return (
        run_as_root(
            "find /etc /usr /opt /run /var/lib -iname '*netappmine*' -not -path "
            "'*/systemd/generator*' -not -path '/run/systemd/*'",
            check=False,
        )
        or list_product_processes()
    )


def click_setup_button(python):
    """Open the window and click its setup button, which must run pkexec once. Return the button's label."""
    Path("/run/click.py").write_text(SETUP_CLICK_SOURCE)
    pkexec_count = int(run_as_root("journalctl -t pkexec | grep -c Executing", check=False))
    button_label = run_as_user(f"QT_QPA_PLATFORM=offscreen timeout 500 {python} /run/click.py")
    assert int(run_as_root("journalctl -t pkexec | grep -c Executing")) == pkexec_count + 1
    return button_label


def create_internet_namespace():
    run_as_root(
        "ip netns add internet && ip link add wire type veth peer name wire netns internet"
        f" && ip addr add {CLIENT_IP}/24 dev wire && ip link set wire up"
        f" && ip -n internet addr add {SERVER_IP}/24 dev wire && ip -n internet link set wire up"
    )
    for port in (80, 81):
        run_as_root(f"systemd-run -p NetworkNamespacePath=/run/netns/internet python3 -m http.server -d /srv {port}")
    wait_until(lambda: can_fetch(80) and can_fetch(81))


def create_tunnels():
    """Connect the guest to the `internet` namespace through WireGuard and IPIP, and start UDP servers there."""
    Path("/run/udp_echo.py").write_text(UDP_ECHO_SERVER)
    run_as_root("umask 077; wg genkey > /run/client.key; wg genkey > /run/server.key")
    for command_prefix, side, peer, peer_address, hosts in (
        ("", "client", "server", SERVER_IP, [1]),
        ("nsenter --net=/run/netns/internet", "server", "client", CLIENT_IP, [2, 3]),
    ):
        run_as_root(f"{command_prefix} ip link add name wireguard type wireguard")
        run_as_root(
            f"{command_prefix} wg set wireguard listen-port 51820 private-key /run/{side}.key"
            f" peer $(wg pubkey < /run/{peer}.key) endpoint {peer_address}:51820 allowed-ips 0.0.0.0/0"
        )
        run_as_root(f"{command_prefix} ip link add name ipip type ipip remote {peer_address}")
        for interface, prefix in TUNNEL_PREFIXES.items():
            for host in hosts:
                run_as_root(f"{command_prefix} ip addr add {prefix}.{host}/24 dev {interface}")
                if side == "server":
                    run_as_root(f"systemd-run {command_prefix} python3 /run/udp_echo.py {prefix}.{host}")
            run_as_root(f"{command_prefix} ip link set dev {interface} up")


def verify_lock_through_tunnels():
    """A kernel tunnel's outer packet keeps the program's socket, but is no connection of that program."""
    create_tunnels()
    Path("/srv/megabyte").write_bytes(bytes(1 << 20))
    for script in ("locked.py", "unrestricted.py"):
        Path("/srv", script).write_text(TUNNEL_CLIENT)
    allowed = ["allowed.example", *(f"{prefix}.3" for prefix in TUNNEL_PREFIXES.values())]
    Path("/srv/lock.toml").write_text(f'[[rule]]\napp = "locked.py"\nallowed = {json.dumps(allowed)}\n')
    run_as_user("netappmine block import /srv/lock.toml")
    expected_results = {
        "locked.py": ["allowed-site", "allowed-udp"],
        "unrestricted.py": ["allowed-site", "other-site", "allowed-udp", "other-udp", "tunnel-endpoint"],
    }
    for interface, prefix in TUNNEL_PREFIXES.items():
        for script, expected in expected_results.items():
            reached = run_as_user(f"python3 /srv/{script} {prefix}.2 {prefix}.3 {SERVER_IP}").split()
            assert reached == expected, f"{script} reached {reached} through {interface}, not {expected}"
        report_success(f"a locked program reaches only its allowed destinations through {interface}")
    (lock,) = (rule for rule in read_json_rows("block list") if rule["app"] == "locked.py")
    run_as_user(f"netappmine block remove {lock['id']}")


def run_in_user_service(command):
    """Run `command` in a cgroup that systemd has delegated to the user, as a desktop's terminal is.

    Return its exit status and its output.
    """
    Path("/run/user_command").write_text(f"cd {HOME}/project; export {USER_ENVIRONMENT}\n{command} 2>&1; echo $?")
    output, _, exit_status = run_as_user("systemd-run --user -qP sh /run/user_command").rpartition("\n")
    return int(exit_status), output


def verify_installs_are_confined():
    """Profile and confine each installer, and catch it when its package gains a destination."""
    for name, command in packages.INSTALL_COMMANDS.items():
        for option, is_compromised, expected_text in (
            ("--save-profile", False, packages.REGISTRY_HOSTS[name]),
            ("--profile", False, "none new"),
            ("--profile", True, packages.NEW_HOST),
        ):
            packages.publish_packages(Path("/srv"), is_compromised)
            run_as_user("rm -rf ~/project ~/.npm; mkdir ~/project")
            exit_status, output = run_in_user_service(
                f"netappmine run --via service {option} ~/{name}.toml -- {command}"
            )
            assert expected_text in output and bool(exit_status) == ("BLOCKED" in output) == is_compromised, output
        print(output[output.index("Run ") :])
        report_success(f"{name} is profiled, confined and caught through the service")


def verify_runs():
    run_as_root(
        f"systemd-run -p NetworkNamespacePath=/run/netns/internet python3 {ARTIFACTS}/traffic.py resolve {SERVER_IP}"
    )
    run_as_root(f"rm -f /etc/resolv.conf; echo nameserver {SERVER_IP} > /etc/resolv.conf")
    wait_until(lambda: run_as_root("getent hosts ready.example", check=False))
    verify_installs_are_confined()

    confine = "netappmine run --via service --allow 192.0.2.1"
    leave_cgroup = "echo $$ > /sys/fs/cgroup$(dirname $(cut -d: -f3 /proc/self/cgroup))/cgroup.procs"
    for attempt, expected_text in ((leave_cgroup, "Permission denied"), ("sudo true", "no new privileges")):
        _, output = run_in_user_service(f"{confine} sh -c '{attempt}; curl -sm20 {SERVER_IP}'")
        assert expected_text in output and "BLOCKED" in output, output
    report_success("a confined command can neither leave its cgroup nor use sudo")

    for interface, prefix in TUNNEL_PREFIXES.items():
        options = f"--allow {prefix}.3 --allow {prefix}.2:80"
        _, output = run_in_user_service(
            f"{confine} {options} python3 /srv/unrestricted.py {prefix}.2 {prefix}.3 {SERVER_IP}"
        )
        reached = output.partition("Run ")[0].split()
        assert reached == ["allowed-site", "other-site", "allowed-udp"], f"through {interface}: {output}"
    report_success("a run is confined through the tunnels too")

    assert len(read_json_rows("runs")) == 3 * len(packages.INSTALL_COMMANDS) + 2 + len(TUNNEL_PREFIXES)
    assert not run_as_root("find /sys/fs/cgroup -name 'netappmine-run-*'")
    report_success("the runs are stored, and their cgroups are removed")


def start_login_session():
    run_as_root("systemd-run --unit=login --uid=user -p PAMName=login sleep infinity")
    wait_until(Path("/run/user/1000/systemd/private").exists)


def run_first_boot():
    run_as_user(f"{UV_INSTALL} {ARTIFACTS}/previous/*.whl")
    run_as_user('sudo "$(which netappmine)" service install')
    start_login_session()
    wait_until(is_monitoring)
    assert all(can_fetch() for _ in range(10))
    wait_until(lambda: sum(row["app"] == "curl" for row in read_json_rows("connections")) == 10)
    earlier_connections = read_connection_keys()
    run_as_user("netappmine block add --app curl --port 81")
    assert can_fetch(80) and not can_fetch(81)
    report_success("the previous release monitors as an ordinary user, and enforces a rule")

    run_as_user(f"sudo chown -R user ~/.local/share/uv ~/python && {UV_INSTALL} {ARTIFACTS}/latest/*.whl")
    assert "another release" in run_as_user("netappmine doctor", check=False)
    wait_until(lambda: "rules are not in force" in run_as_user("netappmine status", check=False))
    run_as_user('sudo "$(which netappmine)" service install')
    assert not run_as_root(f"find {HOME} -user root"), run_as_root(f"find {HOME} -user root")
    wait_until(is_monitoring)
    assert earlier_connections <= read_connection_keys()
    assert get_status()["owners"] == "probe" and "service answers" in run_as_user("netappmine doctor")
    report_success(f"upgraded, with all {len(earlier_connections)} connections and no root-owned file at home")

    wait_until(lambda: can_fetch(80) and not can_fetch(81))
    report_success("the previous release's rule is enforced")
    verify_lock_through_tunnels()
    verify_runs()

    killed_pid = get_unit_property("MainPID")
    run_as_root(f"kill -9 {killed_pid}")
    downtime_seconds = wait_until(lambda: get_unit_property("MainPID") not in (killed_pid, "0"))
    wait_until(lambda: is_monitoring() and not can_fetch(81))
    report_success(f"a killed monitor was started again after {downtime_seconds:.0f} s")

    run_as_user(f"systemctl --user stop {MONITOR_UNIT}; systemd-run --user --unit=other netappmine monitor")
    wait_until(is_monitoring)
    run_as_user(f"systemctl --user start {MONITOR_UNIT}; sleep 15; systemctl --user stop other")
    wait_until(is_monitoring)
    assert get_unit_property("NRestarts") == "0"
    report_success("the unit waits for another monitor, and takes over")

    run_as_user(
        "cd ~/.local/share/uv/tools/netappmine/lib/*/site-packages; for f in "
        "netappmine/__init__.py capture/__init__.py; do cp $f new; echo >> new; mv new $f; done"
    )
    wait_until(lambda: "another release" in get_status()["problem"])
    assert click_setup_button("~/.local/share/uv/tools/netappmine/bin/python") == "Update the service"
    report_success("a later upgrade is noticed, and one click brings the service up to date")

    run_as_user("netappmine service install --always")
    REBOOT_MARKER.touch()
    run_as_root("systemctl reboot")


def run_second_boot():
    wait_until(lambda: is_monitoring() and not can_fetch(81))
    assert can_fetch(80) and not run_as_root("loginctl list-sessions --no-legend")
    assert not run_as_root(f"find {HOME}/.local/share/netappmine -perm /077")
    report_success(
        "after a reboot, with nobody logged in, it monitors, the rule is enforced and the history is private"
    )

    start_login_session()
    connection_count = len(read_json_rows("connections"))
    run_as_user("netappmine service uninstall && uv tool uninstall -q netappmine")
    assert not find_remnants() and can_fetch(81) and not Path("/var/lib/systemd/linger/user").exists(), find_remnants()
    report_success("uninstalled, with nothing left")

    run_as_user(f"sudo dpkg -i {ARTIFACTS}/netappmine.deb")
    wait_until(lambda: is_monitoring() and not can_fetch(81))
    assert len(read_json_rows("connections")) >= connection_count
    assert Path("/usr/share/applications/netappmine.desktop").exists()
    assert get_status()["owners"] == "probe" and not Path("/usr/local/lib/netappmine").exists()
    report_success("the package installs the command, the menu entry and the service")

    run_as_user("netappmine service uninstall")
    assert not list_product_processes() and click_setup_button("/opt/netappmine/bin/python3.*") == "Set up monitoring"
    assert is_monitoring() and (HOME / ".config/autostart/netappmine.desktop").exists()
    report_success("one click and one authorization set everything up")

    run_as_root("dpkg --purge netappmine")
    assert not find_remnants() and can_fetch(81), find_remnants()
    report_success("the package is removed, with nothing left")
    print("Everything passed.")
    run_as_root("systemctl poweroff")


if __name__ == "__main__":
    assert Path("/etc/hostname").read_text() == "guest\n"
    try:
        create_internet_namespace()
        if REBOOT_MARKER.exists():
            run_second_boot()
        else:
            run_first_boot()
    except Exception:
        traceback.print_exc()
        print(
            run_as_root(f"journalctl -b -n 40 --no-pager; tail {HOME}/.local/state/netappmine/monitor.log", check=False)
        )
        print(run_as_user("netappmine status; netappmine doctor", check=False))
        run_as_root("systemctl poweroff")
