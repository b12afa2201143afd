import shlex

import pytest

from capture.process import Process
from netappmine.attribution.identity import identify_application
from netappmine.model.applications import UNKNOWN_APP

NIX_PATH_TEMPLATE = "/nix/store/{}-firefox-{}/bin/.firefox-wrapped"


def identify_command(command, cwd="", **process_fields):
    args = tuple(shlex.split(command))
    return identify_application(Process(1, args[0], args=args, cwd=cwd, **process_fields))


def identify_appimage(mount_name, file_stem):
    environment = (("APPIMAGE", f"/home/u/{file_stem}.AppImage"),)
    return identify_command(
        f"/tmp/.mount_{mount_name}/usr/bin/x", environment=environment, fuse_source=f"{file_stem}.AppImage"
    )


def identify_flatpak(kind, name, path):
    origin = f"/var/lib/flatpak/{kind}/{name}/x86_64/stable/{'c' * 64}/files{path[4:]}"
    return identify_command(path, origin=origin, cgroup="/user.slice/app-flatpak-org.gnome.Maps-4711.scope")


def identify_versions(template, *versions):
    return [identify_command(shlex.quote(template.format(version))) for version in versions]


WINSXS_PATH_TEMPLATE = r"C:\Windows\WinSxS\amd64_servicingstack_31bf3856ad364e35_{}\TiWorker.exe"

SAME_APPLICATION_CASES = [
    ("api", *identify_versions("/home/u/shop/target/debug/deps/api-{}", "3f2a9c1e00b4d577", "deadbeefdeadbeef")),
    ("node", *identify_versions("/home/u/.vscode-server/cli/servers/Stable-{}/server/node", "e1" * 20, "0c" * 20)),
    ("ssh", *identify_versions("/opt/homebrew/Cellar/openssh/{}/bin/ssh", "9.9p1", "10.0p2")),
    ("openssl", *identify_versions("/opt/homebrew/Cellar/openssl/{}/bin/openssl", "1.1.1w", "3.4.0_1")),
    ("chrome", *identify_versions("/home/u/.cache/ms-playwright/chromium-{}/chrome-linux/chrome", 1140, 1148)),
    (
        "ruff",
        *identify_versions(
            "/home/u/.cache/uv/archive-v0/{}/bin/ruff", "x7Kq-Zr_aB3dEfGhIjKlM", "PwpwKfjwiOOaskdjfLLqe"
        ),
    ),
    (
        "TiWorker",
        *identify_versions(
            WINSXS_PATH_TEMPLATE, "10.0.19041.1_none_7d4c1f0a2b9e8c55", "10.0.19041.4467_none_90aa21fe3b7d6410"
        ),
    ),
    ("Krita", identify_appimage("KritaAb12Cd", "Krita-5.1.0"), identify_appimage("KritaZz99Yy", "Krita-5.2.2")),
    (
        "firefox",
        identify_command(NIX_PATH_TEMPLATE.format("a" * 32, "120.0")),
        identify_command(NIX_PATH_TEMPLATE.format("b" * 32, "121.0.1")),
    ),
    ("curl", identify_command("/usr/bin/curl a"), identify_command("'/usr/bin/curl (deleted)' b")),
    ("curl", identify_command("/bin/curl"), identify_command("/usr/bin/curl")),
    (
        "spotify",
        identify_command("/snap/spotify/71/usr/bin/spotify"),
        identify_command("/snap/spotify/x2/usr/share/helper"),
    ),
    (
        "org.gnome.Maps",
        identify_flatpak("app", "org.gnome.Maps", "/app/bin/maps"),
        identify_flatpak("runtime", "org.gnome.Platform", "/usr/bin/gjs"),
    ),
    (
        "Discord",
        identify_command("/home/u/discord/app-0.0.41/Discord"),
        identify_command("/home/u/discord/app-0.0.42/Discord"),
    ),
    (
        "sync.py",
        identify_command("/usr/bin/python3.11 -u /opt/sync.py a"),
        identify_command("/venv/bin/python3.12 -X dev ../sync.py b", "/opt/x"),
    ),
    ("pip", identify_command("/usr/bin/python3 -Im pip install a"), identify_command("/usr/bin/python3 -mpip list")),
    (
        "job.sh",
        identify_command("/usr/bin/bash -o pipefail /opt/job.sh"),
        identify_command("/usr/bin/dash -e /opt/job.sh now"),
    ),
    (
        "tool.jar",
        identify_command("/jvm/17/bin/java -Xmx1g -jar /opt/tool-1.2.jar"),
        identify_command("/jvm/21/bin/java -jar /opt/tool-1.3.jar x"),
    ),
    (
        "org.Main",
        identify_command("/usr/bin/java -cp a.jar org.Main"),
        identify_command("/usr/bin/java -cp b.jar org.Main x"),
    ),
    (
        "run.py",
        identify_command("/usr/bin/python3 /My Files/run.py"),
        identify_command("/usr/bin/python3 '/My Files/run.py'"),
    ),
    (
        "bot/index.js",
        identify_command("/usr/bin/node /srv/bot/index.js"),
        identify_command("/usr/bin/node -r x index.js", "/srv/bot"),
    ),
    (
        "Game",
        identify_command(r"/usr/bin/wine64-preloader 'C:\My Games\Game.exe'"),
        identify_command(r"/usr/bin/wine 'c:\my games\game.exe' -w"),
    ),
    (
        "Signal",
        *(
            identify_command(f"/usr/lib/electron28/electron --type={process_type} --user-data-dir=/u/Signal")
            for process_type in ("gpu", "utility")
        ),
    ),
    (
        "Slack",
        identify_command("/Applications/Slack.app/Contents/MacOS/Slack"),
        identify_command("/Applications/Slack.app/Contents/F/H.app/Contents/H"),
    ),
    (
        "Teams",
        identify_command(r"'C:\Apps\Teams_24.1.0_x64\Teams.exe'"),
        identify_command(r"'c:\apps\Teams_25.3.9_x64\teams.EXE'"),
    ),
]


@pytest.mark.parametrize(
    ("expected_name", "first_app", "second_app"),
    SAME_APPLICATION_CASES,
    ids=[case[0] for case in SAME_APPLICATION_CASES],
)
def test_application_key_is_stable_across_versions_and_launches(expected_name, first_app, second_app):
    assert (first_app.name, first_app.key) == (expected_name, second_app.key)


@pytest.mark.parametrize(
    ("first_command", "second_command"),
    [
        ("/usr/bin/curl", "/tmp/curl"),
        ("/usr/bin/burst4", "/usr/bin/burst6"),
        ("/usr/bin/sha256sum", "/usr/bin/sha512sum"),
        ("/opt/tool-face/run", "/opt/tool-cafe/run"),
        ("/srv/target/deps/api-3f2a9c1e00b4d577", "/srv/target/deps/web-3f2a9c1e00b4d577"),
        ("/usr/bin/python3 /a/run.py", "/usr/bin/python3 /b/run.py"),
        ("/usr/bin/python3 /a/run.py", "/usr/bin/python3"),
        ("/usr/bin/electron /usr/lib/code/app.asar", "/usr/bin/electron /usr/lib/notes/app.asar"),
        ("/usr/bin/wine a.exe", "/usr/bin/wine b.exe"),
    ],
)
def test_application_key_differs_for_different_programs(first_command, second_command):
    assert identify_command(first_command).key != identify_command(second_command).key


def test_interpreter_with_inline_code_is_named_after_the_interpreter():
    assert identify_command("/usr/bin/python3 -c 'import x' y").name == "python3"
    assert identify_command("/usr/bin/bash -lc 'curl x'").name == "bash"


@pytest.mark.parametrize(
    "spoofed_fields",
    [
        {"environment": (("FLATPAK_ID", "org.mozilla.firefox"),)},
        {"environment": (("APPIMAGE", "/a/Krita.AppImage"), ("APPDIR", "/tmp"))},
        {"cgroup": "/user.slice/app-flatpak-org.mozilla.firefox-1.scope"},
        {"environment": (("APPIMAGE", "/a/Krita.AppImage"),), "fuse_source": "sshfs"},
    ],
)
@pytest.mark.parametrize("path", ["/usr/bin/curl", "/tmp/.mount_Krita123456/curl"])
def test_identity_ignores_spoofed_flatpak_and_appimage_fields(path, spoofed_fields):
    assert identify_command(path, **spoofed_fields) == identify_command(path)


def test_process_without_path_or_name_is_the_unknown_application():
    assert identify_application(None) == identify_application(Process(44)) == UNKNOWN_APP


@pytest.mark.parametrize(
    ("runtime", "args", "expected_name"),
    [
        ("node", ("npm view left-pad",), "npm"),
        ("node", ("npm", "install"), "npm"),
        ("python3", ("gunicorn: worker [shop]",), "gunicorn"),
        ("ruby", ("puma 6.4 (tcp://0.0.0.0:3000)",), "puma"),
    ],
)
def test_process_title_is_used_as_the_name_and_not_as_a_path(runtime, args, expected_name):
    app = identify_application(Process(1, f"/usr/bin/{runtime}", args=args, cwd="/home/a"))
    assert (app.name, app.path) == (expected_name, f"/usr/bin/{runtime}")


def test_generic_module_name_is_qualified_with_its_project():
    names = {identify_command("/usr/bin/python3 -m main", cwd=f"/srv/{project}").name for project in ("shop", "bot")}
    assert names == {"shop/main", "bot/main"}
