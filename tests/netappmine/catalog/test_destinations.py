import os
from typing import get_args

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from netappmine.catalog.destination_files import DestinationDocument, validate_destinations
from netappmine.catalog.destinations import classify_contact, classify_destination, find_host_match, parse_company
from netappmine.catalog.errors import CatalogError
from netappmine.catalog.loading import MAX_FILE_BYTES, read_validated_document, reload_if_changed
from netappmine.catalog.user_files import find_user_file_errors
from netappmine.model.catalog import UNKNOWN_DESTINATION
from netappmine.model.purposes import PURPOSES, Purpose
from tests.support.catalog import write_user_file

NOTES_CATALOG = """\
# purpose = "ads"
[[group]]
company = "Notes"

[[group.entry]]
hosts = ["notes.example"]

[[group.entry]]
purpose = "content"
hosts = ["=notes.example", "log1.notes.example", "=edge*.notes.example"]

[[group]]
company = "Notes"

[[group.entry]]
purpose = "telemetry"
hosts = [
    "log*.notes.example",  # "a comment", with commas
    "events.*.notes.example",
    "metrics.notes.example",
]

[[group.entry]]
purpose = "sync"
hosts = ["state.metrics.notes.example", "logbook*.notes.example", "own.users.notes.example"]

[[group.entry]]
shared = true
hosts = ["users.notes.example"]
"""


def install_user_file(text, file_name="local.toml"):
    path = write_user_file("destinations", text, file_name)
    reload_if_changed()
    return path


def build_entry(purpose, host):
    return f'[[group]]\nentry = [{{ purpose = "{purpose}", hosts = ["{host}"] }}]\n'


def test_purpose_table_covers_the_type():
    assert tuple(PURPOSES) == get_args(Purpose)


def test_most_specific_pattern_wins_at_label_boundaries():
    install_user_file(NOTES_CATALOG)
    expected = {
        "notes.example": ("content", "Notes"),
        "other.notes.example": (None, "Notes"),
        "metrics.notes.example": ("telemetry", "Notes"),
        "A.Metrics.Notes.Example.": ("telemetry", "Notes"),
        "a.state.metrics.notes.example": ("sync", "Notes"),
        "biometrics.notes.example": (None, "Notes"),
        "log.notes.example": ("telemetry", "Notes"),
        "a.log2.notes.example": ("telemetry", "Notes"),
        "log1.notes.example": ("content", "Notes"),
        "logbook2.notes.example": ("sync", "Notes"),
        "log.a.notes.example": (None, "Notes"),
        "events.eu.notes.example": ("telemetry", "Notes"),
        "events.a.eu.notes.example": (None, "Notes"),
        "edge1.notes.example": ("content", "Notes"),
        "a.edge1.notes.example": (None, "Notes"),
        "tenant.users.notes.example": (None, None),
        "own.users.notes.example": ("sync", "Notes"),
        "footnotes.example": (None, None),
        "metrics.notes.example.top": (None, None),
    }
    infos = {host: classify_destination(host) for host in expected}
    assert {host: (info.purpose, info.company) for host, info in infos.items()} == expected


@pytest.mark.parametrize("host", ["telemetry.github.io", "update.s3.amazonaws.com", "update.anything.top", "", None])
def test_tenants_and_unknown_domains_have_no_purpose_or_company(host):
    info = classify_destination(host, "tcp", 443)
    assert (info.purpose, info.company) == (None, None)


def test_matching_stops_at_a_private_suffix_of_the_public_suffix_list():
    install_user_file(build_entry("content", "uk"))
    assert classify_destination("unlisted.co.uk").purpose == "content"
    assert classify_destination("tenant.barsy.co.uk") == UNKNOWN_DESTINATION
    assert find_host_match("tenant.barsy.co.uk").entry.origin.source == "Public Suffix List"


def test_tenant_of_a_private_suffix_does_not_inherit_the_shipped_company():
    assert classify_destination("unlisted.fedoraproject.org").company
    assert classify_destination("tenant.cloud.fedoraproject.org") == UNKNOWN_DESTINATION


def test_tunnel_purpose_applies_below_a_private_suffix():
    assert classify_destination("tenant.eu.ngrok.io").purpose == "tunnel"


@pytest.mark.parametrize(
    ("host", "proto", "port", "direction", "expected"),
    [
        (None, "udp", 123, "out", ("time", None)),
        (None, "tcp", 123, "out", (None, None)),
        (None, "tcp", 853, "out", ("dns", None)),
        (None, "tcp", 22, "out", (None, None)),
        ("mail.unlisted.example", "tcp", 993, "out", ("communication", None)),
        ("www.google.com", "udp", 123, "out", ("time", "Google")),
        ("doubleclick.net", "udp", 123, "out", ("ads", "Google")),
        ("doubleclick.net", "udp", 53, "out", ("dns", None)),
        ("doubleclick.net", "tcp", 443, "in", (None, None)),
    ],
)
def test_protocol_supplies_purpose_unless_host_has_a_specific_one(host, proto, port, direction, expected):
    info = classify_contact(host, proto, port, direction)
    assert (info.purpose, info.company) == expected


@given(st.text("ab.*=[]?!-\n", max_size=12))
def test_prefix_of_a_host_cannot_change_its_company(prefix):
    assert classify_destination(f"{prefix}.doubleclick.net").company == "Google"


def test_user_files_override_in_order_and_changes_are_reloaded():
    assert classify_destination("google.com").purpose == "content"  # by the shipped `=google.com`
    first_path = install_user_file(build_entry("ads", "google.com"), "a.toml")
    assert classify_destination("google.com").purpose == "ads"
    assert classify_destination("accounts.google.com").purpose == "sign-in"
    second_path = install_user_file(build_entry("sync", "google.com"), "b.toml")
    assert classify_destination("google.com").purpose == "sync"
    assert not reload_if_changed()
    first_path.unlink()
    second_path.unlink()
    assert reload_if_changed()
    assert classify_destination("google.com").purpose == "content"


@pytest.mark.parametrize(
    ("old", "new", "line_number", "message"),
    [
        ('purpose = "sync"', "purpose = sync", 24, "must be quoted"),
        ('purpose = "sync"', 'purpose = "spying"', 24, "unknown purpose 'spying'"),
        ('purpose = "telemetry"', 'porpoise = "telemetry"', 16, "unknown key 'porpoise'"),
        ('hosts = ["users.notes.example"]', "", 27, "'hosts' is missing"),
        ('["notes.example"]', '"notes.example"', 6, "invalid hosts: expected `array`"),
        ('"metrics.notes.example"', '"https://notes.example/"', 20, "without a scheme"),
        ('"metrics.notes.example"', '"Bücher.example"', 20, "'xn--bcher-kva.example'"),
        ('"metrics.notes.example"', "7", 20, "expected `str`"),
        ('"events.*.notes.example"', '"*.example"', 19, "cannot contain *"),
        ('"events.*.notes.example"', '"*.notes.example"', 19, "write 'notes.example'"),
        ('"own.users.notes.example"', '"notes.example"', 25, "occurs twice"),
        ("shared = true", 'purpose = "ads"\nshared = true', 29, "a shared entry cannot"),
        ('# purpose = "ads"', '\ntitle = "x"', 2, "unknown key 'title'"),
    ],
)
def test_invalid_file_is_skipped_and_error_has_its_line(old, new, line_number, message):
    path = install_user_file(NOTES_CATALOG.replace(old, new))
    install_user_file(build_entry("sync", "valid.example"), "valid.toml")
    [error] = find_user_file_errors()
    assert str(error).startswith(f"{path}, line {line_number}: ")
    assert message in str(error)
    assert classify_destination("notes.example") == UNKNOWN_DESTINATION
    assert classify_destination("valid.example").purpose == "sync"
    assert classify_destination("doubleclick.net").purpose == "ads"


def test_error_in_inline_table_has_its_line():
    install_user_file('[[group]]\nentry = [\n{ hosts = ["a.example", "b.example"] },\n{ hosts = [] },\n]')
    assert [error.line_number for error in find_user_file_errors()] == [4]


@pytest.mark.posix
def test_unreadable_and_misplaced_files_are_reported():
    path = install_user_file("#" * (MAX_FILE_BYTES + 1), "a.toml")
    path.with_name("b.toml").write_bytes(b"\n\xff")
    os.mkfifo(path.with_name("c.toml"))
    path.with_name(".#editor-lock.toml").symlink_to("missing")
    path.parent.with_name("d.toml").touch()
    reload_if_changed()
    assert [(error.path.name, error.line_number, error.message) for error in find_user_file_errors()] == [
        ("a.toml", None, "the file is over 5,000,000 bytes"),
        ("b.toml", 2, "the text is not UTF-8"),
        ("c.toml", None, "not a readable regular file"),
        ("d.toml", None, "expected in the subdirectory destinations or programs"),
    ]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, len(NOTES_CATALOG)), st.integers(0, 30), st.text('[]{}=",.*#\n`$a1é', max_size=4))
def test_edited_file_is_valid_or_has_an_error_within_its_lines(tmp_path, offset, deleted_length, inserted_text):
    text = NOTES_CATALOG[:offset] + inserted_text + NOTES_CATALOG[offset + deleted_length :]
    path = tmp_path / "edited.toml"
    path.write_text(text, "utf-8")
    try:
        assert isinstance(read_validated_document(path, DestinationDocument, validate_destinations).groups, list)
    except CatalogError as error:
        assert 1 <= error.line_number <= text.count("\n") + 1


def test_company_is_parsed_ignoring_case():
    assert parse_company("microsoft") == "Microsoft"
    with pytest.raises(ValueError, match=r"no company 'microsof'; there is Microsoft"):
        parse_company("microsof")
