"""A client and a server network namespace, joined by a veth pair, and a cgroup for the client's processes.

All live traffic, capture, probing and blocking stays inside them. Their names contain the process id, and nothing
else is shared, so test beds can run in parallel.
"""

import ctypes
import ctypes.util
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path

from netappmine.daemon.ipc.monitor_client import read_status
from netappmine.engine.api import EngineApi
from netappmine.store.database import Database
from tests.support.commands import NETAPPMINE_COMMAND
from tests.support.paths import SCRIPTS_DIRECTORY
from tests.support.waiting import wait_until

CLIENT_IP = "10.88.0.1"
SERVER_IP = "10.88.0.2"
CLIENT_IPV6 = "fd88::1"
SERVER_IPV6 = "fd88::2"
SERVER_PORTS = (80, 443, 7000, 7001, 7002, 7003)
"""The server answers TCP and UDP on each of these."""

TRAFFIC_SCRIPT = SCRIPTS_DIRECTORY / "traffic.py"
CURL = ["curl", "-qsm5", "--noproxy", "*"]
NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
AS_NOBODY_WITH_READ_ACCESS = [*AS_NOBODY, "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
"""For running Python as `nobody`, since the interpreter and the checkout may be in root's home directory."""
CHROMIUM_OPTIONS = (
    *("--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", "--no-proxy-server"),
    *("--ignore-certificate-errors", "--disable-background-networking", "--disable-component-update", "--disable-sync"),
)

COMMAND_TIMEOUT_SECONDS = 100
MONITOR_LIFETIME_SECONDS = 3000
MONITOR_EXIT_TIMEOUT_SECONDS = 60

_resource_ids = count()


def find_cgroup_mount():
    for line in Path("/proc/mounts").read_text().splitlines():
        _, mount_point, filesystem_type, *_ = line.split()
        if filesystem_type == "cgroup2":
            return Path(mount_point)
    return None


@cache
def find_missing_prerequisites():
    """Return the names of the privileges, programs and kernel features that a test bed needs but cannot find."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return ("root on Linux",)
    programs = ("ip", "nsenter", "setpriv", "sysctl", "unshare", "curl")
    if missing_programs := tuple(program for program in programs if not shutil.which(program)):
        return missing_programs
    cgroup_mount = find_cgroup_mount()
    availability = {
        "cgroup version 2": cgroup_mount and os.access(cgroup_mount, os.W_OK),
        "libbpf": ctypes.util.find_library("bpf"),
        "BTF": Path("/sys/kernel/btf/vmlinux").exists(),
        "network namespaces": subprocess.run(["unshare", "-n", "true"], capture_output=True).returncode == 0,
    }
    return tuple(feature for feature, is_available in availability.items() if not is_available)


def read_process_status(pid):
    """Return the fields of /proc/PID/status, each as a list of words."""
    fields = (line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return {name: value.split() for name, value in fields}


def build_private_mount_prefix(mount_commands):
    """Return a command prefix that first runs the shell code `mount_commands`, in a new mount namespace."""
    return ["unshare", "--mount", "sh", "-ec", f'{mount_commands}\nexec "$@"', "sh"]


@contextmanager
def run_system_tray():
    """Run a real system tray on the current X display."""
    with subprocess.Popen(["trayer", "--widthtype", "request"], stderr=subprocess.DEVNULL) as tray:
        try:
            wait_until(_has_system_tray)
            yield
        finally:
            tray.kill()


def _has_system_tray():
    """A tray announces itself by owning the X selection _NET_SYSTEM_TRAY_S0."""
    xlib = ctypes.CDLL("libX11.so.6")
    xlib.XOpenDisplay.restype = ctypes.c_void_p
    display = ctypes.c_void_p(xlib.XOpenDisplay(None))
    assert display, f"cannot open the X display {os.environ.get('DISPLAY')}"
    try:
        selection = xlib.XInternAtom(display, b"_NET_SYSTEM_TRAY_S0", False)
        return bool(xlib.XGetSelectionOwner(display, ctypes.c_ulong(selection)))
    finally:
        xlib.XCloseDisplay(display)


def _create_unique_name():
    return f"netappmine-test-{os.getpid()}-{next(_resource_ids)}"


class NetworkNamespace:
    """Runs commands in a new network namespace, and in `cgroup` if given. `exit_stack` cleans both up."""

    def __init__(self, exit_stack, cgroup=None):
        self.name = _create_unique_name()
        self._exit_stack = exit_stack
        subprocess.run(["ip", "netns", "add", self.name], check=True)
        exit_stack.callback(subprocess.run, ["ip", "netns", "del", self.name])
        self._command_prefix = ["nsenter", f"--net=/run/netns/{self.name}"]
        if cgroup:
            join_cgroup = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', cgroup / "cgroup.procs"]
            self._command_prefix = [*join_cgroup, *self._command_prefix]
        self.run_ip_commands("link set lo up")
        self.run("sysctl", "net.ipv6.conf.default.accept_dad=0")

    def run_ip_commands(self, *commands):
        """Each of `commands` holds the arguments for one run of ip(8)."""
        for command in commands:
            subprocess.run(["ip", "-n", self.name, *command.split()], check=True)

    def add_veth_pair(self, interface_name, peer, own_addresses, peer_addresses):
        """Connect this namespace to `peer`, and wait until both ends have their link-local IPv6 addresses.

        Chromium aborts a page load if an address appears during it.
        """
        self.run_ip_commands(f"link add {interface_name} type veth peer name {interface_name} netns {peer.name}")
        for namespace, addresses in ((self, own_addresses), (peer, peer_addresses)):
            namespace.run_ip_commands(*(f"addr add {address} dev {interface_name}" for address in addresses))
            namespace.run_ip_commands(f"link set {interface_name} up")
        wait_until(lambda: all(namespace._has_link_local_address(interface_name) for namespace in (self, peer)))

    def build_command(self, *arguments):
        return [str(argument) for argument in (*self._command_prefix, *arguments)]

    def run(self, *arguments, **options):
        """Run a command to completion. By default it must succeed, and its output is captured as text."""
        defaults = {"check": True, "capture_output": True, "text": True, "timeout": COMMAND_TIMEOUT_SECONDS}
        return subprocess.run(self.build_command(*arguments), **defaults | options)

    def start(self, *arguments, **options):
        """Start a command, which is killed during cleanup."""
        process = self._exit_stack.enter_context(subprocess.Popen(self.build_command(*arguments), text=True, **options))
        self._exit_stack.callback(process.kill)
        return process

    def run_script(self, *arguments, script=TRAFFIC_SCRIPT, **options):
        """Run a Python script to completion, and return its output."""
        return self.run(sys.executable, "-IS", script, *arguments, **options).stdout

    def start_script(self, *arguments, script=TRAFFIC_SCRIPT):
        """Start a Python script with piped input and output, and wait until it prints "ready"."""
        process = self.start(sys.executable, "-IS", script, *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert process.stdout.readline() == "ready\n", f"{script} did not print 'ready' first"
        return process

    def _has_link_local_address(self, interface_name):
        return "fe80::" in self.run("ip", "-6", "addr", "show", "dev", interface_name, "up", "-tentative").stdout


class Testbed(ExitStack):
    """The monitor runs in `client`, and only the processes of `client` are in `cgroup`."""

    __test__ = False  # pytest would otherwise collect it for its name

    def __init__(self, directory, server_ports=SERVER_PORTS):
        super().__init__()
        self.directory = directory
        self._server_ports = server_ports
        self.database = directory / "live.db"

    def __enter__(self):
        self.cgroup = find_cgroup_mount() / _create_unique_name()
        self.cgroup.mkdir()
        self.callback(self._remove_cgroup)
        self.client = NetworkNamespace(self, self.cgroup)
        self.server = NetworkNamespace(self)
        client_addresses = [f"{CLIENT_IP}/24", f"{CLIENT_IPV6}/64"]
        server_addresses = [f"{SERVER_IP}/24", f"{SERVER_IPV6}/64"]
        self.client.add_veth_pair("wire", self.server, client_addresses, server_addresses)
        self.server.start_script("serve", *self._server_ports)
        return self

    def copy_traffic_script(self, file_name):
        """Return the path of a copy of the traffic script, which the monitor treats as a separate application."""
        return shutil.copy(TRAFFIC_SCRIPT, self.directory / file_name)

    def write_script(self, file_name, source):
        """Write an executable file to `directory`, and return its path."""
        path = self.directory / file_name
        path.write_text(source)
        path.chmod(0o755)
        return path

    def start_https_server(self):
        """Serve HTTPS on port 8443 of the server, with a self-signed certificate."""
        pem_path = self.directory / "site.pem"
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=example"
        subprocess.run([*command.split(), "-keyout", pem_path, "-out", pem_path], check=True, capture_output=True)
        self.server.start_script("web", pem_path)

    def build_browser_command(self, profile_name):
        """Return a Chromium command that prints the page at the URL that the caller appends."""
        return ["chromium", *CHROMIUM_OPTIONS, f"--user-data-dir={self.directory / profile_name}", "--dump-dom"]

    def build_resolver_prefix(self):
        """Return a command prefix under which names are resolved by the server, which must be running `resolve`."""
        resolv_conf = self.directory / "resolv.conf"
        resolv_conf.write_text(f"nameserver {SERVER_IP}\n")
        return build_private_mount_prefix(f"mount --bind {resolv_conf} /etc/resolv.conf")

    def build_monitor_command(self, *options):
        return [*NETAPPMINE_COMMAND, "monitor", "--db", self.database, "--cgroup", self.cgroup, *options]

    def start_monitor(self, *options, command_prefix=()):
        """Start the monitor and wait until it is capturing. Its first line of output is `startup_message`."""
        command = self.build_monitor_command("--duration", MONITOR_LIFETIME_SECONDS, *options)
        self.monitor_process = self.client.start(*command_prefix, *command, stderr=subprocess.PIPE)
        self.startup_message = self.monitor_process.stderr.readline()
        assert "Monitoring" in self.startup_message, self.startup_message + self.monitor_process.stderr.read()
        return self.monitor_process

    def start_tray_application(self, *options, program=("-m", "netappmine", "gui"), first_run=False, **popen_options):
        """Start it with private XDG directories, whose settings confine monitoring to `cgroup`."""
        xdg_directory = self.directory / "home"
        data_directory = xdg_directory / "netappmine"
        data_directory.mkdir(parents=True, exist_ok=True)
        (data_directory / "settings.toml").write_text(f'cgroup = "{self.cgroup}"')
        self.database = data_directory / "history.db"
        if not first_run:
            Database(self.database, create=True).close()
        environment = os.environ | dict.fromkeys(("XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(xdg_directory))
        return self.client.start(sys.executable, *program, *options, env=environment, **popen_options)

    def stop_monitor(self, signal_number=signal.SIGINT):
        """Stop the monitor, put the rest of its output in `monitor_log`, and return the stored connections."""
        self.monitor_process.send_signal(signal_number)
        _, self.monitor_log = self.monitor_process.communicate(timeout=MONITOR_EXIT_TIMEOUT_SECONDS)
        assert self.monitor_process.returncode == 0, self.monitor_log
        return self.read_connections()

    def read_connections(self):
        """Return the stored connections, oldest first, without the kernel's own neighbor discovery and IGMP."""
        with Database(self.database) as database:
            connections = EngineApi(database).queries.iter_connections()
            return [connection for connection in connections if not _is_kernel_control_traffic(connection)]

    def get_status(self):
        return read_status(self.database)

    def get_helper_pid(self):
        """Wait until the pid is known. It is 0 until then, and signalling pid 0 would hit our own process group."""
        return wait_until(lambda: self.get_status().helper_pid)

    def list_cgroup_pids(self):
        return [int(pid) for pid in (self.cgroup / "cgroup.procs").read_text().split()]

    def _remove_cgroup(self):
        wait_until(self._kill_cgroup_processes)
        self.cgroup.rmdir()

    def _kill_cgroup_processes(self):
        """Kill the processes in `cgroup`, all of which this test bed started. Return whether it is empty."""
        for pid in self.list_cgroup_pids():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return "populated 0" in (self.cgroup / "cgroup.events").read_text()


def _is_kernel_control_traffic(connection):
    is_icmpv6 = connection.proto == "icmp" and ":" in connection.remote_ip
    return not connection.pid and (connection.proto == "other" or is_icmpv6)
