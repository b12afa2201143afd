"""The documented commands and examples work as written."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from netappmine.cli.main import netappmine
from netappmine.presentation.run_profile import format_profile, parse_profile
from netappmine.presentation.verdict_file import decode_verdicts
from netappmine.store.atomic_files import write_private_file
from netappmine.store.paths import get_settings_path
from netappmine.store.settings import Settings, load_settings
from tests.support.catalog import write_user_file
from tests.support.commands import read_json_rows
from tests.support.paths import PROJECT_ROOT

DOCS_DIRECTORY = PROJECT_ROOT / "docs"
PAGES = [PROJECT_ROOT / "README.md", *sorted(DOCS_DIRECTORY.glob("*.md"))]
SEARCH_PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
"""A value of PATH under which `netappmine` is the command of this environment."""


def find_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if find_code_blocks(page, "sh")], ids=lambda page: page.name)
def test_shell_examples_succeed_and_print_documented_output(page, tmp_path):
    for directory_name in ("docs", "sample_pcaps"):
        (tmp_path / directory_name).symlink_to(PROJECT_ROOT / directory_name)
    lines = [line.removeprefix("uv run ") for block in find_code_blocks(page, "sh") for line in block.splitlines()]
    script = "\n".join(line for line in lines if line.startswith("netappmine "))
    environment = os.environ | {"PATH": SEARCH_PATH}
    result = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout
    for expected_output in find_code_blocks(page, "text"):
        assert expected_output in result.stdout or expected_output in result.stderr


def test_python_example_prints_expected_rule(capsys):
    (source,) = find_code_blocks(DOCS_DIRECTORY / "mining.md", "python")
    exec(source, {})
    assert "('bread',) ('milk',)" in capsys.readouterr().out


def test_verdict_file_example_is_valid():
    (toml_text,) = find_code_blocks(DOCS_DIRECTORY / "findings.md", "toml")
    assert decode_verdicts(toml_text, 0)[0].app == "jotter"


def test_profile_example_is_in_the_saved_form():
    (toml_text,) = find_code_blocks(DOCS_DIRECTORY / "run.md", "toml")
    assert format_profile(parse_profile(toml_text.encode())) == toml_text


def test_catalog_examples_are_valid():
    destinations_text, programs_text = find_code_blocks(DOCS_DIRECTORY / "catalog.md", "toml")
    write_user_file("destinations", destinations_text)
    write_user_file("programs", programs_text)
    host, program = read_json_rows("catalog", "upload2.notes.example", "meshd")
    assert (host["purpose"], program["class"]) == ("sync", "peer-to-peer")


def test_settings_example_lists_every_key_with_its_default():
    (toml_text,) = find_code_blocks(DOCS_DIRECTORY / "monitoring.md", "toml")
    write_private_file(get_settings_path(), toml_text)
    assert load_settings() == Settings()
    assert set(tomllib.loads(toml_text)) == set(Settings.__struct_encode_fields__)


def test_every_command_is_documented():
    manual = (DOCS_DIRECTORY / "commands.md").read_text("utf-8")
    assert [name for name in netappmine.list_commands(None) if f"`{name}" not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_point_to_existing_files(page):
    links = re.findall(r"]\((?!https)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_shell_completion_completes_command_name():
    environment = os.environ | {
        "PATH": SEARCH_PATH,
        "_NETAPPMINE_COMPLETE": "bash_complete",
        "COMP_WORDS": "netappmine fi",
        "COMP_CWORD": "1",
    }
    result = subprocess.run(["netappmine"], env=environment, capture_output=True, text=True)
    assert result.stdout == "plain,findings\n"


def test_benchmark_modules_load_in_a_fresh_interpreter():
    """Benchmarks do not run in CI, so nothing else notices that one imports a name that no longer exists."""
    excluded_names = {"__init__", "__main__", "mining"}  # `mining` needs pyfim, which is not a dependency
    names = sorted({path.stem for path in PROJECT_ROOT.glob("benchmarks/*.py")} - excluded_names)
    source = "\n".join(f"import benchmarks.{name}" for name in names)
    result = subprocess.run([sys.executable, "-c", source], cwd=PROJECT_ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
