"""The delay before a failed child process is restarted."""

import math
import time
from collections.abc import Sequence


class RestartBackoff:
    """Lengthens the restart delay with each consecutive run that fails before it becomes stable.

    A run is stable once it has lasted `stable_seconds`, or once `mark_stable` is called. A failure of a stable run
    gets `delays_seconds[0]`. Each failure of an unstable run gets the next delay, and the last delay repeats. A
    delay of `math.inf` tells the caller to stop restarting.
    """

    def __init__(self, delays_seconds: Sequence[float], stable_seconds: float = math.inf) -> None:
        self._delays_seconds = delays_seconds
        self._stable_seconds = stable_seconds
        self._delay_index = 0
        self._stable_at = -math.inf
        """When the current run becomes stable, by `time.monotonic`."""

    def record_start(self) -> None:
        """Begin a new run. A failure before the first call counts as that of a stable run."""
        self._stable_at = time.monotonic() + self._stable_seconds

    def mark_stable(self) -> None:
        self._stable_at = -math.inf

    def record_failure(self) -> float:
        """Return the number of seconds to wait before the next start."""
        if time.monotonic() >= self._stable_at:
            self._delay_index = 0
        else:
            self._delay_index = min(self._delay_index + 1, len(self._delays_seconds) - 1)
        return self._delays_seconds[self._delay_index]
