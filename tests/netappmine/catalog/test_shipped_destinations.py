"""The shipped destination files follow the schema and the conventions in docs/catalog.md."""

import re
import shutil
from collections import Counter, defaultdict

import pytest
from publicsuffixlist import PublicSuffixList

from netappmine.catalog.build_index import write_indexes
from netappmine.catalog.destination_files import DestinationDocument, validate_destinations
from netappmine.catalog.destinations import find_host_match
from netappmine.catalog.loading import SHIPPED_DIRECTORY, list_toml_files, read_shipped_files, read_validated_document
from netappmine.model.purposes import PURPOSES

PATHS = list_toml_files(SHIPPED_DIRECTORY / "destinations")
SOURCE_PATTERN = r"model-labelled|https://\S+|.+ \((MIT|CC0-1\.0|MPL-2\.0)\).*"
"""A source is our own labelling, a vendor's page, or a package with its licence."""
LEGAL_SUFFIX_PATTERN = r"[ ,]+(inc|llc|ltd|gmbh|corp|corporation|foundation|project|software|labs|technologies)\.?$"


@pytest.fixture(scope="module")
def groups():
    return [group for path in PATHS for group in read_validated_document(path, DestinationDocument).groups]


@pytest.fixture(scope="module")
def entries(groups):
    return [entry for group in groups for entry in group.entries]


@pytest.fixture(scope="module")
def patterns(entries):
    return [pattern for entry in entries for pattern in entry.hosts]


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.name)
def test_file_is_valid_and_each_group_has_a_source(path):
    document = read_validated_document(path, DestinationDocument, validate_destinations)
    assert document.groups
    assert [group.source for group in document.groups if not re.fullmatch(SOURCE_PATTERN, group.source or "")] == []


def test_every_file_in_the_directory_is_loaded():
    assert sorted((SHIPPED_DIRECTORY / "destinations").iterdir()) == PATHS


def test_index_equals_the_files_and_a_changed_file_takes_precedence(tmp_path, groups):
    directory = shutil.copytree(SHIPPED_DIRECTORY / "destinations", tmp_path / "data" / "destinations")
    write_indexes(directory.parent)
    index_path = directory.with_suffix(".json")

    def read_groups():
        return [group for file in read_shipped_files(directory, DestinationDocument) for group in file.document.groups]

    assert read_groups() == groups
    index_path.write_text(index_path.read_text().replace("model-labelled", "from the index"))
    (directory / PATHS[0].name).write_text('[[group]]\nsource = "edited"\nentry = []')
    assert read_groups()[0].source == "edited"
    assert "from the index" in {group.source for group in read_groups()}
    index_path.write_text("{")
    assert read_groups()[-1] == groups[-1]


def test_every_purpose_has_entries(entries):
    assert {entry.purpose for entry in entries} == {None, *PURPOSES}


def test_no_pattern_occurs_twice(patterns):
    assert [pattern for pattern, count in Counter(patterns).items() if count > 1] == []


def test_each_company_and_product_has_one_spelling(groups, entries):
    companies = {item.company for item in [*groups, *entries]}
    for names in (companies, {entry.product for entry in entries}):
        spellings = defaultdict(set)
        for name in filter(None, names):
            spellings[re.sub(r"^the |\W", "", re.sub(LEGAL_SUFFIX_PATTERN, "", name.casefold()))].add(name)
        assert [names for names in spellings.values() if len(names) > 1] == []


def test_each_entry_has_information_without_a_final_period(groups):
    for group in groups:
        for entry in group.entries:
            assert any((entry.is_shared, entry.purpose, entry.description, entry.company, group.company)), entry
            assert not any(text.endswith(".") for text in (entry.description, entry.if_blocked) if text), entry


def test_patterns_have_a_literal_registrable_domain(patterns):
    suffix_list = PublicSuffixList(only_icann=True)
    domains = {pattern: suffix_list.privatesuffix(pattern.removeprefix("=")) for pattern in patterns}
    assert [pattern for pattern, domain in domains.items() if domain is None or "*" in domain] == []


def test_no_wildcard_matches_a_bucket_that_anyone_can_create(patterns):
    """S3 bucket names may contain dots, so `logs.*.amazonaws.com` would match the bucket `logs`."""
    bucket_hosts = [
        f"{pattern.partition('.*.')[0]}.s3.amazonaws.com" for pattern in patterns if pattern.endswith(".amazonaws.com")
    ]
    assert [host for host in bucket_hosts if "*" in find_host_match(host).pattern] == []


def test_each_pattern_is_reachable(patterns):
    """A pattern must win for a host that only it describes."""
    sample_hosts = {pattern: pattern.removeprefix("=").replace("*", "x9") for pattern in patterns}
    for pattern, host in sample_hosts.items():
        assert find_host_match(f"x9.{host}" if f"={pattern}" in sample_hosts else host).pattern == pattern
