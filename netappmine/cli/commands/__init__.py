"""The subcommands. `COMMAND_INDEX` lets `netappmine` find one, and list them all, without importing the others.

A module whose command can replay a capture must not import SQLAlchemy at module level, since `engine.sources` starts
the reader process first and loads SQLAlchemy while that runs.
"""

from typing import NamedTuple


class CommandInfo(NamedTuple):
    module_name: str
    """The module, in this package, that defines the command."""
    summary: str
    """The line that `netappmine --help` shows."""


COMMAND_INDEX = {
    "apps": CommandInfo("history", "List the applications, with their patterns and traffic."),
    "block": CommandInfo("block", "Manage the rules that stop traffic."),
    "breakdown": CommandInfo("breakdown", "Total the traffic by company, purpose and country."),
    "catalog": CommandInfo("catalog", "Show what the catalog knows about hosts and programs."),
    "changes": CommandInfo("changes", "Compare a period with the history before it."),
    "connections": CommandInfo("history", "List connections."),
    "doctor": CommandInfo("doctor", "Check what works on this computer, and suggest fixes."),
    "end": CommandInfo("findings", "End the running processes that are behind a finding."),
    "events": CommandInfo("events", "Stream alarms, blocked connections and status changes."),
    "findings": CommandInfo("findings", "List what is suspect or has changed."),
    "forget": CommandInfo("forget", "Erase the history of an application or a period."),
    "itemsets": CommandInfo("mining", "List the frequent itemsets of a FIMI or CSV file."),
    "learned": CommandInfo("findings", "Review what was learned as normal."),
    "listening": CommandInfo("live", "List what accepts connections, and from where."),
    "lists": CommandInfo("lists", "Manage the lists of trackers and threats."),
    "merge": CommandInfo("applications", "List several applications as one."),
    "monitor": CommandInfo("monitor", "Monitor this computer without a window, and store its history."),
    "now": CommandInfo("live", "Show what is using the network now."),
    "patterns": CommandInfo("history", "List each application's routines."),
    "pause": CommandInfo("pause", "Pause monitoring until `resume`, even across restarts."),
    "privacy": CommandInfo("privacy", "Rank applications by their telemetry and advertising traffic."),
    "profile": CommandInfo("history", "Show traffic over time and destinations by domain."),
    "records": CommandInfo("history", "List the 10-second records."),
    "rename": CommandInfo("applications", "Give an application another name."),
    "replay": CommandInfo("replay", "Mine captures, and print the roster and leading patterns."),
    "report": CommandInfo("report", "Write findings, applications and patterns as an HTML page."),
    "resume": CommandInfo("pause", "Resume monitoring after `pause`."),
    "rules": CommandInfo("mining", "List the association rules of a FIMI or CSV file."),
    "run": CommandInfo("run", "Run a command, and report or confine what it contacts."),
    "runs": CommandInfo("run", "List the stored runs, or show the tree of one."),
    "salvage": CommandInfo("salvage", "Rebuild a damaged database from what can be read."),
    "service": CommandInfo("service", "Let monitoring run by itself, with no password."),
    "split": CommandInfo("applications", "List merged applications separately again."),
    "status": CommandInfo("status", "Show the monitor's state, and which times were monitored."),
    "traffic-rules": CommandInfo("traffic_rules", "List the association rules between applications' traffic."),
    "verdict": CommandInfo("verdict", "Accept or flag findings and patterns."),
}
