from contextlib import closing

import pytest

from netappmine.daemon import query_worker
from netappmine.daemon.ipc.query_protocol import RpcResult, build_rpc_request
from netappmine.engine.interface import QueryInterface
from tests.golden.fixtures import extract_database


@pytest.mark.linux
def test_query_worker_on_old_format_reports_migration_progress(tmp_path, monkeypatch):
    monkeypatch.setattr(query_worker, "PROGRESS_INTERVAL_SECONDS", -1)
    progress_messages = []
    with closing(
        query_worker.QueryWorker([extract_database("format-2", tmp_path)], progress_messages.append)
    ) as worker:
        response = worker.handle_request(build_rpc_request(QueryInterface.get_notes, ()))
    assert isinstance(response, RpcResult)
    assert {message.label for message in progress_messages} == {"Upgrading the database"}
