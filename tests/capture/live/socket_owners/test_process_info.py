import os
from unittest.mock import Mock

import psutil
import pytest

from capture.live.socket_owners.process_info import describe_process

IMPOSSIBLE_PID = 2**22 + 1
"""Above Linux's PID_MAX_LIMIT."""


@pytest.mark.parametrize("error", [psutil.AccessDenied(), OSError(), SystemError()])
def test_describe_process_with_one_denied_attribute_keeps_the_others(monkeypatch, error):
    monkeypatch.setattr(psutil.Process, "environ", Mock(side_effect=error))
    assert describe_process(os.getpid()).path == psutil.Process().exe()


def test_describe_process_for_hidden_or_exited_process_gives_reason():
    assert "another user's" in describe_process(None).unknown_because
    assert "ended" in describe_process(IMPOSSIBLE_PID).unknown_because
