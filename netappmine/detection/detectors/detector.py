"""The interface of a detector.

To add a kind of finding, define its indicator in `model.findings`, subclass `Detector`, and add the subclass to
`DETECTOR_TYPES`. Its evidence needs a weight in `model.evidence`, and a sentence in `presentation.evidence`.
State that must survive a restart belongs in the baseline, and not in the detector.
"""

from collections.abc import Callable

from netappmine.detection.aggregator import FindingAggregator
from netappmine.detection.baseline import AppBaseline, HostBaseline
from netappmine.detection.counters import DestinationStats
from netappmine.detection.events import EventTarget, QueriedName, TrafficEvent
from netappmine.model.applications import Program

# An event's level says how much is new about it. Each level implies the lower ones.
SLOT_LEVEL = 0
"""Any slot of a connection."""
CONNECTION_LEVEL = 1
"""The first slot of a connection."""
VISIT_LEVEL = 2
"""The first connection of a visit to a destination."""
FIRST_VISIT_LEVEL = 3
"""The actor's first connection to a destination."""
NO_LEVEL = 4
"""Higher than the level of any event."""
EVENT_LEVELS = (SLOT_LEVEL, CONNECTION_LEVEL, VISIT_LEVEL, FIRST_VISIT_LEVEL)


class Detector:
    """The engine calls each `on_` method after it has updated the baseline. By default they do nothing."""

    min_level = NO_LEVEL
    """The lowest event level for which `on_connection` is called. By default it is never called."""
    handles_named_servers = True
    """If false, `on_connection` is not called for an event that `is_answered_by_named_server`."""

    def __init__(
        self,
        host: HostBaseline,
        aggregator: FindingAggregator,
        get_app_baseline: Callable[[str], AppBaseline | None],
        is_familiar: Callable[[str, str], bool],
    ) -> None:
        self.host = host
        self.clock = host.clock
        self.aggregator = aggregator
        self.get_app_baseline = get_app_baseline
        self.is_familiar = is_familiar
        self.day_duration = host.day_duration
        self._create_caches()

    def _create_caches(self) -> None:
        """Create the detector's caches. They are not stored, so they must follow from the baseline or be optional."""

    def handles_target(self, target: EventTarget, program: Program) -> bool:
        """Return whether `on_connection` needs the events of `program` and `target`. The engine caches the result."""
        return True

    def on_connection(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats, level: int) -> None:
        """Handle a slot of a connection that was not blocked. `level` is the highest level that applies."""

    def on_program_change(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats) -> None:
        """Handle an external connection whose program has another version, parent or provenance than the last."""

    def on_threat_connection(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats) -> None:
        """Handle a new connection whose remote end is on a threat list."""

    def on_dns_query(self, event: TrafficEvent, app: AppBaseline, query: QueriedName) -> None:
        """Handle the lookup of a name."""

    def on_listen(self, event: TrafficEvent, app: AppBaseline) -> None:
        """Handle a socket that starts to listen for connections from other computers."""

    def on_blocked_connection(self, event: TrafficEvent, app: AppBaseline) -> None:
        """Handle a connection that a rule blocked. No other method receives it."""

    def on_tick(self, now: int) -> None:
        """Make delayed decisions. This is called every 30 seconds during traffic, and briefly after it."""

    def on_new_day(self, app: AppBaseline) -> None:
        """Reset daily counts and delete expired state, before the actor's first connection of a day."""
