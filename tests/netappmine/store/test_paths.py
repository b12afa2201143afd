import sqlite3
from pathlib import PureWindowsPath

from netappmine.store.paths import build_file_uri


def test_file_uri_of_a_unc_path_has_a_form_that_sqlite_accepts(tmp_path):
    assert build_file_uri(PureWindowsPath(r"\\nas\share\a b.db")) == "file:////nas/share/a%20b.db"
    sqlite3.connect(f"file:///{tmp_path.as_posix()}/a.db", uri=True).close()
    assert (tmp_path / "a.db").exists()
