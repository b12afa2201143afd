"""Provenance of programs. The real dpkg-query reads a package database that the test writes."""

import hashlib
import shutil

import pytest

from capture.process import read_file_signature
from netappmine.attribution.provenance import determine_provenance


class DpkgDatabase:
    def __init__(self, directory):
        self._directory = directory
        (directory / "info").mkdir(parents=True)

    def add_package(self, name, path, content, is_conffile=False):
        digest = hashlib.md5(content.encode(), usedforsecurity=False).hexdigest()
        conffiles = f"Conffiles:\n {path} {digest}\n" if is_conffile else ""
        with (self._directory / "status").open("a") as status_file:
            status_file.write(
                f"Package: {name}\nStatus: install ok installed\nArchitecture: all\nVersion: 1\n"
                f"Maintainer: none\n{conffiles}Description: none\n\n"
            )
        (self._directory / "info" / f"{name}.list").write_text(f"{path}\n")
        md5sums = "" if is_conffile else f"{digest}  {str(path)[1:]}\n"
        (self._directory / "info" / f"{name}.md5sums").write_text(md5sums)

    def add_diversion(self, source, target, package=":"):
        """A `package` of `:` makes a local diversion."""
        (self._directory / "diversions").write_text(f"{source}\n{target}\n{package}\n")


@pytest.fixture
def database(tmp_path, monkeypatch):
    if not shutil.which("dpkg-query"):
        pytest.skip("needs dpkg-query")
    monkeypatch.setenv("DPKG_ADMINDIR", str(tmp_path / "dpkg"))
    return DpkgDatabase(tmp_path / "dpkg")


def write_and_check_file(path, content):
    path.write_text(content)
    provenance = determine_provenance(str(path), read_file_signature(str(path)), str(path), "")
    return provenance.package, provenance.origin


@pytest.mark.parametrize("is_conffile", [False, True])
def test_origin_of_a_changed_package_file_is_modified(database, tmp_path, is_conffile):
    path = tmp_path / "daily job [1]"
    database.add_package("jobs", path, "original", is_conffile)
    assert write_and_check_file(path, "original") == ("dpkg jobs", "packaged")
    assert write_and_check_file(path, "changed") == ("dpkg jobs", "modified")


def test_both_paths_of_a_diversion_are_checked_against_their_own_package(database, tmp_path):
    source = tmp_path / "tool"
    target = tmp_path / "tool.real"
    database.add_package("tool", source, "tool")
    database.add_package("wrapper", source, "wrapper")
    database.add_diversion(source, target, "wrapper")
    assert write_and_check_file(source, "wrapper") == ("dpkg wrapper", "packaged")
    assert write_and_check_file(source, "changed") == ("dpkg wrapper", "modified")
    assert write_and_check_file(target, "tool") == ("dpkg tool", "packaged")
    assert write_and_check_file(target, "changed") == ("dpkg tool", "modified")


def test_replacement_of_a_locally_diverted_file_is_unpackaged(database, tmp_path):
    source = tmp_path / "tool"
    target = tmp_path / "tool.distrib"
    database.add_package("tool", source, "tool")
    database.add_diversion(source, target)
    assert write_and_check_file(source, "tool") == ("dpkg tool", "packaged")
    assert write_and_check_file(source, "replacement") == (None, "unpackaged")
    assert write_and_check_file(target, "tool") == ("dpkg tool", "packaged")


@pytest.mark.parametrize(
    ("executable", "origin", "package"),
    [
        ("/memfd:x (deleted)", "memory", None),
        ("/opt/no/such (deleted)", "deleted", None),
        ("/snap/notes/41/notes", "packaged", "snap notes"),
        (f"/nix/store/{'a' * 32}-curl-8.9/bin/curl", "packaged", "nix curl-8.9"),
    ],
)
def test_origin_without_a_package_database_is_derived_from_the_path(executable, origin, package):
    provenance = determine_provenance(executable, "", executable.removesuffix(" (deleted)"), "")
    assert (provenance.origin, provenance.package) == (origin, package)
