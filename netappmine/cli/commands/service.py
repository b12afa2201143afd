"""The `service` commands, which install and remove the systemd service."""

import os
import shutil
import sys
from pathlib import Path

import click

from netappmine.cli import options
from netappmine.cli.output import print_message
from netappmine.model.errors import UserError
from netappmine.system.commands import build_privileged_command

if sys.platform == "linux":
    import pwd

    from netappmine.system.service_installer import ServiceInstaller, list_installed_uids

target_options = options.combine_decorators(
    click.option("--user", metavar="NAME", help="Who may monitor. By default you, or whoever ran sudo."),
    click.option("--existing", "all_installed_users", is_flag=True, help="Everyone for whom it is installed."),
    click.option("--root", type=options.PATH_TYPE, default="/", help="Put the files under this directory instead."),
)


@click.group("service")
def service_group() -> None:
    """Let monitoring run by itself, with no password. Needs systemd, and asks for a password once."""


@service_group.command("install")
@target_options
@click.option(
    "--always/--while-logged-in", "linger", default=None, help="Whether to monitor before login and after logout too."
)
def install_service(user: str | None, all_installed_users: bool, root: Path, linger: bool | None) -> None:
    """Set the service up and start it, or bring it up to date."""
    _ensure_root_on_linux()
    for uid in _resolve_uids(user, all_installed_users):
        ServiceInstaller(uid, root).install(linger)
        print_message("Installed. `netappmine status` shows the monitor's state.")


@service_group.command("uninstall")
@target_options
def uninstall_service(user: str | None, all_installed_users: bool, root: Path) -> None:
    """Stop the service and remove it. The history stays."""
    _ensure_root_on_linux()
    for uid in _resolve_uids(user, all_installed_users):
        ServiceInstaller(uid, root).uninstall()
        print_message("Removed.")


def _ensure_root_on_linux() -> None:
    """Unless this process is root, replace it with the same command under sudo or pkexec."""
    if sys.platform != "linux":
        raise UserError("the service needs Linux with systemd")
    if os.geteuid() != 0:
        elevation_program = shutil.which("sudo") or shutil.which("pkexec")
        if not elevation_program:
            raise UserError("this needs root, and there is no sudo; run it as root, with --user NAME")
        os.execv(elevation_program, build_privileged_command(elevation_program, *sys.argv[1:]))


def _resolve_uids(user: str | None, all_installed_users: bool) -> list[int]:
    """Return the users to act for. `user` is a name or a uid, and defaults to whoever ran sudo or pkexec."""
    if all_installed_users:
        return list_installed_uids()
    user = user or os.environ.get("SUDO_UID") or os.environ.get("PKEXEC_UID")
    if not user:
        raise UserError("say who may monitor, with --user NAME")
    try:
        return [(pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)).pw_uid]
    except KeyError:
        raise UserError(f"there is no user {user!r}") from None


COMMANDS = (service_group,)
