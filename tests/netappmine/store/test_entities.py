from capture.process import Process
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import REMOTE_IP, START_SECONDS


def test_application_with_a_duplicate_or_reserved_name_gets_its_directory_as_suffix(create_history):
    paths = ["/usr/bin/curl", "/tmp/curl", "/x/*", "/x/(unknown)"]
    history = create_history(
        PlannedConnection(Process(index + 1, path), START_SECONDS + 60 * index, REMOTE_IP)
        for index, path in enumerate(paths)
    )
    app_names = [connection.app for connection in history.queries.iter_connections()]
    assert app_names == ["curl", "curl (/tmp)", "* (/x)", "(unknown) (/x)"]
