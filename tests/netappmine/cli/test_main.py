"""The command index, and the imports that start-up avoids."""

import pkgutil
import subprocess
import sys
from importlib import import_module

import pytest

from netappmine.cli import commands
from tests.support.commands import run_netappmine

HELP_SCRIPT = """
import sys
from netappmine.cli.main import netappmine
netappmine.main(sys.argv[1:] + ["--help"], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""


def list_modules_imported_for_help(*command):
    result = subprocess.run([sys.executable, "-c", HELP_SCRIPT, *command], capture_output=True, text=True, check=True)
    return set(result.stderr.split())


def test_command_index_matches_command_modules():
    module_names_by_command = {
        command.name: module.name
        for module in pkgutil.iter_modules(commands.__path__)
        for command in getattr(import_module(f"{commands.__name__}.{module.name}"), "COMMANDS", ())
    }
    assert module_names_by_command == {name: info.module_name for name, info in commands.COMMAND_INDEX.items()}


def test_misspelled_command_gets_suggestion():
    assert "Did you mean 'findings'?" in run_netappmine("findigns").stderr


def test_root_help_imports_no_heavy_library():
    assert not list_modules_imported_for_help() & {"jinja2", "msgspec", "psutil", "sqlalchemy"}


@pytest.mark.parametrize("command", ["block", "findings", "itemsets", "monitor", "now", "replay", "report"])
def test_command_module_does_not_import_sqlalchemy(command):
    assert "sqlalchemy" not in list_modules_imported_for_help(command)
