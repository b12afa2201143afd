"""Unicast replies to a multicast discovery query, from the capture file to findings and locks."""

from scapy.layers.inet import IP, UDP

from netappmine.engine.api import EngineApi
from netappmine.model.rules import Rule
from netappmine.store.database import Database
from tests.support.captures import LOCAL_IP, START_SECONDS, PcapngBuilder
from tests.support.commands import read_json_rows, run_netappmine

DAY = 86_400
PROCESS_OPTIONS = [(1, b"PID: 5\nCmd: /usr/bin/player")]


def add_discovery(capture, time, repliers):
    local_port = 40000 + time // 600 % 20000
    query = IP(src=LOCAL_IP, dst="239.255.255.250") / UDP(sport=local_port, dport=1900) / b"M-SEARCH"
    capture.add_packet(query, (START_SECONDS + time) * 10**6, options=PROCESS_OPTIONS)
    for address, port in repliers:
        reply = IP(src=address, dst=LOCAL_IP) / UDP(sport=port, dport=local_port) / bytes(300)
        capture.add_packet(reply, (START_SECONDS + time + 1) * 10**6, options=PROCESS_OPTIONS)


def test_detection_more_devices_replying_from_new_ports_give_no_finding(tmp_path):
    capture = PcapngBuilder().add_interface()
    for time in range(0, 3 * DAY, 1800):
        device_count = 1 if time < 2 * DAY else 30
        port = 1900 if time < 2 * DAY else 33000 + time // 100
        add_discovery(capture, time, [(f"192.168.7.{40 + index}", port) for index in range(device_count)])
    path = tmp_path / "discovery.pcapng"
    path.write_bytes(capture.data)
    assert read_json_rows("findings", path, "--local", LOCAL_IP, "--learn", "1d") == []


def test_drafted_lock_after_replies_contains_no_ephemeral_port(tmp_path):
    capture = PcapngBuilder().add_interface()
    for index in range(3):
        add_discovery(capture, 600 * index, [("192.168.7.40", 61500 + index)])
    path = tmp_path / "discovery.pcapng"
    path.write_bytes(capture.data)
    database_path = tmp_path / "history.db"
    run_netappmine("replay", path, "--local", LOCAL_IP, "--db", database_path, check=True)
    with EngineApi(Database(database_path)) as api:
        assert api.firewall.draft_rule(Rule("player", allowed=()))[0].allowed == ("multicast", "local network")
