"""The clock for every deadline.

It leaves out time for which this interpreter stood still, as in a long native call, because a peer's answer
may have been waiting all that time. Every wait reads it at each tick, so a longer gap is such a pause.
"""

import os
import threading
import time

TICK = 0.25
_MAX_GAP = 4 * TICK


class _RunningClock:
    def __init__(self) -> None:
        self._read_at = time.monotonic()
        self._running = 0.0
        self._new_lock()
        os.register_at_fork(after_in_child=self._new_lock)

    def now(self) -> float:
        with self._lock:
            before, self._read_at = self._read_at, time.monotonic()
            self._running += min(self._read_at - before, _MAX_GAP)
            return self._running

    def _new_lock(self) -> None:
        self._lock = threading.RLock()


now = _RunningClock().now


def sleep(seconds: float) -> None:
    until = now() + seconds
    while (left := until - now()) > 0:
        time.sleep(min(left, TICK))
