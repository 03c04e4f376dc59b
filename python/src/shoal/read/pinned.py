"""The attempts that a read sticks to: each of its maps' winner when it began."""

from array import array
from bisect import bisect_left
from collections.abc import Sequence

from shoal.errors import DataLostError, ShoalError, list_maps
from shoal.session.view import ShuffleView
from shoal.wire.batch import ATTEMPT_BYTES, Batch
from shoal.wire.digest import digest_of
from shoal.wire.messages import AttemptSet, Endpoint


class PinnedWinners:
    def __init__(self, view: ShuffleView, maps: Sequence[int]) -> None:
        """`maps` must be in order, and each must have a winner. The caller holds the view's lock."""
        self.maps = maps
        self._view = view
        self._generation = view.generation
        self._entries = array("I", map(view.winners.entry_of, maps))
        self.attempts = view.winners.attempts_of(self._entries)
        self._digest = digest_of(self.attempts)
        # These incarnations have the whole set.
        self._informed: set[str] = set()

    def index_of(self, batch: Batch) -> int:
        """Gives -1 for a batch of any other attempt."""
        index = bisect_left(self.maps, batch.map)
        return index if self.attempts.startswith(batch.attempt, index * ATTEMPT_BYTES) else -1

    def name_for(self, endpoint: Endpoint) -> AttemptSet:
        known = endpoint.incarnation in self._informed
        return AttemptSet(digest=self._digest, attempts=None if known else self.attempts)

    def known_to(self, endpoint: Endpoint) -> None:
        self._informed.add(endpoint.incarnation)

    def resend_to(self, endpoint: Endpoint) -> None:
        self._informed.discard(endpoint.incarnation)

    def check_generation(self) -> None:
        if self._view.generation != self._generation:
            raise self._void("a lost map", "replaced by different output")

    def check_standing(self) -> None:
        """Raises if waiting cannot help a read that has fallen short."""
        winners = self._view.winners
        with self._view.lock:
            changed = [
                one
                for one, entry in zip(self.maps, self._entries, strict=True)
                if winners.entry_of(one) != entry
            ]
            if any(winners.entry_of(one) < 0 for one in changed):
                raise DataLostError(self._view.shape.id, winners.lost_maps())
        if changed:
            raise self._void(f"the output of {list_maps(changed)}", "replaced")
        self.check_generation()

    def _void(self, what: str, fate: str) -> ShoalError:
        problem = f"{what} of shuffle {self._view.shape.id} was {fate} during this read"
        return ShoalError("UNAVAILABLE", f"{problem}: read again from the start")
