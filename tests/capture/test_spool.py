import subprocess
import sys
import textwrap

import pytest

from capture.spool import Spool


def run_single_threaded(code):
    """Run `code` in a new interpreter, where `Spool` can fork. Return its output, or else its last error line."""
    script = "import os, signal\nfrom capture.spool import Spool\n" + textwrap.dedent(code)
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    return result.stdout.strip() or result.stderr.strip().splitlines()[-1]


def test_spool_iterated_again_restarts_from_the_first_item():
    spool = Spool((index for index in range(5)), should_fork=False)
    assert next(iter(spool)) == 0
    assert list(spool) == [0, 1, 2, 3, 4]
    assert list(spool) == [0, 1, 2, 3, 4]
    spool.close()


@pytest.mark.linux
@pytest.mark.parametrize(
    ("worker_statement", "expected"),
    [
        ("yield 2", "[True, 2] [True, 2]"),
        ("raise ValueError('damaged')", "ValueError: damaged"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "ChildProcessError: the process that read the captures was killed"),
    ],
    ids=["item", "exception", "killed"],
)
def test_spool_with_a_worker_passes_its_items_and_errors_to_the_parent(worker_statement, expected):
    code = f"""
        parent_pid = os.getpid()
        def generate_items():
            yield os.getpid() != parent_pid
            {worker_statement}
        spool = Spool(generate_items(), should_fork=True)
        print(list(spool), list(spool))
    """
    assert run_single_threaded(code) == expected


@pytest.mark.linux
def test_close_terminates_a_blocked_worker():
    code = """
        def generate_items():
            yield os.getpid()
            signal.pause()
        spool = Spool(generate_items(), should_fork=True)
        worker_pid = next(iter(spool))
        spool.close()
        print(os.path.exists(f"/proc/{worker_pid}"))
    """
    assert run_single_threaded(code) == "False"


@pytest.mark.posix
@pytest.mark.parametrize("should_fork", [False, True])
def test_spool_with_a_failed_write_names_the_temporary_directory(should_fork):
    code = f"""
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        spool = Spool((bytes(600) for _ in range(2)), should_fork={should_fork})
        try:
            list(spool)
        finally:
            spool.close()
    """
    assert "cannot write a temporary file in /" in run_single_threaded(code)
