"""Turns a read's records into Arrow batches, which share the records' memory."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import NamedTuple
from weakref import WeakKeyDictionary

import pyarrow as pa

from shoal import arguments
from shoal.arrow.pickles import refuse_pickles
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
    records = sorted(_with_rows(read), key=lambda record: (record.partition, record.map))
    batches = [batch for record in records for batch in record.batches]
    if schema is None:
        schema = common_schema(record.schema for record in records) if records else _borrow_schema(read)
        batches = [conformed(batch, schema) for batch in batches]
        schema = with_room_for_dictionaries(schema, batches)
    return pa.Table.from_batches([conformed(batch, schema) for batch in batches], schema)


def read_batches(read: Read, schema: object) -> pa.RecordBatchReader:
    _check_schema(schema)
    records = _with_rows(read)
    if schema is None:
        first = next(records, None)
        schema = first.schema if first else _borrow_schema(read)
        records = chain([first] if first else [], records)
    batches = (conformed(batch, schema) for record in records for batch in record.batches)
    return pa.RecordBatchReader.from_batches(schema, batches)


def _check_schema(schema: object) -> None:
    if schema is not None and not isinstance(schema, pa.Schema):
        arguments.refuse("schema", "a pyarrow.Schema", schema)


def _records(read: Read) -> Iterator[_Record]:
    checked = None
    with closing(read.batches()) as batches:
        for batch, records in batches:
            for record in records:
                try:
                    stream = pa.ipc.open_stream(record)
                    if stream.schema != checked:
                        refuse_pickles(checked := stream.schema)
                    tables = list(filter(len, stream))
                    for table in tables:
                        table.validate()
                except (pa.ArrowInvalid, OSError) as error:
                    what = (
                        f"a record of map {batch.map} in partition {batch.partition} is not an Arrow stream"
                    )
                    raise ShoalError("UNSUPPORTED", f"{what}, so use read(): {error}") from error
                yield _Record(batch.partition, batch.map, stream.schema, tables)


def _with_rows(read: Read) -> Iterator[_Record]:
    """The types of a table with no rows are often guesses."""
    return (record for record in _records(read) if record.batches)


def _borrow_schema(read: Read) -> pa.Schema:
    """A read that has no rows takes the schema of the largest partition's first rows."""
    if (known := _borrowed_schemas.get(read.view)) is not None:
        return known
    sizes, schema = read_sizes(read.view, read.attachment), pa.schema([])
    largest = sizes.index(max(sizes))
    # This read follows with no wait, and so takes just the maps that have committed.
    committed = replace(read, partitions=range(largest, largest + 1), maps=None, follow=True, wait=0)
    try:
        for record in _records(committed):
            schema = record.schema
            if record.batches:
                _borrowed_schemas[read.view] = schema
                break
    except ShoalError as error:
        if error.code != "MAPS_PENDING":
            raise
    return schema
