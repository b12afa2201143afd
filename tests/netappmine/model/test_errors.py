import shlex

from netappmine.model.errors import DamagedDatabaseError


def test_damaged_database_error_quotes_the_path_in_its_salvage_command():
    error = DamagedDatabaseError("/home/a/my history; 2.db", "bad page")
    assert shlex.split(error.salvage_command) == ["netappmine", "salvage", "--db", "/home/a/my history; 2.db"]
    assert "bad page" in str(error) and str(error).endswith(error.salvage_command)
