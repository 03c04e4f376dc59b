import time
from collections.abc import Iterable

from shoal.wire.messages import Endpoint


def _run_of(endpoint: Endpoint) -> str:
    """This is the same for all threads of a worker, which fail together."""
    return endpoint.incarnation.partition(".")[0]


class AvoidList:
    """Workers that have failed this client lately. A worker that restarts is given a fresh chance."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._failures: dict[str, tuple[str, float]] = {}

    def add(self, endpoint: Endpoint) -> None:
        self._failures = {**self._recent(), endpoint.worker: (_run_of(endpoint), time.monotonic())}

    def forgive(self, endpoint: Endpoint) -> None:
        self._failures.pop(endpoint.worker, None)

    def since(self, endpoint: Endpoint) -> float:
        """Gives when it failed, or 0 if it is not avoided."""
        run, at = self._failures.get(endpoint.worker, ("", 0.0))
        return at if at and run == _run_of(endpoint) and time.monotonic() - at < self._seconds else 0.0

    def workers(self, known: Iterable[Endpoint]) -> list[str]:
        """Gives their ids, except for those that `known` shows to have restarted."""
        recent = self._recent()
        restarted = {one.worker for one in known if not self.since(one)} if recent else set()
        return [worker for worker in recent if worker not in restarted]

    def _recent(self) -> dict[str, tuple[str, float]]:
        oldest = time.monotonic() - self._seconds
        return {worker: failure for worker, failure in self._failures.copy().items() if failure[1] > oldest}
