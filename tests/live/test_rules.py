"""Rules, as the real enforcer applies them to real traffic."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, nullcontext
from itertools import product

import psutil
import pytest

from sample_pcaps.synthesis import add_length_prefix, build_client_hello
from tests.capture.payloads import build_quic_initial
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.paths import SCRIPTS_DIRECTORY
from tests.support.testbed import CLIENT_IP, NOBODY, SERVER_IP, SERVER_IPV6, read_process_status
from tests.support.waiting import wait_until, wait_until_equal

CAP_NET_ADMIN = 12
CAP_BPF = 39
QUIC_CRYPTO_FRAME = 0x06
RULE_DURATIONS_SECONDS = (3, 10, 30)


def run_block_command(testbed, *arguments):
    result = run_netappmine("block", *arguments, "--db", testbed.database)
    assert result.returncode == 0, result.stderr


def import_rules(testbed, toml_text):
    path = testbed.directory / "rules.toml"
    path.write_text(toml_text)
    run_block_command(testbed, "import", path)


def list_rules(testbed):
    return read_json_rows("block", "list", "--db", testbed.database)


def wait_for_stored_apps(testbed, *app_names):
    wait_until(lambda: {connection.app for connection in testbed.read_connections()} >= set(app_names))


def create_known_apps(testbed, *file_names):
    """Return copies of the traffic script that each have a connection in the history."""
    scripts = [testbed.copy_traffic_script(file_name) for file_name in file_names]
    for script in scripts:
        testbed.client.run_script("tcp", SERVER_IP, 7000, script=script)
    wait_for_stored_apps(testbed, *file_names)
    return scripts


def is_allowed(testbed, script, *arguments):
    """Return whether `script` succeeds in the client. A blocked one must get an error, and not time out."""
    result = testbed.client.run(sys.executable, "-IS", script, *arguments, check=False)
    assert "TimeoutError" not in result.stderr, f"{script} {arguments} timed out instead of being rejected"
    return result.returncode == 0


def can_connect(testbed, script, ip=SERVER_IP, port=7000):
    """Return whether a copy of the traffic script can make a TCP connection."""
    return is_allowed(testbed, script, "tcp", ip, port)


def list_nftables(testbed):
    return testbed.client.run("nft", "list", "tables").stdout


def find_enforcer_pids(testbed):
    monitor = psutil.Process(testbed.monitor_process.pid)
    (agent,) = (child for child in monitor.children() if child.name() == "netappmine-rule")
    (gate,) = agent.children()
    return {"agent": agent.pid, "gate": gate.pid}


@contextmanager
def lock_database(path):
    with closing(sqlite3.connect(path, isolation_level=None, timeout=30)) as db_connection:
        db_connection.execute("BEGIN EXCLUSIVE")
        yield


@pytest.mark.needs("nft")
def test_rule_blocks_only_matching_flows_and_its_removal_deletes_the_tables(testbed):
    testbed.start_monitor()
    blocked_app, other_app = create_known_apps(testbed, "blocked.py", "other.py")
    assert list_nftables(testbed) == ""
    run_block_command(testbed, "add", "--app", "blocked.py", "--port", 7001)
    flows = ("tcp", SERVER_IP, 7001), ("tcp", SERVER_IPV6, 7001), ("udp", SERVER_IP, 7001, 5, "connected")
    assert [is_allowed(testbed, blocked_app, *flow) for flow in flows] == [False] * 3
    assert can_connect(testbed, blocked_app, port=7002)
    assert [is_allowed(testbed, other_app, *flow) for flow in flows] == [True] * 3
    (rule,) = wait_until(lambda: [row for row in list_rules(testbed) if row["stopped"] == 3])
    assert rule["state"] == "in force"

    statuses = {role: read_process_status(pid) for role, pid in find_enforcer_pids(testbed).items()}
    assert int(statuses["agent"]["CapEff"][0], 16) == 1 << CAP_NET_ADMIN | 1 << CAP_BPF
    assert int(statuses["gate"]["CapPrm"][0], 16) == 0
    assert statuses["gate"]["Uid"][0] == str(NOBODY)

    run_block_command(testbed, "suspend")
    assert can_connect(testbed, blocked_app, port=7001)
    run_block_command(testbed, "resume")
    assert not can_connect(testbed, blocked_app, port=7001)
    run_block_command(testbed, "remove", rule["id"])
    wait_until_equal(lambda: list_nftables(testbed), "")
    outcomes = sorted(
        (connection.app, connection.blocked)
        for connection in testbed.stop_monitor()
        if connection.remote_port == 7001 or connection.proto == "icmp"
    )
    assert outcomes == [("blocked.py", False), *[("blocked.py", True)] * 4, *[("other.py", False)] * 3]


@pytest.mark.parametrize("is_database_locked", [False, True], ids=["unlocked", "locked"])
def test_timed_rule_blocks_until_expiry(testbed, is_database_locked):
    testbed.start_monitor()
    (app,) = create_known_apps(testbed, "blocked.py")
    # On a busy computer, a short rule can expire before it has been tried. A longer one is then added.
    for duration in RULE_DURATIONS_SECONDS:
        earliest_expiry = time.monotonic() + duration
        result = run_netappmine(
            "block", "add", "--app", "blocked.py", "--for", f"{duration}s", "--db", testbed.database
        )
        with lock_database(testbed.database) if is_database_locked else nullcontext():
            if not can_connect(testbed, app):
                wait_until(lambda: can_connect(testbed, app), duration + 2)
                break
        assert time.monotonic() > earliest_expiry, f"the {duration} s rule did not block: {result.stderr}"
    else:
        pytest.fail(f"every rule expired before it could be tested, including the {duration} s rule")
    assert time.monotonic() > earliest_expiry, f"the {duration} s rule expired early"
    assert result.returncode == 0, result.stderr
    assert {rule["state"] for rule in list_rules(testbed)} == {"ended"}


def test_inbound_rule_blocks_callers_of_existing_listener(testbed):
    testbed.start_monitor()
    testbed.client.start_script("serve", 2323, 2324, script=testbed.copy_traffic_script("server.py"))
    testbed.server.run_script("tcp", CLIENT_IP, 2323)
    wait_for_stored_apps(testbed, "server.py")
    run_block_command(testbed, "add", "--app", "server.py", "--in", "--port", 2323)
    testbed.server.run_script("tcp", CLIENT_IP, 2324)
    for proto in ("tcp", "udp"):
        with pytest.raises(subprocess.TimeoutExpired):
            testbed.server.run_script(proto, CLIENT_IP, 2323, timeout=1.5)
    blocked_flows = {
        (connection.proto, connection.direction, connection.local_port)
        for connection in testbed.stop_monitor()
        if connection.blocked
    }
    assert blocked_flows == {("tcp", "in", 2323), ("udp", "in", 2323)}


def test_new_rule_closes_open_connection(testbed):
    testbed.start_monitor()
    holder = testbed.client.start_script("hold", SERVER_IP, 7000, script=testbed.copy_traffic_script("holder.py"))
    wait_for_stored_apps(testbed, "holder.py")
    run_block_command(testbed, "add", "--app", "holder.py")
    print(file=holder.stdin, flush=True)
    assert holder.wait(3) == 1


def test_destination_blocked_by_lock_is_a_finding_and_can_be_allowed(testbed):
    testbed.start_monitor()
    testbed.server.run_ip_commands("addr add 45.9.1.1/32 dev wire")
    testbed.client.run_ip_commands(f"route add default via {SERVER_IP}")
    (app,) = create_known_apps(testbed, "locked.py")
    run_block_command(testbed, "lock", "--app", "locked.py")
    assert can_connect(testbed, app, port=7001)
    assert [can_connect(testbed, app, "45.9.1.1") for _ in range(2)] == [False, False]
    wait_until(lambda: testbed.get_status().findings)
    (finding,) = wait_until(
        lambda: [row for row in read_json_rows("findings", testbed.database) if row["kind"] == "refused"]
    )
    assert finding["usual"].startswith("The lock on locked.py does not allow 45.9.1.1.")
    run_block_command(testbed, "allow", "--app", "locked.py", "--to", "45.9.1.1")
    assert can_connect(testbed, app, "45.9.1.1")


@pytest.mark.needs("nft")
@pytest.mark.parametrize(
    ("role", "signal_name"), [("monitor", "SIGKILL"), *product(["agent", "gate"], ["SIGKILL", "SIGSTOP"])]
)
def test_tables_are_deleted_when_any_process_dies_or_hangs(testbed, role, signal_name):
    testbed.start_monitor()
    (app,) = create_known_apps(testbed, "blocked.py")
    run_block_command(testbed, "add", "--app", "blocked.py")
    initial_tables = list_nftables(testbed)
    pids = find_enforcer_pids(testbed) | {"monitor": testbed.monitor_process.pid}
    os.kill(pids[role], signal.Signals[signal_name])
    wait_until(lambda: list_nftables(testbed) != initial_tables, 3)
    if role == "monitor":
        assert can_connect(testbed, app)
    else:
        wait_until(lambda: list_nftables(testbed) and testbed.get_status().rules_state == "in force")
        assert not can_connect(testbed, app)
        testbed.stop_monitor()
        assert "rules are not in force" in testbed.monitor_log


def test_rule_is_refused_without_probe(testbed):
    testbed.start_monitor("--no-probe")
    result = run_netappmine("block", "add", "--to", "a.example", "--db", testbed.database)
    assert result.returncode == 1
    assert "the kernel probe" in result.stderr
    assert list_rules(testbed) == []
    wait_until_equal(lambda: testbed.get_status().state, "watching")


@pytest.mark.needs("chromium", "openssl")
def test_name_rule_blocks_tracker_but_not_page_on_same_address(testbed):
    testbed.start_https_server()
    testbed.server.start_script("resolve", SERVER_IP)
    testbed.start_monitor()
    run_block_command(testbed, "add", "--to", "widgets.example")
    command = [*testbed.build_resolver_prefix(), *testbed.build_browser_command("profile")]
    assert "widgets" in testbed.client.run(*command, "https://www.news.example:8443/").stdout
    outcomes = {
        (connection.host, connection.blocked)
        for connection in testbed.stop_monitor()
        if connection.remote_port == 8443 and connection.host_source == "tls"
    }
    assert outcomes == {("www.news.example", False), ("cdn.widgets.example", True)}


QUIC_CLIENT = f"""
import socket, sys
client = socket.socket(type=socket.SOCK_DGRAM)
client.settimeout(5)
client.connect(("{SERVER_IP}", 443))
for datagram in sys.argv[1:]:
    client.send(bytes.fromhex(datagram))
client.recv(9999)
"""


def test_name_rule_matches_quic_hello_split_over_two_packets(testbed):
    def build_hex_datagrams(host):
        hello = build_client_hello(host)
        return [
            build_quic_initial(1, bytes([QUIC_CRYPTO_FRAME, offset]) + add_length_prefix(1, part), offset).hex()
            for offset, part in ((0, hello[:40]), (40, hello[40:]))
        ]

    script = testbed.write_script("quic.py", QUIC_CLIENT)
    testbed.start_monitor()
    run_block_command(testbed, "add", "--to", "tracker.example")
    assert not is_allowed(testbed, script, *build_hex_datagrams("www.tracker.example"))
    assert is_allowed(testbed, script, *build_hex_datagrams("www.news.example"))
    tracker, news, *_ = (connection for connection in testbed.stop_monitor() if connection.remote_port == 443)
    assert (tracker.host, tracker.blocked, tracker.packets) == ("www.tracker.example", True, 0)
    assert (news.host, news.blocked) == ("www.news.example", False)


def test_rules_resume_immediately_after_each_monitor_stall(testbed):
    testbed.start_monitor()
    (app,) = create_known_apps(testbed, "blocked.py")
    run_block_command(testbed, "add", "--app", "blocked.py")
    for _ in range(4):
        testbed.monitor_process.send_signal(signal.SIGSTOP)
        wait_until(lambda: can_connect(testbed, app), 4)
        testbed.monitor_process.send_signal(signal.SIGCONT)
        wait_until(lambda: not can_connect(testbed, app), 2)


PERSISTENT_HTTP_CLIENT = rf"""
import socket
client = socket.create_connection(("{SERVER_IP}", 7100))
client.sendall(b"GET / HTTP/1.1\r\nHost: a.tracker.example\r\n\r\n")
client.recv(999)
print("ready", flush=True)
input()
client.sendall(b"stay")
client.recv(999)
"""


def test_name_rule_added_while_paused_closes_open_connection(testbed):
    echo_server = SCRIPTS_DIRECTORY / "echo_server.py"
    testbed.server.start_script(testbed.directory / "server.log", SERVER_IP, "{}", 7100, "--", script=echo_server)
    testbed.start_monitor()
    holder = testbed.client.start_script(script=testbed.write_script("holder.py", PERSISTENT_HTTP_CLIENT))
    wait_until(lambda: any(connection.host for connection in testbed.read_connections()))
    run_netappmine("pause", "--db", testbed.database, check=True)
    wait_until_equal(lambda: testbed.get_status().state, "paused")
    run_block_command(testbed, "add", "--to", "tracker.example")
    print(file=holder.stdin, flush=True)
    assert holder.wait(3) == 1


MULTICAST_LISTENER = """
import socket, sys
listener = socket.socket(type=socket.SOCK_DGRAM)
listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
listener.bind(("", 5353))
group = socket.inet_aton("224.0.0.251") + socket.inet_aton(sys.argv[1])
listener.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group)
print("ready", flush=True)
listener.settimeout(float(input()))
listener.recv(99)
"""
MULTICAST_SENDER = "import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('224.0.0.251', 5353))"


@pytest.mark.parametrize("conditions", ["", 'direction = "in"'])
def test_blocked_multicast_listener_does_not_affect_another_on_its_port(testbed, conditions):
    testbed.start_monitor()
    import_rules(testbed, f'[[rule]]\napp = "blocked.py"\n{conditions}')
    blocked_listener, allowed_listener = (
        testbed.client.start_script(CLIENT_IP, script=testbed.write_script(file_name, MULTICAST_LISTENER))
        for file_name in ("blocked.py", "allowed.py")
    )
    testbed.server.run_ip_commands("route add 224.0.0.0/4 dev wire")
    testbed.server.run(sys.executable, "-ISc", MULTICAST_SENDER)
    # The kernel delivers a datagram to all sockets at once, so the second listener needs only a short timeout.
    for listener, timeout, expected_status in ((allowed_listener, 10, 0), (blocked_listener, 0.2, 1)):
        print(timeout, file=listener.stdin, flush=True)
        assert listener.wait(20) == expected_status
    assert {connection.app for connection in testbed.stop_monitor() if connection.blocked} == {"blocked.py"}


DISCOVERY_CLIENT = """
import socket, sys
client = socket.socket(type=socket.SOCK_DGRAM)
client.settimeout(3)
client.sendto(b"x", (sys.argv[1], 1900))
client.recv(99)
"""
DISCOVERY_SERVER = """
import socket
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("", 1900))
server.settimeout(60)
print("ready", flush=True)
for _ in range(9):
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", server.recvfrom(99)[1])
"""


@pytest.mark.parametrize("conditions", ['direction = "in"', 'allowed = ["local network"]'])
def test_reply_from_another_port_is_not_treated_as_caller(testbed, conditions):
    testbed.server.start_script(script=testbed.write_script("device.py", DISCOVERY_SERVER))
    testbed.start_monitor()
    import_rules(testbed, f'[[rule]]\napp = "finder.py"\n{conditions}')
    assert is_allowed(testbed, testbed.write_script("finder.py", DISCOVERY_CLIENT), SERVER_IP)


SOCKS_CLIENT = r"""
import socket, sys
proxy = socket.create_connection(("127.0.0.1", 1080), 3)
proxy.sendall(b"\5\1\0")
assert proxy.recv(99)
proxy.sendall(b"\5\1\0\3" + bytes([len(sys.argv[1])]) + sys.argv[1].encode() + b"\1\xbb")
assert proxy.recv(99)
"""
SOCKS_PROXY = """
import contextlib, socket
listener = socket.create_server(("127.0.0.1", 1080))
listener.settimeout(60)
print("ready", flush=True)
for _ in range(9):
    with listener.accept()[0] as client, contextlib.suppress(OSError):
        while client.recv(99):
            client.sendall(bytes([5, 0]))
"""


@pytest.mark.parametrize("entries", ['"news.example"', '"news.example", "this computer"'])
def test_locked_socks_client_reaches_only_allowed_sites(testbed, entries):
    testbed.client.start_script(script=testbed.write_script("proxy.py", SOCKS_PROXY))
    testbed.start_monitor()
    import_rules(testbed, f'[[rule]]\napp = "client.py"\nallowed = [{entries}]')
    script = testbed.write_script("client.py", SOCKS_CLIENT)
    # The proxy serves one client at a time, so the last request succeeds only if it saw the blocked one close.
    sites = "www.news.example", "new.example", "www.news.example"
    assert [is_allowed(testbed, script, site) for site in sites] == [True, False, True]


SOCKET_OPENER = f"""
import os, socket, sys
client = socket.create_connection(("{SERVER_IP}", 7000), 5)
client.sendall(b"stay")
client.recv(999)
os.dup2(client.fileno(), 0)
os.execv(sys.executable, [sys.executable, "-IS", sys.argv[1]])
"""
SOCKET_INHERITOR = """
import socket
client = socket.socket(fileno=0)
client.settimeout(5)
client.sendall(b"stay")
assert client.recv(99)
"""


def test_socket_inherited_by_blocked_program_sends_nothing(testbed):
    testbed.start_monitor()
    import_rules(testbed, '[[rule]]\napp = "blocked.py"')
    opener = testbed.write_script("opener.py", SOCKET_OPENER)
    assert not is_allowed(testbed, opener, testbed.write_script("blocked.py", SOCKET_INHERITOR))
    assert is_allowed(testbed, opener, testbed.write_script("allowed.py", SOCKET_INHERITOR))


MPTCP_CLIENT = f"""
import socket
IPPROTO_MPTCP = 262
client = socket.socket(proto=IPPROTO_MPTCP)
client.settimeout(4)
client.connect(("{SERVER_IP}", 7000))
"""


def test_mptcp_connection_is_blocked(testbed):
    blocked_app = testbed.write_script("blocked.py", MPTCP_CLIENT)
    testbed.client.run("sysctl", "net.mptcp.enabled=1", check=False)
    if not is_allowed(testbed, blocked_app):
        pytest.skip("the kernel lacks MPTCP")
    testbed.start_monitor()
    import_rules(testbed, '[[rule]]\napp = "blocked.py"')
    assert not is_allowed(testbed, blocked_app)
    assert is_allowed(testbed, testbed.write_script("allowed.py", MPTCP_CLIENT))


def test_lock_allows_its_destination_through_kernel_tunnel(testbed):
    for namespace, peer_ip, tunnel_ip in (
        (testbed.client, SERVER_IP, "45.9.1.1"),
        (testbed.server, CLIENT_IP, "45.9.1.2"),
    ):
        namespace.run_ip_commands(
            f"link add tunnel type vxlan id 1 remote {peer_ip} dstport 4789",
            f"addr add {tunnel_ip}/24 dev tunnel",
            "link set tunnel up",
        )
    testbed.server.run_ip_commands("addr add 45.9.1.3/24 dev tunnel")
    testbed.start_monitor()
    import_rules(testbed, '[[rule]]\napp = "locked.py"\nallowed = ["45.9.1.2"]')
    app = testbed.copy_traffic_script("locked.py")
    assert can_connect(testbed, app, "45.9.1.2")
    assert not can_connect(testbed, app, "45.9.1.3")
    assert is_allowed(testbed, app, "udp", "45.9.1.2", 7000)


DATAGRAM_SINK = """
import socket
sink = socket.socket(type=socket.SOCK_DGRAM)
sink.bind(("", 7100))
sink.settimeout(60)
print("ready", flush=True)
for _ in range(1000):
    print(sink.recv(99).decode(), flush=True)
"""
SEND_AND_CLOSE = """
import socket, sys
for address in sys.argv[1:]:
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        try:
            client.sendto(address.encode(), (address, 7100))
        except PermissionError:
            pass
"""


@pytest.mark.parametrize("conditions", ["", 'allowed = ["news.example"]', "port = 7100"])
def test_held_datagram_is_blocked_after_its_socket_is_closed(testbed, conditions):
    """A closed socket has no local port, so its packet resembles a kernel tunnel's outer packet."""
    sink = testbed.server.start_script(script=testbed.write_script("sink.py", DATAGRAM_SINK))
    testbed.start_monitor()
    import_rules(testbed, f'[[rule]]\napp = "sender.py"\n{conditions}')
    testbed.client.run_script(*[SERVER_IP] * 20, script=testbed.write_script("sender.py", SEND_AND_CLOSE))
    testbed.server.run_ip_commands("addr add 10.88.0.3/24 dev wire")
    testbed.client.run_script("10.88.0.3", script=testbed.write_script("other.py", SEND_AND_CLOSE))
    assert sink.stdout.readline() == "10.88.0.3\n"
    wait_until_equal(lambda: list_rules(testbed)[0]["stopped"], 20)
