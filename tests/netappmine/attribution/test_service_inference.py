import pytest

from capture.process import Process
from netappmine.engine.preprocessor.replay import store_replay
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import REMOTE_IP, START_SECONDS
from tests.support.simulated_traffic import convert_to_connection


@pytest.fixture
def infer_app_names(create_history):
    """Return a function that stores planned connections as one batch, and returns each one's application name."""

    def store_batch(planned_connections):
        history = create_history([])
        store_replay(history.database, [list(map(convert_to_connection, planned_connections))])
        return [connection.app for connection in history.queries.iter_connections()]

    return store_batch


def test_application_is_not_inferred_after_a_failed_process_lookup(infer_app_names):
    process = Process(unknown_because="too brief")
    assert infer_app_names([PlannedConnection(process, START_SECONDS, REMOTE_IP, port=53)]) == ["(unknown)"]


def test_udp_port_with_many_peers_is_inferred_as_one_program(infer_app_names):
    app_names = infer_app_names(
        PlannedConnection(None, START_SECONDS, f"203.0.113.{index}", port=9000 + index, is_udp=True)
        for index in range(9)
    )
    assert set(app_names) == {"Program on UDP 40000 (inferred)"}


def test_service_is_inferred_for_one_refused_connection_but_not_for_a_port_scan(infer_app_names):
    scan = [PlannedConnection(None, START_SECONDS, REMOTE_IP, port=port, bytes_in=0) for port in range(1, 200)]
    refused_connection = PlannedConnection(None, START_SECONDS, "203.0.113.1", port=88, bytes_in=0)
    assert set(infer_app_names([*scan, refused_connection])) == {"(unknown)", "Kerberos (inferred)"}
