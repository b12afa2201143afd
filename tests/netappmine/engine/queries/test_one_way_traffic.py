import pytest

from netappmine.engine.sources import replay_captures
from netappmine.model.traffic import QueryScope
from tests.support.captures import LOCAL_IP, build_pcap, build_tcp_packet, build_udp_packet
from tests.support.commands import run_netappmine

SENT_PACKETS = [build_tcp_packet("S", seq=0), build_tcp_packet(), build_tcp_packet("PA", b"x" * 900)]
RECEIVED_PACKETS = [
    build_tcp_packet("SA", seq=0, is_outbound=False),
    build_tcp_packet("PA", b"x" * 900, is_outbound=False),
]


@pytest.mark.parametrize(
    ("packets", "expected_direction"),
    [
        pytest.param(SENT_PACKETS, "received", id="only sent"),
        pytest.param(RECEIVED_PACKETS, "sent", id="only received"),
        pytest.param([build_udp_packet(remote_port=443)], "received", id="only sent QUIC"),
        pytest.param(SENT_PACKETS + RECEIVED_PACKETS, None, id="both"),
        pytest.param([build_tcp_packet("S", remote_port=port) for port in range(1, 50)], None, id="port scan"),
        pytest.param([build_udp_packet(b"x" * 900, remote_port=514)], None, id="syslog"),
    ],
)
def test_direction_is_missing_only_if_the_traffic_implies_it(tmp_path, packets, expected_direction):
    path = tmp_path / "capture.pcap"
    path.write_bytes(build_pcap(packets))
    with replay_captures([path], None, [LOCAL_IP]).api as api:
        assert api.queries.read_summary(QueryScope()).missing_direction == expected_direction


def test_commands_warn_for_a_one_way_capture_and_for_its_database(tmp_path):
    path = tmp_path / "capture.pcap"
    path.write_bytes(build_pcap(SENT_PACKETS))
    database_path = tmp_path / "history.db"
    for arguments in (["replay", path, "--db", database_path], ["apps", database_path]):
        assert "no connection has any received bytes" in run_netappmine(*arguments, check=True).stderr
