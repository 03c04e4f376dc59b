"""One attempt's push requests in flight."""

from collections.abc import Iterator

from zlib_ng.zlib_ng import crc32

from shoal.errors import ShoalError
from shoal.net.data_connection import BrokenConnectionError, DataConnection, Request, await_any
from shoal.session.view import ShuffleView
from shoal.settings import keys
from shoal.wire import bundle, frame, messages
from shoal.wire.batch import Bytes
from shoal.wire.messages import Discard, Endpoint, Location, Push, PushReply, SectionResult
from shoal.write.range_stream import Section, SendResult

_RESULTS: dict[int, SendResult] = {
    messages.STORED: "stored",
    messages.BUSY: "busy",
    messages.GAP: "gap",
    messages.CORRUPT: "broken",
}
_DISCARD_TIMEOUT = 1.0


class Requests:
    def __init__(self, view: ShuffleView, attempt: bytes) -> None:
        self.connections = view.session.connections(view.lease)
        # This is the last thing that went wrong.
        self.problem = "no worker has answered"
        # A request has failed over a certificate or a pass, and none was answered since.
        self.refused = False
        self._view = view
        self._attempt = attempt.hex()
        self._in_flight: list[tuple[DataConnection, Request, list[Section]]] = []
        self._targets: dict[str, Endpoint] = {}

    @property
    def has_room(self) -> bool:
        return len(self._in_flight) < self._view.session.settings[keys.PUSHES_IN_FLIGHT]

    def send(self, sections: list[Section]) -> bool:
        """Their first copies must share a connection. Gives whether that still works."""
        first = sections[0].stream.location.copies[0]
        connection = self.connections.to(first, first.push_port)
        push = Push(shuffle=self._view.shape.id, attempt=self._attempt)
        payload: list[Bytes] = []
        for stream, position, batches, size_bytes in sections:
            location = stream.location
            self._targets.update((copy.incarnation, copy) for copy in location.copies)
            section = push.sections.add(
                range=stream.range, epoch=location.epoch, store=location.copies[0].store, position=position
            )
            if connection.takes_bundles and size_bytes < len(batches) * bundle.TINY_BYTES:
                payload.append(packed := bundle.pack(batches))
                section.size_bytes, section.bundle_crc = len(packed), crc32(packed)
            else:
                section.size_bytes = size_bytes
                payload += (part for header, batch in batches for part in (header, batch.payload))
        self._in_flight.append((connection, connection.request(frame.PUSH, push, payload), sections))
        return not connection.failure

    def collect(self, timeout: float) -> Iterator[tuple[Section, SendResult]]:
        """Gives the results in the answers that have come, after a short wait if there are none."""
        connections = {connection for connection, _, _ in self._in_flight}
        if timeout > 0 and all(request.outcome is None for _, request, _ in self._in_flight):
            await_any(connections, timeout)
        for connection in connections:
            connection.attend()
        answered = [entry for entry in self._in_flight if entry[1].outcome is not None]
        self._in_flight = [entry for entry in self._in_flight if entry[1].outcome is None]
        for _, request, sections in answered:
            yield from zip(sections, self._results(request, sections), strict=True)

    def discard(self) -> None:
        """Lets the workers free what they hold of an attempt that can never win. It awaits no answer."""
        discard = Discard(shuffle=self._view.shape.id, attempt=self._attempt)
        for target in self._targets.values():
            if not self._view.session.avoided.since(target):
                self.connections.to(target, target.push_port, _DISCARD_TIMEOUT).request(
                    frame.DISCARD, discard
                )

    def _results(self, request: Request, sections: list[Section]) -> list[SendResult]:
        try:
            results = request.reply(PushReply)[0].results
        except BrokenConnectionError as error:
            if not self.refused:
                self.problem, self.refused = str(error), error.refused
            if error.blames_worker:
                self._view.session.avoided.add(sections[0].stream.location.copies[0])
            return ["closed" if error.silent else "broken"] * len(sections)
        self.refused = False
        if len(results) != len(sections):
            raise ShoalError("INTERNAL", "a worker left part of a push unanswered")
        return [
            self._result(one.stream.location, result) for one, result in zip(sections, results, strict=True)
        ]

    def _result(self, location: Location, result: SectionResult) -> SendResult:
        if result.detail:
            self.problem = f"worker {location.copies[0].host}:{location.copies[0].push_port}: {result.detail}"
        if result.outcome == messages.PEER_FAILED:
            self._view.session.avoided.add(location.copies[-1])
        return _RESULTS.get(result.outcome, "closed")
