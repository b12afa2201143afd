"""Print the changes in a running monitor's status."""

from netappmine.cli.output import print_message
from netappmine.daemon.ipc.monitor_protocol import MonitorStatus
from netappmine.presentation.formatting import MIGRATION_LABEL, format_losses

PAUSED_MESSAGE = "Paused, until `netappmine resume`."
MAX_FINDINGS_PER_UPDATE = 3


class StatusPrinter:
    def __init__(self) -> None:
        self._status = MonitorStatus()

    def print_changes(self, status: MonitorStatus) -> None:
        """Print how `status` differs from the previous one. Findings that exist at start-up are not printed."""
        previous = self._status
        self._status = status
        if (status.state, status.problem) != (previous.state, previous.problem) and status.state != "starting":
            print_message(PAUSED_MESSAGE if status.state == "paused" else status.headline)
        if status.migration_percent is not None and previous.migration_percent is None:
            print_message(f"{MIGRATION_LABEL}; `netappmine status` shows the progress.")
        if previous.state not in ("off", "starting"):
            previous_ids = {finding.id for finding in previous.findings}
            new_findings = [finding for finding in status.open_findings if finding.id not in previous_ids]
            for finding in new_findings[-MAX_FINDINGS_PER_UPDATE:]:
                print_message(f"Finding {finding.id}: {finding.summary}")
        for description in status.losses.keys() - previous.losses.keys():  # `print_summary` gives the totals
            print_message(f"Warning: {description}: {status.losses[description]:,}")

    def print_summary(self) -> None:
        print_message(f"Stopped; {'; '.join(format_losses(self._status.losses)) or 'nothing was dropped'}.")
