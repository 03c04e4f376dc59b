from shoal.net import clock
from shoal.net.link import Link

SILENCE = 6.0
_PING_AFTER = 1.0


class SilenceWatch:
    """Tells a slow peer from a frozen one. The count starts at a ping, so time away from the link is free."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._asked_at = clock.now()
        self._pinged_at: float | None = None

    def asked(self) -> None:
        """A request has gone out on a link that was owed nothing."""
        self._asked_at = clock.now()
        self._pinged_at = None

    def wants_ping(self, limit: float = SILENCE) -> bool:
        """Call it after taking all that has come. It raises TimeoutError once the peer counts as silent."""
        now = clock.now()
        if self._pinged_at is None or self._link.heard_at > self._pinged_at:
            due = now - max(self._link.heard_at, self._asked_at) >= _PING_AFTER
            self._pinged_at = now if due else None
            return due
        if now - self._pinged_at >= limit - _PING_AFTER:
            raise TimeoutError(f"silent for {limit:g} s")
        return False
