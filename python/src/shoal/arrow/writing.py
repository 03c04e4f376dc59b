"""Splits rows by partition into records. Each is a whole Arrow IPC stream, which any language can read."""

from collections.abc import Iterator, Sequence, Sized
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shoal import arguments
from shoal.arrow import layouts, pandas_metadata
from shoal.arrow.hashing import partitions_of
from shoal.arrow.pickles import refuse_pickles
from shoal.errors import InvalidArgumentError, ShoalError
from shoal.wire.limits import MAX_RECORD_BYTES, MIB
from shoal.write.key_sketch import KeySketch

# A record is read whole, so this bounds a streaming reader's memory.
_RECORD_BYTES = MIB
# Rows are split in pieces that are small for the cache's sake, unless each partition would get too little.
_MIN_PIECE_BYTES, _PIECE_BYTES_PER_PARTITION = 4 * MIB, 128 * 1024


class Splitter:
    """Its constructor checks the arguments, so that a wrong one leaves the attempt as it was."""

    def __init__(self, table: Any, by: object, partition: Any, partitions: int, memory_bytes: int) -> None:
        if (by is None) == (partition is None):
            raise InvalidArgumentError("write_table takes either by=[columns] or partition=")
        self._reader = _reader_of(table)
        refuse_pickles(self._reader.schema)
        self._schema = pandas_metadata.without_range_index(layouts.plain_schema(self._reader.schema))
        self._partitions = partitions
        self._piece_bytes = min(max(_MIN_PIECE_BYTES, partitions * _PIECE_BYTES_PER_PARTITION), memory_bytes)
        self._keys = [] if by is None else _key_columns(by, self._schema)
        self._targets: int | NDArray[np.uint32] | None = None
        if np.ndim(partition) > 0:
            self._targets = _checked_targets(partition, partitions, table)
        elif partition is not None:
            self._targets = arguments.integer("partition", partition, 0, partitions - 1)

    def records(self, map_index: int, sketch: KeySketch | None) -> Iterator[tuple[int, memoryview, int]]:
        """Gives each record between its partition and its number of rows."""
        rows = 0
        for piece in self._pieces():
            large = layouts.large_dictionaries(piece)
            step = max(1, _RECORD_BYTES * len(piece) // max(1, _row_data_bytes(piece)))
            for partition, part in self._split(piece, rows, sketch):
                for at in range(0, len(part), step):
                    for record, count in _encode(layouts.pruned(part.slice(at, step), large)):
                        yield partition, record, count
            rows += len(piece)
        if isinstance(self._targets, np.ndarray) and rows != len(self._targets):
            raise _wrong_length(len(self._targets))
        if rows == 0:
            # An empty partition takes its schema from another's record, so there must be one.
            yield map_index % self._partitions, _stream_of(self._schema, []), 0

    def _pieces(self) -> Iterator[pa.RecordBatch]:
        """Cuts large batches, and joins small ones."""
        held: list[pa.RecordBatch] = []
        held_bytes = 0
        batches = (
            plain for one in self._reader if len(one) for plain in layouts.in_schema(one, self._schema)
        )
        for batch in batches:
            size = _row_data_bytes(batch)
            step = -(-len(batch) // max(1, -(-size // self._piece_bytes)))
            for at in range(0, len(batch), step):
                piece = batch.slice(at, step)
                piece_bytes = size * len(piece) // len(batch)
                if held and (
                    held_bytes + piece_bytes > self._piece_bytes or not _same_dictionaries(held[0], piece)
                ):
                    yield _joined(held)
                    held, held_bytes = [], 0
                held.append(piece)
                held_bytes += piece_bytes
        if held:
            yield _joined(held)

    def _split(
        self, piece: pa.RecordBatch, first_row: int, sketch: KeySketch | None
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        if isinstance(self._targets, int):
            yield self._targets, piece
            return
        if self._targets is None:
            targets = partitions_of(map(piece.column, self._keys), self._partitions)
            if sketch:
                columns = [piece.column(name) for name in self._keys]
                sketch.count(len(piece), lambda row: (int(targets[row]), _text_of(columns, row)))
        elif len(targets := self._targets[first_row : first_row + len(piece)]) < len(piece):
            raise _wrong_length(len(self._targets))
        if (targets[:-1] > targets[1:]).any():
            # NumPy's stable sort of 16 bits or fewer is a radix sort.
            piece = piece.take(
                np.argsort(targets.astype(np.min_scalar_type(self._partitions - 1)), kind="stable")
            )
        counts = np.bincount(targets)
        filled, start = np.flatnonzero(counts), 0
        for partition, count in zip(filled.tolist(), counts[filled].tolist(), strict=True):
            yield partition, piece.slice(start, count)
            start += count


def _text_of(columns: list[pa.Array], row: int) -> str:
    try:
        return ", ".join(str(column[row]) if column[row].is_valid else "null" for column in columns)
    except (ValueError, OverflowError, pa.ArrowException):
        # Python cannot hold every Arrow value, such as a date after the year 9999.
        return "(a key with no text)"


def _reader_of(table: Any) -> pa.RecordBatchReader:
    if isinstance(table, pa.RecordBatchReader):
        return table
    if not hasattr(table, "__arrow_c_stream__"):
        arguments.refuse("table", "a pyarrow table, or something else with __arrow_c_stream__", table)
    try:
        table = pandas_metadata.as_arrow(table)
        return table.to_reader() if isinstance(table, pa.Table) else pa.RecordBatchReader.from_stream(table)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise InvalidArgumentError(
            f"Arrow cannot take this {type(table).__name__} as a table: {error}"
        ) from error


def _key_columns(by: object, schema: pa.Schema) -> list[str]:
    names = [by] if isinstance(by, str) else by
    if not isinstance(names, Sequence) or not names or not all(isinstance(name, str) for name in names):
        arguments.refuse("by", "a column's name, or a list of them", by)
    for name in names:
        if schema.names.count(name) != 1:
            how_many = "several columns" if name in schema.names else "no column"
            raise InvalidArgumentError(f"the table has {how_many} {name!r}; its columns are {schema.names}")
        try:
            partitions_of([pa.nulls(0, schema.field(name).type)], 1)
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"column {name!r}: {error}") from None
    return list(names)


def _checked_targets(partition: Any, partitions: int, table: Any) -> NDArray[np.uint32]:
    targets = np.asarray(partition)
    if targets.ndim != 1 or (len(targets) > 0 and targets.dtype.kind not in "iu"):
        raise InvalidArgumentError("partition must be an integer, or an array of integers with no nulls")
    for extreme in (targets.min(), targets.max()) if len(targets) else ():
        arguments.integer("each row's partition", int(extreme), 0, partitions - 1)
    # A stream has no length, and DuckDB would run its query to give one.
    if isinstance(table, Sized) and "duckdb" not in type(table).__module__ and len(table) != len(targets):
        raise _wrong_length(len(targets), str(len(table)))
    return targets.astype(np.uint32, copy=False)


def _wrong_length(count: int, rows: str = "another number of") -> InvalidArgumentError:
    return InvalidArgumentError(f"partition has {count} numbers, and the table has {rows} rows")


def _row_data_bytes(batch: pa.RecordBatch) -> int:
    """Leaves out dictionaries, which do not shrink with a slice."""
    return sum((one.indices if pa.types.is_dictionary(one.type) else one).nbytes for one in batch.columns)


def _same_dictionaries(first: pa.RecordBatch, second: pa.RecordBatch) -> bool:
    """Different ones might together overflow their index type, or disagree on an order."""
    pairs = zip(first.columns, second.columns, strict=True)
    return all(a.dictionary.equals(b.dictionary) for a, b in pairs if pa.types.is_dictionary(a.type))


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)


def _encode(batch: pa.RecordBatch) -> Iterator[tuple[memoryview, int]]:
    record = _stream_of(batch.schema, [batch])
    if len(record) <= MAX_RECORD_BYTES:
        yield record, len(batch)
    elif len(batch) == 1:
        raise ShoalError(
            "LIMIT_EXCEEDED", f"a row has {len(record)} bytes, and the limit is {MAX_RECORD_BYTES}"
        )
    else:
        del record
        yield from _encode(batch.slice(0, len(batch) // 2))
        yield from _encode(batch.slice(len(batch) // 2))


def _stream_of(schema: pa.Schema, batches: list[pa.RecordBatch]) -> memoryview:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, schema) as stream:
        for batch in batches:
            stream.write_batch(batch)
    return memoryview(sink.getvalue()).cast("B")
