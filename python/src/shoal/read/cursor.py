"""One fetch from one copy: its checked batches, with some chunks asked for before they are needed."""

from collections import deque
from collections.abc import Iterator

from shoal.errors import ShoalError
from shoal.read.copy_walk import CopyWalk, Source
from shoal.read.counters import Counters
from shoal.read.reading import Reading
from shoal.settings import keys
from shoal.wire import bundle, frame
from shoal.wire.batch import Batch, DamagedBatchError, split_batches
from shoal.wire.messages import Chunk, CursorRequest, Fetch, Interval


class Cursor:
    def __init__(
        self, reading: Reading, walk: CopyWalk, source: Source, counters: Counters, to: int, cursors: int
    ):
        """The `cursors` of one read share how far it asks ahead."""
        self.source = source
        self._reading = reading
        self._walk = walk
        self._name = CursorRequest(cursor=source.connection.next_id())
        self._ahead = max(1, 2 * reading.view.session.settings[keys.FETCHES_IN_FLIGHT] // cursors)
        fetch = Fetch(
            cursor=self._name.cursor,
            key=source.key,
            attempts=reading.pinned.name_for(source.endpoint),
            partitions=Interval(from_=counters.partition, to=to),
            start_attempts=counters.taken.keys(),
            start_numbers=counters.taken.values(),
            bundles=True,
        )
        self._asked = deque([source.connection.request(frame.FETCH, fetch)])
        self._batches: Iterator[Batch] = iter(())
        self._head: Batch | None = None
        self._ended = False

    def peek(self) -> Batch | None:
        """Gives the batch that comes next, or None at the end or after a failure."""
        try:
            self._head = self._head or next(self._batches, None)
            while not self._head and not self._ended:
                self._batches = self._next_chunk()
                self._head = next(self._batches, None)
        except DamagedBatchError:
            self._reading.view.report_damage(self.source.key.range)
            self._fail(
                ShoalError(
                    "UNAVAILABLE", f"a batch from worker {self.source.endpoint.host} failed its checksum"
                )
            )
        except ShoalError as error:
            self._fail(error)
        return self._head

    def skip(self) -> None:
        self._head = None

    def close(self) -> None:
        if not self._ended:
            self._ended = True
            self.source.connection.request(frame.CLOSE_CURSOR, self._name)

    def _next_chunk(self) -> Iterator[Batch]:
        self._reading.check()
        connection = self.source.connection
        chunk, payload = connection.await_reply(self._asked.popleft(), Chunk, self._reading.timeout)
        self._ended = chunk.last
        while not self._ended and len(self._asked) < self._ahead:
            self._asked.append(connection.request(frame.NEXT, self._name))
        return (
            bundle.unpack(payload, self._reading.pinned.attempts) if chunk.bundle else split_batches(payload)
        )

    def _fail(self, error: ShoalError) -> None:
        self._walk.failed(self.source, error)
        self.close()
