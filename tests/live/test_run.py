"""`netappmine run` with the real helper: what it reports, what it blocks, and how the command runs."""

import os
import signal
import subprocess
import sys
import tomllib

import psutil
import pytest

from capture.live.run.kernel_abi import UNIX_CONNECT_KERNEL_VERSION, get_kernel_version
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.runs import CURL_COMMAND, RunLauncher
from tests.support.testbed import (
    CLIENT_IP,
    NOBODY,
    SERVER_IP,
    SERVER_IPV6,
    TRAFFIC_SCRIPT,
    build_private_mount_prefix,
    read_process_status,
)
from tests.support.waiting import wait_until, wait_until_equal

pytestmark = pytest.mark.needs("nft")

OTHER_IP = "203.0.113.9"
"""A second address of the server, which is outside the client's local network."""
TRAFFIC_COMMAND = f"{sys.executable} -IS {TRAFFIC_SCRIPT}"
SOCKET_FUNCTIONS = """
import socket, sys
def attempt(function, *arguments):
    try:
        function(*arguments)
        print("ok", flush=True)
    except OSError:
        print("failed", flush=True)
def exchange(address, kind=socket.SOCK_STREAM, payload=b"hello"):
    with socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET, kind) as client:
        client.settimeout(2)
        client.connect(address)
        client.send(payload)
        client.recv(999)
def build_query(name):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return b"\\0\\7\\1\\0\\0\\1\\0\\0\\0\\0\\0\\0" + labels + b"\\0\\0\\1\\0\\1"
"""


@pytest.fixture
def launcher(testbed):
    testbed.server.run_ip_commands(f"addr add {OTHER_IP}/32 dev wire")
    testbed.client.run_ip_commands(f"route add {OTHER_IP}/32 via {SERVER_IP}")
    return RunLauncher(testbed)


def read_profile(launcher):
    return tomllib.loads((launcher.directory / "profile.toml").read_text())["allow"]


def count_server_packets(testbed, match):
    """Return a function that counts the packets which have reached the server and satisfy the nft `match`."""
    chain = f"chain input {{ type filter hook input priority 0; {match} counter; }}"
    testbed.server.run("nft", "-f", "-", input=f"table inet test {{ {chain}; }}")
    return lambda: int(testbed.server.run("nft", "list", "ruleset").stdout.split("packets ")[1].split()[0])


def list_helper_processes(run_process):
    """Return the agent and the gate."""
    (agent,) = (child for child in psutil.Process(run_process.pid).children() if child.name() == "netappmine-rule")
    return agent, *agent.children()


def test_report_covers_descendants_and_daemons_but_no_other_process(launcher):
    bystander = launcher.testbed.client.start(sys.executable, "-IS", TRAFFIC_SCRIPT, "tcp", SERVER_IP, 7003, 200, 20)
    script = launcher.testbed.write_script(
        "install.sh",
        f"#!/bin/sh\n{CURL_COMMAND} registry.npmjs.org\nmkfifo done\n"
        f"(setsid sh -c 'sleep 0.2; {TRAFFIC_COMMAND} udp {SERVER_IPV6} 7000 100; echo > done' &)\nread line < done\n",
    )
    result = launcher.run("--report", "report.jsonl", "--save-profile", "profile.toml", script)
    bystander.kill()
    assert result.returncode == 0, result.stderr
    rows = {row["remote_port"]: row for row in launcher.read_report()}
    assert {port: (row["app"], row["host"]) for port, row in rows.items()} == {
        53: ("curl", None),
        80: ("curl", "registry.npmjs.org"),
        7000: (TRAFFIC_SCRIPT.name, None),
    }
    assert (rows[7000]["packets"], rows[7000]["bytes_out"], rows[7000]["bytes_in"]) == (2, 148, 148)
    assert rows[53]["asked"] == ["registry.npmjs.org"]
    assert "install.sh\n└─ curl\n   └─ registry.npmjs.org " in result.stderr
    assert "packages" in result.stderr
    assert read_profile(launcher) == ["registry.npmjs.org", SERVER_IPV6]
    assert read_json_rows("connections", launcher.testbed.database) == launcher.read_report()
    assert launcher.find_remnants() == []


def test_no_packet_reaches_an_unlisted_address(launcher):
    get_packet_count = count_server_packets(launcher.testbed, f"ip daddr {OTHER_IP}")
    source = f"""{SOCKET_FUNCTIONS}
attempt(exchange, ("allowed.example", 7000))
attempt(exchange, ("{SERVER_IP}", 7000), socket.SOCK_DGRAM)
attempt(exchange, ("{SERVER_IPV6}", 7001))
attempt(exchange, ("{SERVER_IPV6}", 7002))
attempt(exchange, ("{OTHER_IP}", 7000))
attempt(exchange, ("{OTHER_IP}", 7000), socket.SOCK_DGRAM)
attempt(exchange, ("{OTHER_IP}", 80), socket.SOCK_STREAM, b"GET / HTTP/1.1\\r\\nHost: allowed.example\\r\\n\\r\\n")
attempt(exchange, ("{OTHER_IP}", 53), socket.SOCK_DGRAM, build_query("allowed.example"))
raw_socket = socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_ICMP)
raw_socket.sendto(b"\\x08\\0\\xf7\\xff\\0\\0\\0\\0", ("{OTHER_IP}", 0))
for _ in range(50):  # the socket is closed while its datagram is held
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.sendto(b"hello", ("{OTHER_IP}", 7000))
"""
    result = launcher.run_python(["--allow", "allowed.example", "--allow", f"[{SERVER_IPV6}]:7001"], source)
    assert (result.returncode, result.stdout.split()) == (3, ["ok"] * 3 + ["failed"] * 5), result.stderr
    assert get_packet_count() == 0
    launcher.testbed.client.run_script("tcp", OTHER_IP, 7000)
    assert get_packet_count() > 0


def test_only_lookups_of_allowed_names_reach_the_resolver(launcher):
    get_query_count = count_server_packets(launcher.testbed, "udp dport 53")
    source = f"""{SOCKET_FUNCTIONS}
client = socket.socket(type=socket.SOCK_DGRAM)
client.settimeout(2)
client.connect(("{SERVER_IP}", 53))
for name in ("allowed.example", "secret.allowed.example", "a.wild.example", "other.example", "wild.example"):
    attempt(lambda: (client.send(build_query(name)), client.recv(999)))
for query in (build_query("allowed.example:secret.other.example"), build_query("allowed.example") + b"secret"):
    attempt(exchange, ("{SERVER_IP}", 53), socket.SOCK_DGRAM, query)
"""
    options = ["--allow", "allowed.example", "--allow", "*.wild.example", "--report", "report.jsonl"]
    result = launcher.run_python(options, source)
    assert result.stdout.split() == ["ok", "failed", "ok", "failed", "ok", "failed", "failed"], result.stderr
    assert get_query_count() == 3
    assert [(row["asked"], row["blocked"]) for row in launcher.read_report() if row["asked"]] == [
        (["allowed.example", "a.wild.example", "wild.example"], False),
        (["secret.allowed.example", "other.example"], True),
    ]


def test_rejected_lookup_never_affects_the_next_one_on_its_socket(launcher):
    source = f"""{SOCKET_FUNCTIONS}
client = socket.socket(type=socket.SOCK_DGRAM)
client.settimeout(5)
client.connect(("{SERVER_IP}", 53))
for name in ["other.example", "allowed.example"] * 40:
    attempt(lambda: (client.send(build_query(name)), client.recv(999)))
"""
    assert launcher.run_python(["--allow", "allowed.example"], source).stdout.split() == ["failed", "ok"] * 40


def test_lookup_is_rejected_after_its_socket_has_closed(launcher):
    get_query_count = count_server_packets(launcher.testbed, "udp dport 53")
    source = f"""{SOCKET_FUNCTIONS}
for _ in range(100):
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.sendto(build_query("other.example"), ("{SERVER_IP}", 53))
exchange(("{SERVER_IP}", 53), socket.SOCK_DGRAM, build_query("allowed.example"))
"""
    assert launcher.run_python(["--allow", "allowed.example"], source).returncode == 3
    assert get_query_count() == 1


def test_datagram_from_a_local_resolver_does_not_exempt_later_queries(launcher):
    resolver = (
        "import socket; server = socket.socket(type=socket.SOCK_DGRAM); server.bind(('127.0.0.1', 53)); input()\n"
        "server.sendto(b'late', ('127.0.0.1', 7500)); server.sendto(*server.recvfrom(99))"
    )
    server = launcher.testbed.client.start(sys.executable, "-ISc", resolver, stdin=subprocess.PIPE)
    source = f"""{SOCKET_FUNCTIONS}
client = socket.socket(type=socket.SOCK_DGRAM)
client.bind(("127.0.0.1", 7500))
print(flush=True)
client.connect(client.recvfrom(99)[1])
attempt(lambda: (client.send(build_query("other.example")), client.recv(99)))
"""
    process = launcher.start("--allow", "allowed.example", sys.executable, "-ISc", source, stdout=subprocess.PIPE)
    process.stdout.readline()
    print(file=server.stdin, flush=True)
    assert (process.stdout.read(), process.wait()) == ("failed\n", 3)


def test_lookups_over_tcp_are_checked(launcher):
    launcher.testbed.server.start(
        sys.executable,
        "-ISc",
        "import socket; server = socket.create_server(('', 53))\n"
        "for _ in range(2): peer = server.accept()[0]; peer.send(peer.recv(999, socket.MSG_PEEK))",
        stderr=subprocess.DEVNULL,
    )
    wait_until(lambda: ":53 " in launcher.testbed.server.run("ss", "-ltn").stdout)
    source = f"""{SOCKET_FUNCTIONS}
for query in map(build_query, ("allowed.example", "other.example")):
    attempt(exchange, ("{SERVER_IP}", 53), socket.SOCK_STREAM, len(query).to_bytes(2) + query)
"""
    result = launcher.run_python(["--allow", "allowed.example"], source)
    assert result.stdout.split() == ["ok", "failed"], result.stderr
    assert "other.example" in result.stderr


def test_other_name_on_an_allowed_address_is_blocked(launcher):
    launcher.testbed.start_https_server()
    script = "; ".join(
        f"{CURL_COMMAND} -ko /dev/null {arguments}; echo $?"
        for arguments in (
            "https://allowed.example:8443",
            f"https://other.example:8443 --resolve other.example:8443:{SERVER_IP}",
            "allowed.example -H Host:other.example",
        )
    )
    result = launcher.run_shell(["--allow", "allowed.example"], script)
    assert [status == "0" for status in result.stdout.split()] == [True, False, False], result.stderr


def test_name_that_was_resolved_without_a_packet_is_verified(launcher):
    """The command skips its lookup, as one does that asks a caching daemon."""
    script = f"{CURL_COMMAND} cached.example --resolve cached.example:80:{SERVER_IP}"
    spoofed_script = f"{CURL_COMMAND} spoofed.example --resolve spoofed.example:80:{OTHER_IP}"
    result = launcher.run_shell(["--save-profile", "profile.toml"], f"{script}; {spoofed_script}")
    assert read_profile(launcher) == ["cached.example", OTHER_IP]
    assert "unverified name spoofed.example" in result.stderr
    assert launcher.run_shell(["--profile", "profile.toml"], f"{script} && {spoofed_script}").returncode == 0


def test_proxy_and_the_host_behind_it_must_both_be_allowed(launcher):
    request = f"curl -qsm5 --noproxy '' --proxy {SERVER_IP}:7000"
    launcher.run_shell(["--save-profile", "profile.toml"], f"{request} allowed.example")
    assert read_profile(launcher) == ["allowed.example", SERVER_IP]
    script = "; ".join(f"{request} {url}; echo $?" for url in ("allowed.example", "other.example", OTHER_IP))
    result = launcher.run_shell(["--profile", "profile.toml"], script)
    assert [status == "0" for status in result.stdout.split()] == [True, False, False], result.stderr


def test_local_service_is_a_destination_unless_it_is_in_the_run(launcher):
    launcher.testbed.client.start_script("serve", 7100)
    source = f"""{SOCKET_FUNCTIONS}
import subprocess
server = subprocess.Popen([sys.executable, "-IS", "{TRAFFIC_SCRIPT}", "serve", "7200"], stdout=subprocess.PIPE)
server.stdout.readline()
for address in ("127.0.0.1", "::1", "{CLIENT_IP}"):
    attempt(exchange, (address, 7200))
attempt(exchange, ("127.0.0.1", 7200), socket.SOCK_DGRAM)
attempt(exchange, ("127.0.0.1", 7300))
attempt(exchange, ("127.0.0.1", 7100))
"""
    launcher.run_python(["--save-profile", "profile.toml"], source)
    assert read_profile(launcher) == ["localhost:7100"]
    for options, expected in (
        (["--profile", "profile.toml"], (0, "ok ok ok ok failed ok")),
        (["--allow", "localhost:7101"], (3, "ok ok ok ok failed failed")),
    ):
        result = launcher.run_python(options, source)
        assert (result.returncode, " ".join(result.stdout.split())) == expected, result.stderr


@pytest.mark.parametrize(("allowed", "is_answered"), [(SERVER_IP, True), (OTHER_IP, False)])
def test_remote_caller_is_answered_only_if_it_is_allowed(launcher, allowed, is_answered):
    process = launcher.start("--allow", allowed, *TRAFFIC_COMMAND.split(), "serve", 7200, stdout=subprocess.PIPE)
    process.stdout.readline()
    source = f"{SOCKET_FUNCTIONS}\nfor kind in (1, 2): attempt(exchange, ('{CLIENT_IP}', 7200), kind)"
    results = launcher.testbed.server.run(sys.executable, "-ISc", source).stdout.split()
    process.terminate()
    process.wait()
    assert results == ["ok" if is_answered else "failed"] * 2


def test_audit_reports_what_confinement_blocks_and_extends_the_profile(launcher):
    (launcher.directory / "profile.toml").write_text('allow = ["*.wild.example", "unused.example"]')
    script = f"{CURL_COMMAND} a.wild.example && {CURL_COMMAND} new.example"
    options = ["--profile", "profile.toml", "--save-profile", "profile.toml"]
    confined = launcher.run_shell(options, script)
    assert (confined.returncode, read_profile(launcher)) == (6, ["unused.example", "*.wild.example"])
    audited = launcher.run_shell(["--audit", *options], script)
    assert (audited.returncode, read_profile(launcher)) == (3, ["new.example", "unused.example", "*.wild.example"])
    assert "NOT ALLOWED" in audited.stderr
    assert launcher.run_shell(options, script).returncode == 0
    runs = read_json_rows("runs", "--db", launcher.testbed.database)
    assert [(run["mode"], run["unlisted"]) for run in runs] == [("confine", 1), ("audit", 1), ("confine", 0)]


def test_data_that_is_written_just_before_the_exit_is_delivered(launcher):
    sink = (
        "import socket, time; server = socket.create_server(('', 7400)); print(flush=True); peer = server.accept()[0]\n"
        "input(); print(len(peer.makefile('rb').read()))"
    )
    server = launcher.testbed.server.start(sys.executable, "-ISc", sink, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    server.stdout.readline()
    source = f"""import socket
client = socket.socket()
client.setsockopt(socket.SOL_SOCKET, 32, 1 << 22)  # SO_SNDBUFFORCE
client.connect(("{SERVER_IP}", 7400))
client.sendall(bytes(1_000_000))
"""
    assert launcher.run_python(["--allow", SERVER_IP], source).returncode == 0
    assert server.communicate("\n", timeout=60)[0] == "1000000\n"


def test_command_keeps_its_input_environment_descriptors_and_signal_state(launcher):
    script = "cat; env; ls /proc/self/fd; grep -E '^Sig(Ign|Blk)' /proc/self/status; exit 7"
    environment = {name: os.environ[name] for name in ("PATH", "XDG_DATA_HOME", "XDG_CONFIG_HOME")}
    with (launcher.directory / "extra").open("w") as extra_file:
        options = {"input": "input\n", "env": environment, "pass_fds": [extra_file.fileno()], "cwd": launcher.directory}
        expected = launcher.testbed.client.run(*launcher.prefix, "sh", "-c", script, check=False, **options)
        actual = launcher.run("--allow", SERVER_IP, "sh", "-c", script, **options)
    assert (actual.returncode, actual.stdout) == (7, expected.stdout)


def test_terminal_stays_the_commands_and_an_interrupt_arrives_once(launcher):
    source = (
        "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [2]); print('read', input(), flush=True)\n"
        "signal.sigwait([2]); print('again', signal.sigtimedwait([2], 0.5), flush=True)"
    )
    controller_fd, terminal_fd = os.openpty()
    launcher.prefix = [*launcher.prefix, "setsid", "--ctty"]
    process = launcher.start(sys.executable, "-ISc", source, stdin=terminal_fd, stdout=subprocess.PIPE)
    os.write(controller_fd, b"typed\n")
    assert process.stdout.readline() == "read typed\n"
    os.write(controller_fd, b"\x03")
    assert (process.stdout.readline(), process.wait()) == ("again None\n", 0)
    os.close(controller_fd)
    os.close(terminal_fd)


def test_signal_is_forwarded_and_ends_the_run_after_its_report(launcher):
    script = f"{CURL_COMMAND} a.example; echo ready; exec sleep 60"
    process = launcher.start("sh", "-c", script, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.readline()
    process.terminate()
    assert "a.example" in process.communicate()[1]
    assert process.returncode == -signal.SIGTERM


def test_processes_that_outlive_the_command_are_ended(launcher):
    result = launcher.run_shell([], "trap '' TERM; setsid sleep 60 &")
    assert (result.returncode, launcher.find_remnants()) == (0, [])
    assert "Ended 1 process that outlived the command." in result.stderr


def test_killed_client_leaves_no_process_and_nothing_in_the_kernel(launcher):
    process = launcher.start("--allow", SERVER_IP, "sh", "-c", "echo ready; sleep 60", stdout=subprocess.PIPE)
    process.stdout.readline()
    process.kill()
    wait_until_equal(launcher.find_remnants, [])


@pytest.mark.parametrize("helper_index", [0, 1], ids=["agent", "gate"])
@pytest.mark.parametrize(("options", "expected"), [([], "failed"), (["--audit"], "ok")], ids=["confined", "audit"])
def test_only_a_confined_command_loses_the_network_when_the_helper_dies(launcher, helper_index, options, expected):
    source = f"""{SOCKET_FUNCTIONS}
client = socket.create_connection(("{SERVER_IP}", 7000), 2)
attempt(lambda: (client.send(b"stay"), client.recv(99)))
input()
attempt(lambda: (client.send(b"stay"), client.recv(99)))
attempt(exchange, ("{SERVER_IP}", 7000))
attempt(exchange, ("{OTHER_IP}", 7000))
attempt(exchange, ("{SERVER_IPV6}", 7000), socket.SOCK_DGRAM)
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = launcher.start(*options, "--allow", SERVER_IP, sys.executable, "-ISc", source, **pipes)
    assert process.stdout.readline() == "ok\n"
    list_helper_processes(process)[helper_index].kill()
    wait_until(lambda: len(launcher.find_remnants()) == 1)
    output, errors = process.communicate("\n")
    assert (process.returncode, output.split()) == (125, [expected] * 4), errors
    assert "the helper failed" in errors
    assert launcher.find_remnants() == []


def test_helper_drops_its_privileges_before_the_command_starts(launcher):
    process = launcher.start("sh", "-c", "echo ready; read line", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    agent, gate = list_helper_processes(process)
    wait_until_equal(lambda: read_process_status(agent.pid)["CapEff"], ["0000008000001002"])
    assert read_process_status(gate.pid)["CapPrm"] == ["0" * 16]
    assert {*agent.uids(), *gate.uids()} == {NOBODY}
    process.communicate("\n")


def test_confined_command_cannot_move_to_the_parent_cgroup(launcher):
    source = f"""{SOCKET_FUNCTIONS}
import ctypes, os, pathlib, struct
parent = pathlib.Path("{launcher.testbed.cgroup}")
def clone_into_parent():
    arguments = struct.pack("11Q", 1 << 33, 0, 0, 0, 17, 0, 0, 0, 0, 0, os.open(parent, os.O_RDONLY))
    pid = ctypes.CDLL(None).syscall(435, arguments, len(arguments))
    if pid < 0:
        raise OSError
    os.waitpid(pid, 0) if pid else os._exit(0)
attempt(clone_into_parent)
attempt((parent / "cgroup.procs").write_text, "0")
os.makedirs("a", exist_ok=True)
pathlib.Path("a/file").write_text("text")
attempt(os.rename, "a/file", "file")
"""
    assert launcher.run_python(["--allow", SERVER_IP], source).stdout.split() == ["failed", "failed", "ok"]
    assert launcher.run_python([], source).stdout.split() == ["ok", "ok", "ok"]


def test_command_has_only_loopback_in_a_network_namespace_of_its_own(launcher):
    source = f"""{SOCKET_FUNCTIONS}
import os
os.unshare(os.CLONE_NEWNET)
os.system("ip link set lo up; ip link add a type veth peer name b; ip addr add 10.9.0.1/24 dev a; ip link set a up")
server = socket.create_server(("", 7000))
attempt(socket.create_connection, ("127.0.0.1", 7000), 2)
attempt(socket.socket(type=socket.SOCK_DGRAM).sendto, b"hello", ("10.9.0.2", 7000))
"""
    assert launcher.run_python(["--allow", "10.9.0.2"], source).stdout.split() == ["ok", "failed"]


@pytest.mark.skipif(sys.platform != "linux" or get_kernel_version() < UNIX_CONNECT_KERNEL_VERSION, reason="Linux 6.7")
def test_name_service_daemon_is_refused_so_that_lookups_are_seen(launcher):
    launcher.prefix = [*launcher.prefix, *build_private_mount_prefix("mount -t tmpfs tmpfs /run")]
    source = f"""{SOCKET_FUNCTIONS}
import os
os.makedirs("/run/systemd/resolve")
for name in ("io.systemd.Resolve", "other"):
    server = socket.create_server(f"/run/systemd/resolve/{{name}}", family=socket.AF_UNIX)
    attempt(socket.socket(socket.AF_UNIX).connect, server.getsockname())
"""
    assert launcher.run_python([], source).stdout.split() == ["failed", "ok"]


def test_command_does_not_start_if_it_cannot_be_supervised(launcher):
    launcher.prefix = [*launcher.prefix, "setpriv", "--bounding-set=-net_admin"]
    result = launcher.run("--allow", SERVER_IP, "touch", "started")
    assert result.returncode == 125
    assert "cannot supervise the command" in result.stderr
    assert not (launcher.directory / "started").exists()
    wait_until_equal(launcher.find_remnants, [])


@pytest.mark.parametrize(("command", "expected_status"), [("no-such-command", 127), ("/etc/passwd", 126)])
def test_command_that_cannot_be_executed_has_the_shells_exit_status(launcher, command, expected_status):
    result = launcher.run(command)
    assert (result.returncode, launcher.find_remnants()) == (expected_status, [])
    assert f"cannot run {command!r}" in result.stderr


def test_beside_a_monitor_with_rules_each_connection_is_stored_once(launcher):
    testbed = launcher.testbed
    testbed.start_monitor()
    run_netappmine("block", "add", "--port", 7001, "--db", testbed.database, check=True)
    script = (
        f"{CURL_COMMAND} allowed.example; sleep 2; {CURL_COMMAND} allowed.example:7001; {CURL_COMMAND} {OTHER_IP}; "
        f"{CURL_COMMAND} other.example; {CURL_COMMAND} allowed.example"
    )
    result = launcher.run_shell(["--allow", "allowed.example", "--report", "report.jsonl"], script)
    assert result.returncode == 3, result.stderr
    testbed.client.run_script("tcp", OTHER_IP, 7000)
    run_ids = {row["id"] for row in launcher.read_report()}
    connections = testbed.stop_monitor()
    assert run_ids < {connection.id for connection in connections}
    others = [(row.remote_port, row.blocked) for row in connections if row.id not in run_ids and row.remote_port != 53]
    assert others == [(7001, True), (7000, False)]
