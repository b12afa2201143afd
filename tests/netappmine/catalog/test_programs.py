from collections import Counter
from typing import get_args

import pytest

from netappmine.catalog import loading
from netappmine.catalog.program_files import ProgramDocument, normalize_program_name, validate_programs
from netappmine.catalog.programs import find_program, get_program_class
from netappmine.model.program_classes import ProgramClass


def write_user_file(text):
    path = loading.get_user_directory() / "programs" / "mine.toml"
    path.parent.mkdir(parents=True)
    path.write_text(text)
    loading.reload_if_changed()
    return path


def test_shipped_files_are_valid_and_have_no_duplicate_names():
    groups = [
        group
        for path in loading.list_toml_files(loading.SHIPPED_DIRECTORY / "programs")
        for group in loading.read_validated_document(path, ProgramDocument, validate_programs).groups
    ]
    entries = [entry for group in groups for entry in group.entries]
    name_counts = Counter(normalize_program_name(name) for entry in entries for name in entry.names)

    assert [name for name, count in name_counts.items() if count > 1] == []
    assert {group.program_class for group in groups} == set(get_args(ProgramClass))
    assert all(group.source for group in groups)
    assert [entry.description for entry in entries if entry.description.endswith(".")] == []


@pytest.mark.parametrize(
    ("name", "expected_class"),
    [
        ("NOTEPAD.EXE", "offline-utility"),
        ("python3", "interpreter"),
        ("pythonista", None),
        ("git-remote-https", "tool"),
        ("org.mozilla.firefox", "browser"),
        ("firefox-helper", None),
        ("", None),
    ],
)
def test_name_matches_whole_or_by_wildcard(name, expected_class):
    assert get_program_class(name) == expected_class


def test_user_file_adds_and_corrects_entries():
    write_user_file(
        '[[group]]\nentry = [{ names = ["svchost", "Backup.exe"], description = "Mine" }]\n'
        '[[group]]\nclass = "peer-to-peer"\nentry = [{ names = ["firefox"], description = "Changed" }]\n'
    )
    assert find_program("backup")[:3] == ("Mine", "application", ())
    assert find_program("svchost")[:3] == ("Mine", "system-service", ("?:/windows/*/",))
    assert get_program_class("firefox") == "peer-to-peer"


@pytest.mark.parametrize(
    ("third_line", "expected_message"),
    [
        ('class = "brwoser"', "unknown class 'brwoser'"),
        ('directories = ["opt"]', "invalid directory 'opt'"),
        ('entry = [{ names = ["*"], description = "All" }]', "invalid name '*'"),
        ('entry = [{ names = ["a", "A.exe"], description = "Twice" }]', "name 'a' occurs twice"),
        ('entry = [{ names = ["a"], description = "Two\\nlines" }]', "must be one line"),
    ],
)
def test_invalid_user_file_is_reported_and_skipped(third_line, expected_message):
    second_line = "" if third_line.startswith("entry") else 'entry = [{ names = ["firefox"], description = "Changed" }]'
    path = write_user_file(f"[[group]]\n{second_line}\n{third_line}\n")

    assert find_program("firefox").description == "Firefox web browser"
    [error] = loading.get_catalog_errors()
    assert (error.path, error.line_number) == (path, 3)
    assert expected_message in error.message
