"""One attempt at one map."""

import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from shoal import arguments
from shoal.errors import InvalidArgumentError, ShoalError
from shoal.session.attachment import Attachment
from shoal.session.view import ShuffleView
from shoal.settings import keys
from shoal.wire.batch import ATTEMPT_BYTES, Batch, Bytes
from shoal.wire.codecs import Compressor
from shoal.wire.limits import MAX_RECORD_BYTES
from shoal.wire.messages import CommitReply, CommitRequest
from shoal.write.encoder import Encoder, EncoderOptions
from shoal.write.key_sketch import KeySketch
from shoal.write.pusher import Pusher


class Writer:
    """As a context manager, it commits on a clean exit and aborts on an exception.

    Threads may share it, and take turns. Writes block while the workers are behind.
    """

    def __init__(self, view: ShuffleView, attachment: Attachment, map_index: int, allow_change: bool) -> None:
        # Whether this attempt has won is known after the commit.
        self.won: bool | None = None
        self._view = view
        self._attachment = attachment
        self._partitions = view.shape.partitions
        self._lock = threading.RLock()
        attempt = secrets.token_bytes(ATTEMPT_BYTES)
        self._commit = CommitRequest(
            shuffle=view.shape.id, map=map_index, attempt=attempt.hex(), allow_change=allow_change
        )
        settings = view.session.settings
        batch_bytes, self._memory_bytes = settings[keys.BATCH_BYTES], settings[keys.PUSH_MEMORY]
        queue_bytes = min(settings[keys.QUEUE_CAPACITY] * batch_bytes, self._memory_bytes // 4)
        pusher = self._pusher = Pusher(view, attempt, queue_bytes)

        def emit(batch: Batch) -> None:
            attachment.check_open()
            pusher.enqueue(view.range_of(batch.partition), batch)

        compressor = Compressor(view.shape.codec, settings[keys.ZSTD_LEVEL])
        options = EncoderOptions(attempt, map_index, compressor, batch_bytes, self._memory_bytes // 4)
        self._encoder = Encoder(options, emit)
        self._sketch = KeySketch() if settings[keys.REPORT_KEYS] else None
        # This says why it takes no more records.
        self._ended = ""
        self._aborted = False

    def write(self, partition: int, record: bytes | bytearray | memoryview) -> None:
        """Adds one record, which the caller may then change."""
        if type(partition) is not int or not 0 <= partition < self._partitions:
            partition = arguments.integer("partition", partition, 0, self._partitions - 1)
        data = record if type(record) is bytes else _copy_of(record)
        if len(data) > MAX_RECORD_BYTES:
            raise ShoalError(
                "LIMIT_EXCEEDED", f"a record has {len(data)} bytes, and the limit is {MAX_RECORD_BYTES}"
            )
        self._add(partition, data)

    def write_table(
        self, table: Any, *, by: str | Sequence[str] | None = None, partition: Any = None
    ) -> None:
        """Adds the rows of a pyarrow table, or of anything with the Arrow stream interface.

        Rows whose columns `by` are equal go to one partition. Or else `partition` is one number for all rows,
        or an array with each row's. A stream is consumed in bounded memory.
        """
        from shoal.arrow.writing import Splitter

        self._check_open()
        splitter = Splitter(table, by, partition, self._partitions, self._memory_bytes // 8)
        with self._aborting_on_failure():
            for target, record, rows in splitter.records(self._commit.map, self._sketch):
                self._add(target, record, rows)

    def commit(self) -> bool:
        """Ends the attempt, and says whether it has won. Losing is no error.

        If the master's answer is lost, call it again for the real outcome.
        """
        self._check_process()
        with self._lock:
            if self.won is None:
                if not self._commit.fingerprint:
                    self._finish()
                self.won = self._view.session.master.call("Commit", self._commit, CommitReply).won
                if not self.won:
                    self._discard()
            return self.won

    def abort(self) -> None:
        """Gives up an attempt that has not been sent to commit."""
        self._aborted = True
        self._give_up("was aborted")

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type:
            self.abort()
        elif not self._aborted and not self._view.session.inherited:
            self.commit()

    def __reduce__(self) -> tuple[object, ...]:
        raise TypeError("a writer cannot be pickled: send its shuffle, and make the writer in the task")

    def _add(self, partition: int, record: Bytes, rows: int = 1) -> None:
        self._check_process()
        with self._lock:
            if self._ended:
                self._check_open()
            try:
                self._encoder.add(partition, record, rows)
            except BaseException as error:
                self._give_up(f"has failed: {error!r}")
                raise

    def _finish(self) -> None:
        self._check_open()
        view, pusher = self._view, self._pusher
        with self._aborting_on_failure():
            self._encoder.flush()
            pusher.drain()
            written = {at: list(group) for at, group in groupby(self._encoder.written(), view.range_of)}
            heaviest = self._sketch.heaviest() if self._sketch else []
            # Every range gets a manifest, since to a reader no manifest never means empty.
            for stream in pusher.streams:
                own = [key for key in heaviest if view.range_of(key.partition) == stream.range]
                manifest = self._encoder.manifest(written.get(stream.range, []), stream.lengths(), own)
                pusher.enqueue(stream.range, manifest)
            pusher.drain()
            pusher.requests.connections.give_back()
        self._ended = "has been committed"
        self._commit.fingerprint = self._encoder.fingerprint()

    @contextmanager
    def _aborting_on_failure(self) -> Iterator[None]:
        """What was interrupted halfway must not be committed by a caller who has caught the error."""
        try:
            yield
        except BaseException as error:
            self._give_up(f"has failed: {error!r}")
            raise

    def _give_up(self, reason: str) -> None:
        # A child's copy of the writer must not discard its parent's attempt.
        if self._view.session.inherited:
            return
        with self._lock:
            if not self._ended:
                self._ended = reason
                self._pusher.requests.connections.close()
                self._discard()

    def _discard(self) -> None:
        self._pusher.requests.discard()
        self._pusher.requests.connections.give_back()

    def _check_open(self) -> None:
        self._check_process()
        if self._ended:
            what = f"this attempt at map {self._commit.map} of shuffle {self._commit.shuffle}"
            raise ShoalError("CLOSED", f"{what} {self._ended}")
        self._attachment.check_open()

    def _check_process(self) -> None:
        if self._view.session.inherited:
            raise ShoalError("CLOSED", "this writer was made before a fork: make a new one in the child")


def _copy_of(record: Any) -> bytes:
    try:
        return memoryview(record).tobytes()
    except TypeError:
        advice = "; encode it first" if isinstance(record, str) else ""
        raise InvalidArgumentError(f"a record must be bytes, not {type(record).__name__}{advice}") from None
