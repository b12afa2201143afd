"""Choose the message and the next step for a window that is loading, has failed or has no data."""

from typing import NamedTuple

from netappmine.model.time_periods import ALL_TIME
from netappmine.presentation.formatting import MIGRATION_LABEL, format_sentence
from netappmine.system import permissions
from netappmine.system.commands import format_shell_command
from ui.data_source import DataSource
from ui.monitor_controller import PASSWORD_HINT, MonitorController
from ui.widgets.controls import Callback
from ui.widgets.empty_state import EmptyStateView

WELCOME_TITLE = "Welcome to NetAppMine"
WELCOME_TEXT = (
    "NetAppMine learns what each of your programs habitually does on the network. To see that traffic, "
    "one small part of it needs an administrator's permission. "
    "It keeps no content, and sends nothing anywhere."
)


class EmptyStateActions(NamedTuple):
    open_file: Callback
    open_sample: Callback
    show_all_time: Callback


def fill_empty_state(view: EmptyStateView, source: DataSource, actions: EmptyStateActions) -> bool:
    """Fill `view` and return True, or return False if `source` has connections to display."""
    open_action = {"Open another file": actions.open_file}
    sample_action = {"Explore a sample": actions.open_sample}
    summary = source.summary
    is_migrating = source.monitor is not None and source.monitor.status.migration_percent is not None
    is_period_limited = source.scope.period != ALL_TIME or bool(source.scope.trailing_duration)
    if source.error:
        retry_actions = {"Try again": source.open_data} | open_action
        view.show_message("trouble", "This could not be opened", format_sentence(source.error), actions=retry_actions)
    elif summary and any(entry.connections for entry in summary.roster):
        return False
    elif source.progress and not summary and not is_migrating:
        label, fraction = source.progress
        view.show_message("starting", f"{label}…", actions={"Cancel": source.cancel_loading}, progress=fraction)
    elif summary and summary.span and is_period_limited:
        text = "There were no connections, or nothing was being monitored."
        view.show_message("search", "Nothing in this period", text, actions={"Show all time": actions.show_all_time})
    elif source.monitor:
        _fill_monitor_state(view, source.monitor, sample_action)
    else:
        text = " ".join(map(format_sentence, source.notes))
        view.show_message("search", "There are no connections here", text, actions=open_action | sample_action)
    return True


def _fill_monitor_state(view: EmptyStateView, monitor: MonitorController, sample_action: dict[str, Callback]) -> None:
    """Explain why the live history has no connections yet."""
    status = monitor.status
    actions = {monitor.toggle_label: monitor.toggle_monitoring} | sample_action
    if status.state == "off":
        hint = ""
        command = ""
        if monitor.needs_setup:
            hint = "You will be asked for your password once. From then on it starts when you log in."
        elif not permissions.has_capture_permission():
            hint = "You will be asked for your password. To grant it once and for all, run this in a terminal:"
            command = permissions.get_permission_fix_command()
        view.show_message("logo", WELCOME_TITLE, WELCOME_TEXT, actions=actions, hint=hint, command=command)
    elif status.state == "trouble":
        if status.needs_permission:
            hint = "Run this in a terminal, and then try again:"
            command = permissions.get_permission_fix_command()
        else:
            hint = "For help, run this in a terminal:"
            command = format_shell_command("doctor")
        text = format_sentence(status.problem)
        view.show_message("trouble", "Monitoring is not working", text, actions=actions, hint=hint, command=command)
    elif status.migration_percent is not None:
        view.show_message("starting", f"{MIGRATION_LABEL}…", progress=status.migration_percent / 100)
    elif status.state == "starting":
        view.show_message("starting", "Starting…", PASSWORD_HINT)
    elif status.state == "paused":
        view.show_message("paused", "Monitoring is paused", "Nothing has been seen yet.", actions=actions)
    else:
        text = "Use your computer as usual. Connections appear within seconds, and patterns within minutes."
        hint = f"{status.headline} If nothing appears, check the interfaces in the settings."
        view.show_message("watching", "Waiting for traffic", text, actions=sample_action, hint=hint)
