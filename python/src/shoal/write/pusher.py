"""Sends one attempt's batches until each is acknowledged, through back-pressure and revives.

It runs on the writer's thread, whenever that brings more or has to wait.
"""

from shoal.errors import ErrorCode, ShoalError
from shoal.net import clock
from shoal.session.view import ShuffleView
from shoal.settings import keys
from shoal.wire.batch import Batch
from shoal.wire.limits import MAX_SECTIONS
from shoal.write.range_stream import RangeStream, Section, size_of
from shoal.write.requests import Requests
from shoal.write.router import route

# Python's objects for a batch take about this much, which matters when batches are tiny.
_OVERHEAD_BYTES = 300


class Pusher:
    def __init__(self, view: ShuffleView, attempt: bytes, queue_bytes: int) -> None:
        self.requests = Requests(view, attempt)
        self.streams = [RangeStream(range_index) for range_index in view.ranges]
        self._view = view
        self._settings = view.session.settings
        self._queue_bytes = queue_bytes
        self._merge_bytes = self._settings[keys.MERGE_BYTES]
        # These have unacknowledged batches, the longest unserved first.
        self._active: dict[RangeStream, None] = {}
        self._queued_bytes = 0
        self._fresh_bytes = 0

    def enqueue(self, range_index: int, batch: Batch) -> None:
        """Blocks while the queue is full."""
        while self._active and self._queued_bytes >= self._queue_bytes:
            self._await_progress()
        stream = self.streams[range_index]
        stream.enqueue(batch)
        self._active[stream] = None
        self._queued_bytes += size_of(batch) + _OVERHEAD_BYTES
        self._fresh_bytes += size_of(batch)
        if self._fresh_bytes >= self._merge_bytes:
            self._collect(0)
            self._pump()

    def drain(self) -> None:
        """Returns when every batch is acknowledged."""
        while self._active:
            self._await_progress()

    def _await_progress(self) -> None:
        timeout = self._settings[keys.PUSH_TIMEOUT]
        deadline, before = clock.now() + timeout, self._queued_bytes
        while self._queued_bytes == before and self._active:
            if clock.now() > deadline:
                stuck = f"no push was acknowledged in {timeout:g} s (rss.limit.inflight.timeout)"
                code: ErrorCode = "UNAUTHENTICATED" if self.requests.refused else "TIMEOUT"
                raise ShoalError(code, f"{stuck}: {self.requests.problem}")
            self._pump()
            pauses = [stream.paused_until - clock.now() for stream in self._active if stream.paused_until]
            self._collect(min(pauses, default=clock.TICK))

    def _collect(self, timeout: float) -> None:
        for section, result in self.requests.collect(timeout):
            for batch in section.stream.settle(section, result):
                self._queued_bytes -= size_of(batch) + _OVERHEAD_BYTES
            if section.stream.empty:
                del self._active[section.stream]

    def _pump(self) -> None:
        self._fresh_bytes = 0
        if not self.requests.has_room:
            return
        try:
            route(self._view, self._active)
        except ShoalError as error:
            if error.code == "NO_CAPACITY" and self.requests.refused:
                raise ShoalError("UNAUTHENTICATED", self.requests.problem) from error
            raise
        lanes = self._lanes()
        # Each connection gets one request in turn, until none takes more.
        while lanes:
            lanes = [lane for lane in lanes if self._send_one(lane)]

    def _lanes(self) -> list[list[RangeStream]]:
        """Groups the streams that can send by their connection."""
        resending = sum(1 for stream in self._active if not stream.idle and stream.retries["revive"])
        lanes: dict[tuple[str, int], list[RangeStream]] = {}
        for stream in self._active:
            if not stream.can_send:
                continue
            if stream.idle and stream.retries["revive"]:
                resending += 1
                if resending > self._settings[keys.RESENDS_AT_ONCE]:
                    continue
            first = stream.location.copies[0]
            lanes.setdefault((first.incarnation, first.push_port), []).append(stream)
        return list(lanes.values())

    def _send_one(self, lane: list[RangeStream]) -> bool:
        """Merges what several ranges have for one connection."""
        if not self.requests.has_room:
            return False
        sections: list[Section] = []
        size_bytes = 0
        for stream in (stream for stream in lane if stream.can_send):
            # With half of what the smaller pool takes, a second request can travel while the first is stored.
            limit = min(self._merge_bytes, *(copy.max_section_bytes // 2 for copy in stream.location.copies))
            section = stream.take(limit - size_bytes, not sections)
            if not section:
                break
            sections.append(section)
            size_bytes += section.size_bytes
            self._active[stream] = self._active.pop(stream)
            if len(sections) == MAX_SECTIONS:
                break
        return bool(sections) and self.requests.send(sections)
