"""Waits for the winners of a read's maps."""

from collections.abc import Callable, Iterator

from shoal.errors import DataLostError, InvalidArgumentError, ShoalError, list_maps
from shoal.net import clock
from shoal.read.pinned import PinnedWinners
from shoal.session.recent import Recent
from shoal.session.view import ShuffleView

_POLL = 5.0

# Each read of a shuffle would otherwise build the same set again.
_recent = Recent[PinnedWinners](16).emptied_at_fork()


class WinnerWait:
    """`maps` is None for all of the shuffle's. `check` may end the wait by raising."""

    def __init__(self, view: ShuffleView, maps: range | None, wait: float, check: Callable[[], None]) -> None:
        self._view = view
        self._maps = maps
        self._wait = wait
        self._check = check

    def all_at_once(self) -> Iterator[PinnedWinners]:
        view = self._view
        view.refresh()
        while True:
            with view.lock:
                seen, wanted = len(view.winners), self._wanted()
                pinned = self._pin_all(wanted)
            if pinned:
                yield pinned
                return
            self._await_news(seen, wanted)

    def as_they_commit(self) -> Iterator[PinnedWinners]:
        """Gives each map once, in groups: those that have committed since the caller last asked."""
        view, seen = self._view, 0
        given: set[int] = set()
        view.refresh()
        while (wanted := self._wanted()) is None or len(given) < len(wanted):
            with view.lock:
                news = set(view.winners.maps[seen:]) - given
                seen = len(view.winners)
                due = sorted(one for one in news if self._maps is None or one in self._maps)
                if any(view.winners.entry_of(one) < 0 for one in due):
                    raise DataLostError(view.shape.id, view.winners.lost_maps())
                pinned = PinnedWinners(view, due)
            if due:
                given.update(due)
                yield pinned
            else:
                self._await_news(seen, wanted)

    def _pin_all(self, wanted: range | None) -> PinnedWinners | None:
        view = self._view
        lost = view.winners.lost_maps()
        if any(wanted is None or one in wanted for one in lost):
            raise DataLostError(view.shape.id, lost)
        if wanted is None or not view.winners.covers(wanted):
            return None
        return _recent.get(
            (view, wanted, len(view.winners), view.generation), lambda: PinnedWinners(view, wanted)
        )

    def _wanted(self) -> range | None:
        """Gives None until the shuffle is sealed."""
        count = self._view.maps
        if self._maps is None:
            return None if count is None else range(count)
        if count is not None and self._maps.stop > count:
            what = f"shuffle {self._view.shape.id} has {count} maps"
            raise InvalidArgumentError(f"{what}, and the read asks for {self._maps.stop}")
        return self._maps

    def _await_news(self, seen: int, wanted: range | None) -> None:
        """Returns after a commit or a seal, which another thread may have heard of already."""
        view, deadline = self._view, clock.now() + self._wait
        while len(view.winners) == seen and self._wanted() == wanted:
            self._check()
            if (left := deadline - clock.now()) <= 0:
                missing = "it to be sealed" if wanted is None else list_maps(view.winners.pending(wanted))
                what = f"a read of shuffle {view.shape.id} waited {self._wait:g} s for {missing}"
                raise ShoalError("MAPS_PENDING", what)
            view.await_news(seen, wanted is not None, min(left, _POLL))
