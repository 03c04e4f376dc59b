"""A time in which no copy of a range has added anything."""

from shoal.errors import ErrorCode, ShoalError
from shoal.net import clock
from shoal.read.reading import Reading

_FIRST_PAUSE, _MAX_PAUSE = 0.05, 1.0
# A verification reads the range back, so it is repeated for at most about this share of the time.
_VERIFY_SHARE = 1 / 5


class Stall:
    def __init__(self, reading: Reading, range_index: int) -> None:
        self._reading = reading
        self._range = range_index
        self._since = self._verify_at = clock.now()
        self._deadline = self._since + reading.timeout
        self._pause = _FIRST_PAUSE

    def pause(self, problem: str, code: ErrorCode) -> None:
        """Raises if the master has found a loss, or if the read has waited long enough."""
        self._reading.check()
        if clock.now() >= min(self._verify_at, self._deadline):
            self._consult_master(problem, code)
        clock.sleep(self._pause)
        self._pause = min(2 * self._pause, _MAX_PAUSE)

    def _consult_master(self, problem: str, code: ErrorCode) -> None:
        view, asked_at = self._reading.view, clock.now()
        verdict = view.verify([self._range])
        view.refresh()
        self._reading.pinned.check_standing()
        took = clock.now() - asked_at
        # The master waits for a worker until it is lost, and so does the reader.
        if verdict.waiting_for:
            waited_until = min(clock.now(), self._since + verdict.patience_ms / 1000)
            self._deadline = max(self._deadline, waited_until + self._reading.timeout + _MAX_PAUSE)
        elif self._verify_at == self._since:
            self._deadline += took
        self._verify_at = clock.now() + max(_MAX_PAUSE, took / _VERIFY_SHARE)
        if asked_at >= self._deadline:
            stuck = (
                f"a read of shuffle {view.shape.id} has made no progress in {asked_at - self._since:.0f} s"
            )
            raise ShoalError(
                code, f"{stuck} (rss.fetch.chunk.timeout): {next(iter(verdict.waiting_for), problem)}"
            )
