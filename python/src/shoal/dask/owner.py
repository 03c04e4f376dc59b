"""The scheduler's hold on an application, whose data it deletes without holding up the event loop."""

import logging
import queue
import threading
import time

from shoal.application import Application
from shoal.errors import ShoalError
from shoal.shuffle import Shuffle

_TRIES = 5
_PAUSE = 1.0

_log = logging.getLogger("shoal")


class Owner:
    """It has a thread of its own, since a pool takes no work once the interpreter begins to exit.

    The queue cannot grow while the master is away, because no shuffle can be created then either.
    """

    def __init__(self, application: Application) -> None:
        self.application = application
        self._unwanted: queue.SimpleQueue[Shuffle | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="shoal-owner", daemon=True)
        self._thread.start()

    @property
    def ended(self) -> bool:
        return not self._thread.is_alive()

    def delete(self, shuffle: Shuffle) -> None:
        self._unwanted.put(shuffle)

    def end(self) -> None:
        """Deletes the application, with whatever it still has."""
        self._unwanted.put(None)

    def _work(self) -> None:
        while shuffle := self._unwanted.get():
            _delete(shuffle)
        _delete(self.application)


def _delete(what: Shuffle | Application) -> None:
    for tries_left in reversed(range(_TRIES)):
        try:
            return what.delete()
        except ShoalError as error:
            if not (tries_left and error.retryable):
                _log.warning("cannot delete %r, so it stays until its lease runs out: %s", what, error)
                return what.close()
        time.sleep(_PAUSE)
