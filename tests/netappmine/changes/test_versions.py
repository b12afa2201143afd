import pytest

from netappmine.changes.versions import detect_update
from netappmine.model.applications import Program
from netappmine.model.time_periods import Period

BINARY = Program("/usr/bin/tool", "/usr/bin/tool", file_signature="1:500:7", sha256="aa")
SCRIPT = Program("/opt/job.py", "/usr/bin/python3", sha256="aa")


def build_program(path):
    return Program(path, path)


@pytest.mark.parametrize(
    ("previous", "latest", "expected_versions"),
    [
        (BINARY, BINARY._replace(sha256="bb"), (None, None)),
        (BINARY, BINARY._replace(sha256=None, file_signature="2:600:8"), (None, None)),
        (build_program("/snap/tool/41/tool"), build_program("/snap/tool/42/tool"), ("41", "42")),
        (BINARY, BINARY._replace(parent="/bin/sh", file_signature="2:500:8"), None),
        (SCRIPT, SCRIPT._replace(sha256="bb"), None),
        (build_program("/tmp/.mount_toolA1b2C3/tool"), build_program("/tmp/.mount_toolZ9y8X7/tool"), None),
    ],
)
def test_update_needs_another_file_or_version_number(previous, latest, expected_versions):
    update = detect_update([previous._replace(first_seen=1), latest._replace(first_seen=15)], Period(10, 20))
    assert (update and update[0][1:]) == expected_versions
