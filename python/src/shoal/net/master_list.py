import threading

from shoal.settings.values import Address

_MAX_LEARNED = 16


class MasterList:
    """The masters that a client knows, and the one to try now. There is no I/O here."""

    def __init__(self, configured: list[Address]) -> None:
        self.current = configured[0]
        self._configured = configured
        self._learned: list[Address] = []
        self._lock = threading.Lock()

    @property
    def all(self) -> list[Address]:
        return list(dict.fromkeys(self._configured + sorted(self._learned)))

    def learn(self, masters: list[Address]) -> None:
        with self._lock:
            self._learned = list(dict.fromkeys(masters + self._learned))[:_MAX_LEARNED]

    def failed(self, master: Address, leader: Address | None) -> None:
        with self._lock:
            # Another thread may have moved on already.
            if master != self.current:
                return
            known = self.all
            following = known[(known.index(master) + 1) % len(known)] if master in known else known[0]
            self.current = leader or following
