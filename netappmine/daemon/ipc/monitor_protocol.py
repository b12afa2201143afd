"""The messages between the monitor and its clients. Each connection carries one command.

Tags and encoded field names are explicit where they differ from the Python names. They must not change, because a
client and a running monitor can be of different releases.
"""

from typing import Literal

from msgspec import Struct, field

from netappmine.daemon.ipc.run_protocol import RunStored, StoreRun
from netappmine.model.events import EventKind, EventRow
from netappmine.model.findings import LOW
from netappmine.model.live import HostActivity, ListeningSocket
from netappmine.model.questions import NewProgramQuestion, QuestionAnswer
from netappmine.model.rules import InactiveReason
from netappmine.model.time_periods import Period
from netappmine.presentation.events import build_event_row
from netappmine.presentation.formatting import MIGRATION_LABEL, format_list

MonitorState = Literal["off", "starting", "watching", "paused", "trouble"]
RulesState = Literal["none", "in force", "suspended", "not in force"]

MAX_HEADLINE_INTERFACES = 6


class ActiveFinding(Struct, frozen=True):
    """The summary of a finding that is open, or that is flagged and has recurred within the last day."""

    id: str
    severity: int
    title: str
    summary: str
    is_flagged: bool = False
    is_lock_violation: bool = field(default=False, name="is_refusal")
    """Whether a lock blocked one of the finding's connections."""
    has_format_error: bool = False
    """Whether formatting the finding failed, so that `title` and `summary` hold a fallback text."""
    partial_verdict_id: int = 0
    """The id of the latest verdict that covers part of the finding. It is set when an accepted finding reopens."""


class MonitorStatus(Struct, frozen=True, tag="Status"):
    state: MonitorState = "off"
    problem: str = ""
    is_paused: bool = False
    needs_permission: bool = False
    """Whether installing or reinstalling the service would fix `problem`."""
    has_failed: bool = False
    """Whether the monitor has stopped restarting the helper. `ReloadSettings` makes it try again."""
    owner_source: str = field(default="", name="owners")
    """How sockets are attributed to processes: by the probe or by psutil."""
    no_probe_reason: str = field(default="", name="why_no_probe")
    """Why the probe is not used."""
    interfaces: tuple[str, ...] = ()
    losses: dict[str, int] = {}
    """The counts of dropped packets, events and connections, by description."""
    recording_path: str = field(default="", name="recording")
    helper_pid: int = 0
    findings: tuple[ActiveFinding, ...] = ()
    """Oldest first."""
    is_learning_complete: bool = field(default=False, name="has_learned")
    rule_count: int = field(default=0, name="rules")
    rules_state: RulesState = "none"
    inactive_rules: dict[int, InactiveReason] = {}
    """Why a rule currently matches nothing, by rule id."""
    rules_uid: int | None = None
    """The only user whose programs can be blocked. None means all users."""
    migration_percent: int | None = None
    """Set while the monitor migrates its database."""
    questions: tuple[NewProgramQuestion, ...] = ()
    """The unanswered questions about new programs, oldest first."""

    @property
    def alarms(self) -> list[ActiveFinding]:
        """The findings that are flagged, or whose severity is above low."""
        return [finding for finding in self.findings if finding.severity > LOW or finding.is_flagged]

    @property
    def open_findings(self) -> list[ActiveFinding]:
        return [finding for finding in self.findings if not finding.is_flagged]

    @property
    def headline(self) -> str:
        """The status in one sentence."""
        if self.migration_percent is not None:
            return f"{MIGRATION_LABEL}: {self.migration_percent}%."
        if self.state != "watching":
            return f"Warning: {self.problem}" if self.problem else f"{self.state.capitalize()}."
        source_text = "the kernel probe"
        if self.owner_source != "probe":
            source_text = f"psutil, which misses brief connections (no probe: {self.no_probe_reason})"
        return f"Monitoring {format_list(self.interfaces, MAX_HEADLINE_INTERFACES)}; owners from {source_text}."

    def build_event_row(self, timestamp: int) -> EventRow:
        rules_text = "" if self.rules_state == "none" or self.problem else f" Rules are {self.rules_state}."
        fields = {"state": self.state, "problem": self.problem, "rules_state": self.rules_state}
        return build_event_row("status", timestamp, None, self.headline + rules_text, **fields)


class LiveActivity(Struct, tag="Activity"):
    """The current transfer rates, by application and destination."""

    timestamp: int = field(name="time")
    talkers: list[HostActivity]
    is_warmed_up: bool = field(name="is_settled")
    """Whether the rates have been measured for long enough to be meaningful."""


class EventBatch(Struct, tag="Events"):
    rows: list[EventRow]
    """Oldest first. An empty batch only shows that the stream is alive."""


class ListenerList(Struct, tag="Listening"):
    sockets: list[ListeningSocket]


class CommandSucceeded(Struct, tag="Done"):
    erased_count: int = field(default=0, name="count")
    """The number of connections that `EraseHistory` deleted. It is 0 for other commands."""


class CommandFailed(Struct, tag="Refused"):
    reason: str


class SubscribeStatus(Struct, tag="Subscribe"):
    """Request a `MonitorStatus` now, and another whenever the status changes."""


class SubscribeActivity(Struct, tag="Watch"):
    """Request a `LiveActivity` twice a second."""


class SubscribeEvents(Struct, tag="SubscribeEvents"):
    """Request an `EventBatch` now, and another whenever there are events of `kinds`, or after a second without any."""

    kinds: tuple[EventKind, ...]


class ListListeners(Struct, tag="AskListening"):
    """Request one `ListenerList`."""


class SetPaused(Struct, tag="Pause"):
    paused: bool = True


class SetRecording(Struct, tag="Record"):
    path: str = ""
    """The pcapng file to record to. An empty string ends the recording."""


class ReloadSettings(Struct, tag="Reload"):
    """Read the settings file again, and restart the helper if it has failed."""


class RefreshFindings(Struct, tag="Refresh"):
    """Apply the stored verdicts, which the client has changed, to the findings in the status."""


class ApplyRules(Struct, tag="ApplyRules"):
    """Load the stored rules, which the client has changed. The response waits until they are in force, or fail."""


class SuspendRules(Struct, tag="SuspendRules"):
    """Suspend or resume all rules. On resuming, the response waits as that of `ApplyRules` does."""

    suspended: bool = True


class AnswerQuestion(Struct, tag="AnswerQuestion"):
    """Store the rule that `answer` stands for. The response waits as that of `ApplyRules` does."""

    app_key: str
    answer: QuestionAnswer


class EraseHistory(Struct, tag="Forget"):
    period: Period
    apps: list[str]
    """An empty list means all applications."""


class StopMonitor(Struct, tag="Stop"):
    pass


ControlCommand = SetPaused | SetRecording | ReloadSettings | StopMonitor
"""The commands that the monitor's main thread carries out. Their response does not wait for that."""
MonitorCommand = (
    SubscribeStatus
    | SubscribeActivity
    | SubscribeEvents
    | ListListeners
    | ControlCommand
    | RefreshFindings
    | ApplyRules
    | SuspendRules
    | AnswerQuestion
    | EraseHistory
    | StoreRun
)
MonitorResponse = (
    MonitorStatus | LiveActivity | EventBatch | ListenerList | RunStored | CommandSucceeded | CommandFailed
)
