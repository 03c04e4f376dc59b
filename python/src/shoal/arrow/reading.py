"""Turns a read's records into Arrow batches, which share the records' memory."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import NamedTuple
from weakref import WeakKeyDictionary

import pyarrow as pa

from shoal import arguments
from shoal.arrow.schemas import common_schema, conformed, with_room_for_dictionaries
from shoal.errors import ShoalError
from shoal.read.read import Read
from shoal.read.sizes import read_sizes
from shoal.session.view import ShuffleView

_borrowed_schemas: WeakKeyDictionary[ShuffleView, pa.Schema] = WeakKeyDictionary()


class _Record(NamedTuple):
    partition: int
    map: int
    schema: pa.Schema
    batches: list[pa.RecordBatch]


def read_table(read: Read, schema: object) -> pa.Table:
    _check_schema(schema)
    # Maps interleave in no fixed order, and a table should be the same each time.
    records = sorted(_records(read), key=lambda record: (record.partition, record.map))
    # The types of a table with no rows are often guesses.
    records = [record for record in records if record.batches] or records[:1]
    batches = [batch for record in records for batch in record.batches]
    if schema is None:
        schema = common_schema(record.schema for record in records) if records else _borrow_schema(read)
        batches = [conformed(batch, schema) for batch in batches]
        schema = with_room_for_dictionaries(schema, batches)
    return pa.Table.from_batches([conformed(batch, schema) for batch in batches], schema)


def read_batches(read: Read, schema: object) -> pa.RecordBatchReader:
    _check_schema(schema)
    records = _records(read)
    if schema is None:
        first = _first_with_rows(records)
        schema = first.schema if first else _borrow_schema(read)
        records = chain([first] if first else [], records)
    batches = (conformed(batch, schema) for record in records for batch in record.batches)
    return pa.RecordBatchReader.from_batches(schema, batches)


def _check_schema(schema: object) -> None:
    if schema is not None and not isinstance(schema, pa.Schema):
        arguments.refuse("schema", "a pyarrow.Schema", schema)


def _records(read: Read) -> Iterator[_Record]:
    with closing(read.batches()) as batches:
        for batch, records in batches:
            for record in records:
                try:
                    stream = pa.ipc.open_stream(record)
                    tables = list(filter(len, stream))
                    for table in tables:
                        table.validate()
                except (pa.ArrowInvalid, OSError) as error:
                    what = (
                        f"a record of map {batch.map} in partition {batch.partition} is not an Arrow stream"
                    )
                    raise ShoalError("UNSUPPORTED", f"{what}, so use read(): {error}") from error
                yield _Record(batch.partition, batch.map, stream.schema, tables)


def _first_with_rows(records: Iterator[_Record]) -> _Record | None:
    """Gives an empty one if there is no other."""
    record = None
    for record in records:
        if record.batches:
            break
    return record


def _borrow_schema(read: Read) -> pa.Schema:
    """A read that has no records takes the schema of the largest partition's first rows."""
    if read.view not in _borrowed_schemas:
        sizes = read_sizes(read.view, read.attachment)
        if not any(sizes):
            return pa.schema([])
        largest = sizes.index(max(sizes))
        # It follows, since only the maps that have committed are sure to be there.
        records = _records(replace(read, partitions=range(largest, largest + 1), maps=None, follow=True))
        _borrowed_schemas[read.view] = next(records).schema
    return _borrowed_schemas[read.view]
