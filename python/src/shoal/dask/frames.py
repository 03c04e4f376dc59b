"""Turns a map's pandas frame into records, and a partition's records back into a frame.

A record is an Arrow stream of the frame's columns and then its index's levels, each named by its tag.
`write_table` is not used, since it drops unused categories and with them the order that pandas sorts by.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.core.dtypes.cast import find_common_type

from shoal.dask import columns
from shoal.dask.assignment import Layout
from shoal.dask.columns import NotCarriedError
from shoal.errors import ShoalError
from shoal.wire.limits import MAX_RECORD_BYTES, MIB

_RECORD_BYTES = 8 * MIB
# pandas warns of a frame whose columns lie in many separate arrays.
_MAX_LOOSE_COLUMNS = 50


def records_of(frame: Any, layout: Layout, map_index: int) -> Iterator[tuple[int, bytes]]:
    """Gives each record after its partition."""
    if type(frame) is not pd.DataFrame:
        raise NotCarriedError(f"a partition is a {type(frame).__name__}, and no plain pandas DataFrame")
    if len(frame) == 0:
        return
    targets = frame[layout.column].to_numpy(np.int64)
    table = _table_of(frame if layout.keeps_column else frame.drop(columns=layout.column), layout.meta)
    table = table.replace_schema_metadata({"map": str(map_index), "index": json.dumps(frame.index.names)})
    counts = np.bincount(targets)
    # NumPy's stable sort of 16 bits or fewer is a radix sort.
    table = table.take(np.argsort(targets.astype(np.min_scalar_type(len(counts))), kind="stable"))
    ends = np.cumsum(counts)
    for partition in np.flatnonzero(counts).tolist():
        if partition in layout.wanted:
            for record in _encode(table.slice(ends[partition] - counts[partition], counts[partition])):
                yield partition, record


def frame_of(records: Iterable[bytes], meta: pd.DataFrame) -> pd.DataFrame:
    """Rows are in the order of the input, on which `drop_duplicates` and `first` rely."""
    tables = sorted(map(_decode, records), key=lambda table: int(table.schema.metadata[b"map"]))
    if not tables:
        return meta.copy()
    if len({table.num_columns for table in tables}) > 1:
        raise ShoalError(
            "CONFLICT", "the partitions of a frame have indexes with different numbers of levels"
        )
    pieces = zip(*(zip(table.column_names, table.columns, strict=True) for table in tables), strict=True)
    decoded = list(map(columns.decode, pieces))
    count = len(meta.columns)
    frame = pd.DataFrame(
        {at: _settled(decoded[at], dtype) for at, dtype in enumerate(meta.dtypes)},
        index=decoded[0].index,
        copy=count > _MAX_LOOSE_COLUMNS,
    )
    frame.columns = meta.columns
    levels = [pd.Index(level, level.dtype, copy=False) for level in decoded[count:]]
    index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    frame.index = index.set_names(json.loads(tables[0].schema.metadata[b"index"]))
    return frame


def _table_of(frame: pd.DataFrame, meta: pd.DataFrame) -> pa.Table:
    if not frame.columns.equals(meta.columns):
        if not frame.columns.is_unique or set(frame.columns) != set(meta.columns):
            raise NotCarriedError("a partition's columns are not those of its meta")
        frame = frame[meta.columns]
    if not all(isinstance(name, str | int | None) for name in frame.index.names):
        raise NotCarriedError("the name of its index is neither text nor an integer")
    named = [(f"column {name!r}", column) for name, column in frame.items()]
    # A level's name may be a number, which pandas would take before its position.
    index = frame.index.set_names([None] * frame.index.nlevels)
    named += [("the index", index.get_level_values(level)) for level in range(index.nlevels)]
    tags, arrays = [], []
    for what, values in named:
        try:
            tag, array = columns.encode(values)
        except NotCarriedError as error:
            raise NotCarriedError(f"{what} {error}") from error
        tags.append(tag)
        arrays.append(array)
    return pa.table(arrays, tags)


def _settled(column: pd.Series, expected: Any) -> pd.Series:
    """As in P2P, a column whose dtype is not the one that Dask expects gets one that holds both."""
    if column.dtype == expected or (column.dtype == "category" and expected == "category"):
        return column
    if isinstance(column.dtype, pd.StringDtype) and isinstance(expected, pd.StringDtype):
        return column.astype(expected)
    return column.astype(find_common_type([column.dtype, expected]))


def _encode(table: pa.Table) -> Iterator[bytes]:
    # Categories do not shrink with a slice.
    size = sum(
        (chunk.indices if pa.types.is_dictionary(chunk.type) else chunk).nbytes
        for column in table.columns
        for chunk in column.chunks
    )
    if size > _RECORD_BYTES and len(table) > 1:
        yield from _encode(table.slice(0, len(table) // 2))
        yield from _encode(table.slice(len(table) // 2))
        return
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    if sink.tell() > MAX_RECORD_BYTES:
        raise NotCarriedError(f"a row with its categories is over the limit of {MAX_RECORD_BYTES} bytes")
    yield sink.getvalue().to_pybytes()


def _decode(record: bytes) -> pa.Table:
    table = pa.ipc.open_stream(record).read_all()
    table.validate()
    return table
