"""Follows one shuffle's winners and layout at the master, for all threads of a process."""

import contextlib
import math
import threading
import time
from collections.abc import Iterator, Sequence

from shoal.errors import ShoalError
from shoal.session.recent import Recent
from shoal.session.session import Session
from shoal.session.winner_log import WinnerLog
from shoal.wire import codecs
from shoal.wire.messages import (
    Endpoint,
    Layout,
    Location,
    OpenShuffleReply,
    OpenShuffleRequest,
    VerifyReply,
    VerifyRequest,
    WatchShuffleReply,
    WatchShuffleRequest,
)

_WATCH = "WatchShuffle"
_QUICK_CALL = 1.0
# A verification reads the shuffle back.
_VERIFY_WORK = 6 * 3600.0
_REPORT_EVERY = 10.0


class ShuffleView:
    def __init__(self, session: Session, opened: OpenShuffleReply) -> None:
        self.session = session
        self.lease = session.lease(opened.lease)
        self.shape = opened.shape
        self.maps = opened.maps if opened.HasField("maps") else None
        # Whoever needs the winners and the generation to agree holds this.
        self.lock = threading.RLock()
        self.winners = WinnerLog()
        self.generation = 0
        self.layout_version = 0
        # Each range has here when this process last had it revived.
        self.revived_at: dict[int, float] = {}
        self._locations: dict[int, list[Location]] = {}
        self._reported_at: dict[int, float] = {}
        self.update_layout(opened.layout)

    @property
    def ranges(self) -> range:
        return range(self.range_of(self.shape.partitions - 1) + 1)

    def range_of(self, partition: int) -> int:
        return partition // self.shape.range_size

    def partitions_of(self, range_index: int) -> range:
        first = range_index * self.shape.range_size
        return range(first, min(first + self.shape.range_size, self.shape.partitions))

    def locations_of(self, range_index: int) -> Sequence[Location]:
        """They are in epoch order."""
        return self._locations.get(range_index, ())

    def avoided_workers(self) -> list[str]:
        return self.session.avoided.workers(self._endpoints())

    def update_layout(self, layout: Layout) -> None:
        """Takes the master's layout, unless a newer one is known."""
        by_range: dict[int, list[Location]] = {}
        for location in layout.locations:
            by_range.setdefault(location.range, []).append(location)
        with self.lock:
            if layout.version >= self.layout_version:
                self._locations, self.layout_version = by_range, layout.version

    def refresh(self) -> None:
        while self._apply(request := self._request(), self._watch(request)):
            pass

    def try_refresh(self) -> None:
        """It does not wait for a master that is away."""
        call = self.session.master.call_once
        with contextlib.suppress(ShoalError):
            while self._apply(
                request := self._request(), call(_WATCH, request, WatchShuffleReply, _QUICK_CALL)
            ):
                pass

    def await_news(self, seen: int, sealed: bool, wait: float) -> None:
        """The master holds this call until its log has more than `seen` entries, or the shuffle is sealed."""
        request = self._request()
        request.winners_from, request.wait_ms = seen, math.ceil(1000 * wait)
        request.sealed = request.sealed and sealed
        if self._apply(request, self._watch(request)):
            self.refresh()

    def verify(self, ranges: list[int]) -> VerifyReply:
        request = VerifyRequest(shuffle=self.shape.id, ranges=ranges)
        return self.session.master.call("Verify", request, VerifyReply, _VERIFY_WORK)

    def report_damage(self, range_index: int) -> None:
        """Has a damaged copy found and healed. The master carries on after the call's deadline."""
        now = time.monotonic()
        if now - self._reported_at.get(range_index, -_REPORT_EVERY) >= _REPORT_EVERY:
            self._reported_at[range_index] = now
            request = VerifyRequest(shuffle=self.shape.id, ranges=[range_index])
            with contextlib.suppress(ShoalError):
                self.session.master.call_once("Verify", request, VerifyReply, _QUICK_CALL)

    def _endpoints(self) -> Iterator[Endpoint]:
        for locations in self._locations.values():
            for location in locations:
                yield from location.copies

    def _request(self) -> WatchShuffleRequest:
        return WatchShuffleRequest(
            shuffle=self.shape.id,
            winners_from=len(self.winners),
            layout_version=self.layout_version,
            sealed=self.maps is not None,
            avoid=self.avoided_workers(),
            columns=True,
        )

    def _watch(self, request: WatchShuffleRequest) -> WatchShuffleReply:
        return self.session.master.call(_WATCH, request, WatchShuffleReply, request.wait_ms / 1000)

    def _apply(self, request: WatchShuffleRequest, reply: WatchShuffleReply) -> bool:
        """Gives whether the log goes on past this reply."""
        with self.lock:
            if reply.HasField("layout"):
                self.update_layout(reply.layout)
            self.winners.extend(request.winners_from, reply)
            if reply.HasField("maps"):
                self.maps = reply.maps
            # The generation must not run ahead of the winners that raised it.
            if not reply.more:
                self.generation = max(self.generation, reply.generation)
        return reply.more


# A task finds here what the tasks before it have learned.
_views = Recent[ShuffleView](64).emptied_at_fork()


def view_of(session: Session, shuffle_id: str, opened: OpenShuffleReply | None = None) -> ShuffleView:
    return _views.get(
        (session, shuffle_id), lambda: ShuffleView(session, opened or open_at(session, shuffle_id))
    )


def open_at(session: Session, shuffle_id: str) -> OpenShuffleReply:
    request = OpenShuffleRequest(shuffle=shuffle_id, features=[codecs.ZSTD_FEATURE])
    return session.master.call("OpenShuffle", request, OpenShuffleReply)
