import random

import pytest

from netappmine.attribution.grouping import build_lineage, find_groups, find_script_package
from netappmine.model.applications import Actor, Application


def create_app(name):
    return Application(f"shell:/opt/{name}" if name.endswith(".sh") else f"/usr/bin/{name}", name, f"/usr/bin/{name}")


@pytest.mark.parametrize(
    ("chain", "expected"),
    [
        ("git-remote-https git bash konsole", "git-remote-https git"),
        ("helper dash npm sudo make zsh tmux", "helper npm make"),
        ("helper bash deploy.sh bash cron", "helper deploy.sh"),
        ("helper notes gnome-shell systemd", "helper notes"),
        ("helper bash unlisted-terminal", "helper"),
        ("helper bash code", "helper"),
        ("helper code gnome-shell", "helper code"),
        ("taskhostw svchost services", "taskhostw"),
        ("firefox notes", "firefox"),
        ("helper paint notes", "helper paint"),
    ],
)
def test_lineage_has_only_the_ancestors_that_a_program_works_for(chain, expected):
    app, *ancestors = map(create_app, chain.split())
    lineage = build_lineage(Actor(app), ancestors, is_desktop_app=lambda candidate: candidate.name == "paint")
    assert [member.name for member in lineage] == expected.split()


def test_tool_belongs_to_the_application_that_it_acts_for_across_a_shell():
    curl, shell, notes = map(create_app, ("curl", "sh", "notes"))
    assert build_lineage(Actor(curl, notes), [shell, notes], lambda _: False) == [curl, notes]


def test_application_is_a_child_only_of_an_ancestor_in_all_its_lineages():
    lineages = [["curl", "hook", "git"], ["curl"], ["cc", "make", "npm"], ["cc", "ninja", "npm"], ["make"]]
    assert find_groups(lineages) == {"hook": "git", "cc": "npm", "ninja": "npm"}


@pytest.mark.parametrize("seed", range(20))
def test_groups_have_two_levels_even_if_applications_start_each_other(seed):
    rng = random.Random(seed)
    groups_by_child = find_groups([rng.choices("abcdef", k=rng.randint(1, 6)) for _ in range(rng.randint(1, 4))])
    assert groups_by_child.keys().isdisjoint(groups_by_child.values())


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/p/node_modules/a/node_modules/@scope/b/lib/install.js", "@scope/b"),
        ("/p/.venv/lib/python3.14/site-packages/pip/_vendor/hook.py", "pip"),
        ("/p/node_modules/.bin/vite", None),
        ("/p/install.js", None),
        (None, None),
    ],
)
def test_script_package_is_the_innermost_package_directory(path, expected):
    assert find_script_package(path) == expected
