import threading
import time
from collections.abc import Hashable
from typing import Generic, Protocol, TypeVar

_MAX_IDLE = 256
# A worker closes a connection that is idle for 240 s, and a firewall may forget it sooner.
_MAX_SECONDS = 60


class Reusable(Protocol):
    def is_usable(self) -> bool: ...
    def close(self) -> None: ...


C = TypeVar("C", bound=Reusable)


class IdleConnections(Generic[C]):
    """Connections between two users. Each has one user at a time, and so needs no lock and no thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: dict[C, tuple[Hashable, float]] = {}

    def take(self, peer: Hashable) -> C | None:
        with self._lock:
            for connection, (its_peer, since) in reversed(list(self._idle.items())):
                stale = time.monotonic() - since > _MAX_SECONDS
                if stale or its_peer == peer:
                    del self._idle[connection]
                    if not stale and connection.is_usable():
                        return connection
                    connection.close()
        return None

    def give(self, peer: Hashable, connection: C) -> None:
        with self._lock:
            self._idle[connection] = peer, time.monotonic()
            if len(self._idle) > _MAX_IDLE:
                del self._idle[oldest := next(iter(self._idle))]
                oldest.close()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.popitem()[0].close()
