import pytest

from capture.process import format_file_signature
from netappmine.model.applications import Actor, Application, Program

CURL = Application("/usr/bin/curl", "curl", "/usr/bin/curl")
SCRIPT = Application("shell:/opt/backup.sh", "backup.sh", "/opt/backup.sh")


def test_actor_key_depends_on_both_applications_and_their_order():
    actors = [Actor(CURL), Actor(SCRIPT), Actor(CURL, SCRIPT), Actor(SCRIPT, CURL)]
    assert len({actor.key for actor in actors}) == len(actors)
    assert Actor(CURL).key == CURL.key


def test_actor_names_list_the_tool_before_its_script():
    assert Actor(CURL, SCRIPT).names == ("curl", "backup.sh")
    assert Actor(CURL).names == ("curl",)


@pytest.mark.parametrize(
    ("file_signature", "expected_size"), [(format_file_signature(7, 4096, 99), 4096), (None, 0), ("7:large:99", 0)]
)
def test_program_executable_size_is_read_from_a_valid_file_signature(file_signature, expected_size):
    assert Program(file_signature=file_signature).executable_size == expected_size


def test_program_ancestor_names_are_the_lines_of_its_chain():
    assert Program(ancestor_chain="bash\nkonsole").ancestor_names == ("bash", "konsole")
    assert Program().ancestor_names == ()
