"""The `rename`, `merge` and `split` commands, which change how applications are listed."""

from pathlib import Path

import click

from netappmine.cli.databases import database_option, open_database, resolve_app_name
from netappmine.cli.output import print_message
from netappmine.presentation.roster import MERGE_NOTICE, format_merge, format_rename, format_split


@click.command("rename")
@click.argument("app_name", metavar="APP")
@click.argument("new_name", metavar="[NEW_NAME]", required=False)
@click.option("--reset", is_flag=True, help="Restore the original name.")
@database_option
def rename_app(app_name: str, new_name: str | None, reset: bool, database_path: Path) -> None:
    """Give an application another name.

    Its rules, verdicts and findings stay with it, and --app still accepts the original name.
    """
    if reset == (new_name is not None):
        raise click.UsageError("give either NEW_NAME or --reset")
    with open_database(database_path) as api:
        app = resolve_app_name(api, app_name)
        print_message(format_rename(app, api.applications.rename_app(app, new_name)))


@click.command("merge")
@click.argument("app_names", metavar="APP...", nargs=-1, required=True)
@click.option("--into", "target_name", metavar="APP", required=True, help="The application to list them under.")
@database_option
def merge_apps(app_names: tuple[str, ...], target_name: str, database_path: Path) -> None:
    """List several applications as one.

    Rosters combine them, and --app selects them all. Each keeps its own rules, verdicts and findings.
    """
    with open_database(database_path) as api:
        target = resolve_app_name(api, target_name)
        targets_by_app = {resolve_app_name(api, name): target for name in app_names}
        api.applications.merge_apps(targets_by_app)
    print_message(f"{format_merge(list(targets_by_app), target)} {MERGE_NOTICE}")


@click.command("split")
@click.argument("app_names", metavar="APP...", nargs=-1, required=True)
@database_option
def split_apps(app_names: tuple[str, ...], database_path: Path) -> None:
    """List merged applications separately again."""
    with open_database(database_path) as api:
        targets_by_app = api.applications.split_apps([resolve_app_name(api, name) for name in app_names])
    print_message(format_split(list(targets_by_app)))


COMMANDS = (rename_app, merge_apps, split_apps)
