"""Live connections are credited to the right application, once each."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import read_json_rows
from tests.support.testbed import (
    AS_NOBODY,
    CLIENT_IP,
    CLIENT_IPV6,
    CURL,
    NOBODY,
    SERVER_IP,
    SERVER_IPV6,
    TRAFFIC_SCRIPT,
    NetworkNamespace,
    build_private_mount_prefix,
)
from tests.support.waiting import wait_until

NAT_RULES = """table ip nat {
    chain out { type nat hook postrouting priority 100; oifname wire masquerade; }
    chain in { type nat hook prerouting priority -100; tcp dport 8080 dnat to 172.17.0.2:9000; }
}"""

with_each_owner_source = pytest.mark.parametrize("options", [(), ("--no-probe",)], ids=["probe", "psutil"])


def summarize_connections(connections):
    """Return the application, protocol, direction and service port of each connection, sorted."""
    summaries = []
    for connection in connections:
        service_port = connection.remote_port if connection.direction == "out" else connection.local_port
        summaries.append((connection.app, connection.proto, connection.direction, service_port))
    return sorted(summaries)


def send_on_held_sockets(holder):
    """Make a process that runs the `hold` command send on both of its sockets."""
    print(file=holder.stdin, flush=True)
    assert holder.stdout.readline() == "ready\n"


def create_container_behind_nat(testbed):
    """Return a namespace on a bridge of the client, which masquerades it and forwards port 8080 to its 9000."""
    container = NetworkNamespace(testbed, testbed.cgroup)
    testbed.client.add_veth_pair("veth0", container, [], ["172.17.0.2/24"])
    testbed.client.run_ip_commands(
        "link add br0 type bridge", "link set veth0 master br0", "addr add 172.17.0.1/24 dev br0", "link set br0 up"
    )
    container.run_ip_commands("route add default via 172.17.0.1")
    testbed.client.run("sysctl", "net.ipv4.ip_forward=1")
    testbed.client.run("nft", "-f", "-", input=NAT_RULES)
    return container


@pytest.mark.parametrize(
    ("client_ip", "server_ip"), [(CLIENT_IP, SERVER_IP), (CLIENT_IPV6, SERVER_IPV6)], ids=["ipv4", "ipv6"]
)
@pytest.mark.needs("ping")
def test_probe_credits_every_socket_type(testbed, client_ip, server_ip):
    testbed.start_monitor()
    assert "kernel probe" in testbed.startup_message
    client = testbed.client
    client.run_script("tcp", server_ip, 7000, script=testbed.copy_traffic_script("stream.py"))
    client.run_script("udp", server_ip, 7001, script=testbed.copy_traffic_script("unconnected.py"))
    client.run_script("udp", server_ip, 7002, 4000, "connected", script=testbed.copy_traffic_script("fragments.py"))
    client.run("ping", "-c1", server_ip)  # a raw socket
    client.run("sysctl", f"net.ipv4.ping_group_range=0 {NOBODY}")
    client.run(*AS_NOBODY, "ping", "-c1", server_ip)  # an ICMP datagram socket
    client.start_script("serve", 9000, script=testbed.copy_traffic_script("server.py"))
    testbed.server.run_script("tcp", client_ip, 9000)
    testbed.server.run_script("udp", client_ip, 9000)
    assert summarize_connections(testbed.stop_monitor()) == [
        ("fragments.py", "udp", "out", 7002),
        *[("ping", "icmp", "out", 0)] * 2,
        ("server.py", "tcp", "in", 9000),
        ("server.py", "udp", "in", 9000),
        ("stream.py", "tcp", "out", 7000),
        ("unconnected.py", "udp", "out", 7001),
    ]


@pytest.mark.needs("ping")
def test_neighbor_advertisement_is_not_credited_to_ping(testbed):
    testbed.start_monitor()
    testbed.client.run("sysctl", f"net.ipv4.ping_group_range=0 {NOBODY}")
    testbed.client.run(*AS_NOBODY, "ping", "-c1", SERVER_IPV6)
    assert summarize_connections(testbed.stop_monitor()) == [("ping", "icmp", "out", 0)]


def test_capture_filter_counts_both_directions_for_every_snap_length(testbed):
    testbed.start_monitor()
    for server_ip in (SERVER_IP, SERVER_IPV6):
        for port in (80, 443, 7000):
            testbed.client.run_script("udp", server_ip, port, 1000)
    byte_counts = [(connection.bytes_out, connection.bytes_in) for connection in testbed.stop_monitor()]
    assert byte_counts == [(1028, 1028)] * 3 + [(1048, 1048)] * 3


def test_immediately_reused_port_is_credited_each_time(testbed):
    testbed.start_monitor()
    testbed.client.run_script("same_port", SERVER_IP, 7000, 5)
    assert [connection.app for connection in testbed.stop_monitor()] == [TRAFFIC_SCRIPT.name] * 5


def test_short_lived_process_is_fully_described(testbed):
    testbed.start_monitor()
    testbed.client.run(*AS_NOBODY, *CURL, "--resolve", f"www.example.org:80:{SERVER_IP}", "http://www.example.org/")
    (connection,) = testbed.stop_monitor()
    curl_path = Path(shutil.which("curl")).resolve()
    assert (connection.app, connection.path, connection.uid) == ("curl", str(curl_path), NOBODY)
    assert connection.host == "www.example.org"
    assert connection.parent == os.path.realpath(sys.executable)
    assert connection.sha256 == hashlib.sha256(curl_path.read_bytes()).hexdigest()


@with_each_owner_source
def test_flatpak_is_identified_by_mount_and_not_by_environment(testbed, options):
    app_directory = testbed.directory / f"var/lib/flatpak/app/org.example.Maps/x86_64/stable/{'c' * 64}/files"
    app_directory.mkdir(parents=True)
    shutil.copy(shutil.which("bash"), app_directory / "maps")
    testbed.start_monitor(*options)
    for command in (
        [*build_private_mount_prefix(f"mount --bind {app_directory} /usr/local"), "/usr/local/maps"],
        ["env", "FLATPAK_ID=org.example.Maps", "APPIMAGE=/a/B.AppImage", "APPDIR=/", "bash"],
    ):
        # The connection stays open, so that psutil can find it.
        shell_code = f"exec 3<>/dev/tcp/{SERVER_IP}/7000; echo ready; read -t 100 <&3; true"
        shell = testbed.client.start(*command, "-c", shell_code, stdout=subprocess.PIPE)
        assert shell.stdout.readline() == "ready\n"
    assert [connection.app for connection in testbed.stop_monitor()] == ["org.example.Maps", "bash"]


@pytest.mark.needs("bindfs")
def test_identity_is_stable_for_relative_path_appimage_and_deleted_executable(testbed):
    testbed.start_monitor()
    testbed.copy_traffic_script("job.py")
    testbed.client.run_script("tcp", SERVER_IP, 7000, script="./job.py", cwd=testbed.directory)

    appimage = testbed.directory / "Paint-1.2.AppImage"
    appimage.mkdir()
    shutil.copy(shutil.which("curl"), appimage)
    for random_suffix in ("aaaaaa", "bbbbbb"):
        mount_point = testbed.directory / f".mount_Paint{random_suffix}"
        mount_point.mkdir()
        shell_code = (
            f"bindfs -f {appimage} {mount_point} & until [ -e {mount_point}/curl ]; do sleep 0.05; done;"
            f' "$@"; umount {mount_point}; wait'
        )
        command = "env", "APPIMAGE=/opt/Other.AppImage", mount_point / "curl", *CURL[1:], SERVER_IP
        testbed.client.run("unshare", "--mount", "sh", "-c", shell_code, "sh", *command)

    shell_copy = shutil.copy(shutil.which("bash"), testbed.directory / "gone\udcff")
    testbed.client.run(shell_copy, "-c", f'rm "$0"; echo hello > /dev/tcp/{SERVER_IP}/7001')
    assert [(connection.app, connection.path) for connection in testbed.stop_monitor()] == [
        ("job.py", f"{testbed.directory}/job.py"),
        *[("Paint", str(appimage))] * 2,
        ("gone\\xff", f"{testbed.directory}/gone\\xff"),
    ]


def test_loopback_flow_is_credited_to_both_endpoints(testbed):
    testbed.start_monitor()
    testbed.client.start_script("serve", 9000, script=testbed.copy_traffic_script("proxy.py"))
    testbed.client.run(*CURL, "http://127.0.0.1:9000/")
    first, second = testbed.stop_monitor()
    assert summarize_connections([first, second]) == [("curl", "tcp", "out", 9000), ("proxy.py", "tcp", "in", 9000)]
    assert first.packets == second.packets <= 12


@with_each_owner_source
def test_sockets_older_than_monitor_are_credited(testbed, options):
    holder = testbed.client.start_script("hold", SERVER_IP, 7000, script=testbed.copy_traffic_script("holder.py"))
    testbed.client.start_script("serve", 9000, script=testbed.copy_traffic_script("server.py"))
    testbed.start_monitor(*options)
    send_on_held_sockets(holder)
    testbed.server.run_script("tcp", CLIENT_IP, 9000)
    assert summarize_connections(testbed.stop_monitor()) == [
        ("holder.py", "tcp", "out", 7000),
        ("holder.py", "udp", "out", 7000),
        ("server.py", "tcp", "in", 9000),
    ]


def test_psutil_credits_long_lived_sockets_and_never_guesses(testbed):
    testbed.start_monitor("--no-probe")
    assert "psutil" in testbed.startup_message
    holder = testbed.client.start_script("hold", SERVER_IP, 7000, script=testbed.copy_traffic_script("holder.py"))
    send_on_held_sockets(holder)
    for _ in range(10):
        testbed.client.run(*CURL, SERVER_IP)
    connections = testbed.stop_monitor()
    assert {connection.app for connection in connections if connection.remote_port == 7000} == {"holder.py"}
    brief_connections = [connection for connection in connections if connection.remote_port == 80]
    assert all(connection.app == "curl" or connection.unknown_reason for connection in brief_connections)


def test_connection_to_closed_listener_is_unknown_with_reason(testbed):
    server = testbed.client.start_script("serve", 9000)
    testbed.start_monitor()
    server.kill()
    server.wait()
    testbed.server.run(*CURL, f"{CLIENT_IP}:9000", check=False)
    (connection,) = testbed.stop_monitor()
    assert (connection.app, connection.direction) == ("(unknown)", "in")
    assert "no program was listening" in connection.unknown_reason


@pytest.mark.needs("nft")
def test_container_behind_bridge_and_nat_is_credited_once(testbed):
    container = create_container_behind_nat(testbed)
    holder = container.start_script("hold", SERVER_IP, 7003, script=testbed.copy_traffic_script("older.py"))
    testbed.start_monitor()
    container.run_script("udp", SERVER_IP, 7001, script=testbed.copy_traffic_script("inside.py"))
    container.run(*CURL, SERVER_IP)
    container.start_script("serve", 9000, script=testbed.copy_traffic_script("published.py"))
    testbed.server.run_script("tcp", CLIENT_IP, 8080)
    send_on_held_sockets(holder)
    connections = testbed.stop_monitor()
    assert summarize_connections(connections) == [
        ("curl", "tcp", "out", 80),
        ("inside.py", "udp", "out", 7001),
        ("older.py", "tcp", "out", 7003),
        ("older.py", "udp", "out", 7003),
        ("published.py", "tcp", "in", 9000),
    ]
    assert (connections[0].local_ip, connections[0].packets) == ("172.17.0.2", 2)


def test_recreated_vpn_interface_is_captured_and_its_traffic_counts_once(testbed):
    def start_vpn(namespace, local_ip, peer_ip, tunnel_ip):
        process = namespace.start_script("vpn", local_ip, peer_ip, script=testbed.copy_traffic_script("vpn.py"))
        namespace.run_ip_commands(f"addr add {tunnel_ip}/24 dev tun0", "link set tun0 up")
        return process

    testbed.start_monitor()
    for _ in range(2):
        vpn_processes = [
            start_vpn(testbed.client, CLIENT_IP, SERVER_IP, "10.99.0.1"),
            start_vpn(testbed.server, SERVER_IP, CLIENT_IP, "10.99.0.2"),
        ]
        testbed.client.run_script("tcp", "10.99.0.2", 7000, 3, script=testbed.copy_traffic_script("inner.py"))
        for process in vpn_processes:
            process.kill()
            process.wait()
    summaries = summarize_connections(testbed.stop_monitor())
    assert [(app, proto) for app, proto, _, _ in summaries if proto != "icmp"] == [
        *[("inner.py", "tcp")] * 6,
        ("vpn.py (tunnel)", "udp"),
    ]
    app_rows = read_json_rows("apps", testbed.database, "--app", "*", "--app", "inner.py")
    bytes_out = {row["app"]: row["bytes_out"] for row in app_rows}
    assert bytes_out["inner.py"] <= bytes_out["*"] < 2 * bytes_out["inner.py"]


@pytest.mark.needs("ping")
def test_address_added_during_capture_becomes_local(testbed):
    testbed.start_monitor()
    testbed.client.run_ip_commands("addr add 10.88.0.77/24 dev wire")
    wait_until(lambda: testbed.server.run("ping", "-c1", "10.88.0.77") and testbed.read_connections())
    connections = testbed.stop_monitor()
    assert {(connection.local_ip, connection.direction) for connection in connections} == {("10.88.0.77", "in")}


@pytest.mark.needs("ping")
def test_interface_option_excludes_other_interfaces(testbed):
    testbed.start_monitor("--interface", "lo")
    testbed.client.run_script("tcp", SERVER_IP, 7000)
    testbed.client.run("ping", "-c1", "127.0.0.1")
    assert {connection.remote_ip for connection in testbed.stop_monitor()} == {"127.0.0.1"}
