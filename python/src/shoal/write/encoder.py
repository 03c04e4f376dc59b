"""Collects one attempt's records into batches, which it numbers and compresses. There is no I/O here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from zlib_ng.zlib_ng import crc32

from shoal.wire import codecs, varint
from shoal.wire.batch import CONTINUES, GOES_ON, MANIFEST, MANIFEST_PARTITION, RECORDS, Batch, Bytes
from shoal.wire.digest import digest_of
from shoal.wire.messages import HeavyKey, Manifest, StreamLength


@dataclass(slots=True)
class _Partition:
    """One partition's open batch, and the tally of all that it has had."""

    open: bytearray = field(default_factory=bytearray)
    open_records: int = 0
    batches: int = 0
    records: int = 0
    # Operators are shown rows, of which a record from a table has many.
    rows: int = 0
    record_bytes: int = 0
    crc: int = 0


@dataclass(frozen=True)
class EncoderOptions:
    attempt: bytes
    map: int
    compressor: codecs.Compressor
    batch_bytes: int
    # Open batches are ended early once they hold this much in all.
    memory_bytes: int


class Encoder:
    def __init__(self, options: EncoderOptions, emit: Callable[[Batch], None]) -> None:
        self._options = options
        self._emit = emit
        self._partitions: dict[int, _Partition] = {}
        self._open: dict[int, _Partition] = {}
        self._open_bytes = 0

    def add(self, partition: int, record: Bytes, rows: int = 1) -> None:
        """A record that is larger than a batch is not copied, and so must never change."""
        state = self._partitions.get(partition) or self._partitions.setdefault(partition, _Partition())
        prefix = varint.encode(len(record))
        size = len(prefix) + len(record)
        state.records += 1
        state.rows += rows
        state.record_bytes += len(record)
        if len(state.open) + size > self._options.batch_bytes:
            self._end_batch(partition, state)
            if size > self._options.batch_bytes:
                return self._add_large(partition, state, prefix, memoryview(record))
        if not state.open:
            self._open[partition] = state
        state.open += prefix
        state.open += record
        state.open_records += 1
        self._open_bytes += size
        if self._open_bytes > self._options.memory_bytes:
            self.flush()

    def flush(self) -> None:
        for partition in sorted(self._open):
            self._end_batch(partition, self._open[partition])

    def written(self) -> list[int]:
        """Gives the partitions that have records, in order."""
        return sorted(self._partitions)

    def manifest(
        self, partitions: list[int], streams: Iterable[StreamLength], keys: Iterable[HeavyKey] = ()
    ) -> Batch:
        states = [self._partitions[partition] for partition in partitions]
        payload = Manifest(
            partitions=partitions,
            batches=[state.batches for state in states],
            records=[state.rows for state in states],
            bytes=[state.record_bytes for state in states],
            streams=streams,
            keys=keys,
        ).SerializeToString()
        attempt, map_index = self._options.attempt, self._options.map
        return Batch(
            len(payload), MANIFEST_PARTITION, map_index, 0, 0, codecs.NONE, 0, MANIFEST, attempt, payload
        )

    def fingerprint(self) -> str:
        tallies = sorted(self._partitions.items())
        return digest_of(
            "".join(f"{at} {one.records} {one.record_bytes} {one.crc}\n" for at, one in tallies).encode()
        )

    def _end_batch(self, partition: int, state: _Partition) -> None:
        if self._open.pop(partition, None):
            raw, records = bytes(state.open), state.open_records
            state.open, state.open_records = bytearray(), 0
            self._open_bytes -= len(raw)
            self._encode(partition, state, raw, records, 0)

    def _add_large(self, partition: int, state: _Partition, prefix: bytes, record: memoryview) -> None:
        step = self._options.batch_bytes
        first = step - len(prefix)
        self._encode(partition, state, prefix + record[:first], 0, GOES_ON)
        for at in range(first, len(record), step):
            last = at + step >= len(record)
            self._encode(
                partition, state, record[at : at + step], int(last), CONTINUES | (0 if last else GOES_ON)
            )

    def _encode(self, partition: int, state: _Partition, raw: Bytes, records: int, fragment: int) -> None:
        options, number = self._options, state.batches
        state.batches += 1
        state.crc = crc32(raw, state.crc)
        codec, payload = options.compressor.pack(raw)
        self._emit(
            Batch(
                len(raw),
                partition,
                options.map,
                number,
                records,
                codec,
                fragment,
                RECORDS,
                options.attempt,
                payload,
            )
        )
