"""The profile file of a run."""

import re
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capture.live.run.allowlist import Allowlist, join_port
from netappmine.concepts.run_destinations import parse_run_destination
from netappmine.presentation.run_profile import MAX_PROFILE_BYTES, ProfileError, format_profile, parse_profile

NAMES = st.from_regex(r"(\*\.)?([a-z0-9_-]{1,5}\.){0,2}[a-z]{1,5}", fullmatch=True)
ADDRESSES = st.ip_addresses().map(str) | st.sampled_from(["10.0.0.0/8", "fd00::/8"])
ENTRIES = st.builds(join_port, NAMES | ADDRESSES, st.just(0) | st.integers(1, 65535))
QUOTES = st.sampled_from(['"', "'", '"""', "'''"])
SEPARATORS = st.sampled_from([",", " ,\n", ",\r\n\n", ', # "not]an entry\n', "\n# it's\n,"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" PyPI.org. ", "pypi.org"),
        ("*.Bücher.example:443", "*.xn--bcher-kva.example:443"),
        ("10.1.2.3/8", "10.0.0.0/8"),
        ("10.1.2.3/32:80", "10.1.2.3:80"),
        ("FD00:0::1", "fd00::1"),
        ("[fd00::1]:080", "[fd00::1]:80"),
    ],
)
def test_destination_is_made_canonical(text, expected):
    assert parse_run_destination(text) == expected


@pytest.mark.parametrize(
    "text",
    ["", "*", "*.", "a.*.example", "https://a.example", "a.example:0", "a.example:", "a.example:٨", "10.0.0.256"],
)
def test_invalid_destination_is_named_in_the_error(text):
    with pytest.raises(ValueError, match=re.escape(repr(text))):
        parse_run_destination(text)


def test_file_groups_names_by_domain_and_omits_invalid_ones():
    entries = ["10.0.0.10", "b.example", "www.a.example", "10.0.0.9", "*.a.example", 'x"\n.example', "b.example"]
    assert format_profile(entries).splitlines()[1:] == [
        "allow = [",
        '    "*.a.example",',
        '    "www.a.example",',
        '    "b.example",',
        '    "10.0.0.9",',
        '    "10.0.0.10",',
        "]",
    ]


@given(st.lists(ENTRIES))
def test_file_round_trips_and_does_not_depend_on_order(entries):
    text = format_profile(entries)
    assert sorted(parse_profile(text.encode())) == sorted(set(entries))
    assert text == format_profile(reversed(entries))


@given(
    st.lists(st.tuples(ENTRIES, QUOTES, SEPARATORS)), st.integers(0), st.sampled_from(['"not valid"', "7", "[]", "@"])
)
def test_error_has_the_line_of_the_invalid_element_in_any_layout(elements, index, invalid_element):
    parts = [f"{quote}{entry}{quote}{separator}" for entry, quote, separator in elements]
    assert parse_profile(f"# [\n'allow' = [{''.join(parts)}]".encode()) == [entry for entry, _, _ in elements]
    index %= len(parts) + 1
    head = f"allow = [{''.join(parts[:index])}"
    with pytest.raises(ProfileError) as error_info:
        parse_profile(f"{head}{invalid_element},{''.join(parts[index:])}]".encode())
    assert error_info.value.line_number == head.count("\n") + 1


@given(
    st.lists(ENTRIES, max_size=3),
    st.integers(0, 120),
    st.integers(0, 3),
    st.binary(max_size=4) | QUOTES.map(str.encode),
)
def test_damaged_file_is_refused_with_a_line_or_means_what_toml_says(entries, offset, removed_size, replacement):
    content = format_profile(entries).encode()
    content = content[:offset] + replacement + content[offset + removed_size :]
    try:
        actual = parse_profile(content)
    except ProfileError as error:
        assert 1 <= error.line_number <= content.count(b"\n") + 1
    else:
        (expected,) = tomllib.loads(content.decode()).values()
        assert Allowlist(actual).entries == set(map(parse_run_destination, expected))


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [
        (b"", "line 1: expected `allow = [...]`, but found no key"),
        (b"\n\nalow = []", "line 3: expected `allow = [...]`, but found 'alow'"),
        (b'allow = "a.example"', "line 1: expected `allow = [...]`"),
        (b"allow = []\n\n[deny]", "line 3: `allow` must be the only key"),
        (b'allow = [\n"a.example"\n"b.example"]', "line 3: unclosed array"),
        (b'allow = [\n"\xff"]', "line 2: the text is not UTF-8"),
        pytest.param(b"allow = [\n" + b"[" * 100_000, "line 2: expected a destination", id="deep"),
        pytest.param(b"allow = [\n" + b"1" * 100_000 + b"]", "line 2: expected a destination", id="long-integer"),
        pytest.param(b"\n" + b"#" * MAX_PROFILE_BYTES, "line 2: the file exceeds the limit", id="large"),
    ],
)
def test_malformed_file_gets_its_line_and_cause(content, expected_error):
    with pytest.raises(ProfileError, match=re.escape(expected_error)):
        parse_profile(content)
