"""The API for erasing history. Only the monitor prunes, and it uses `pruning` directly."""

from collections.abc import Sequence

from netappmine.engine.context import EngineContext
from netappmine.engine.retention.erasure import erase_history
from netappmine.model.time_periods import Period


class RetentionApi:
    def __init__(self, context: EngineContext) -> None:
        self._context = context

    def erase_history(self, period: Period, apps: Sequence[str]) -> int:
        """Erase `period` for `apps`, or for all applications, and return the number of erased connections.

        If a monitor is writing to the database, send the request to the monitor instead.
        """
        self._context.clear_caches()
        return erase_history(self._context.database, period, apps)
