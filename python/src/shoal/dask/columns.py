"""Turns one pandas column into an Arrow array and a tag, from which it comes back with the same dtype.

Arrow's own conversion cannot: it refuses nested `ArrowDtype`s, and turns an index of `Int64` into floats.
"""

import datetime
import decimal
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

# Arrow gives these back as they were. It would turn a tuple into an array, and add keys to a dict.
_PLAIN_OBJECTS = {str, bytes, bool, int, float, datetime.date, decimal.Decimal}
_NULLS = {"NoneType": None, "float": np.nan, "NAType": pd.NA, "NaTType": pd.NaT}


class NotCarriedError(Exception):
    """Some data would not come back from Shoal as it is. The message says why, and quotes no value."""


def encode(values: "pd.Series | pd.Index") -> tuple[str, pa.ChunkedArray]:
    try:
        tag, array = _encode(values)
        # Arrow cannot take rows from views or runs.
        array[:1].take(pa.array([], pa.int64()))
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise NotCarriedError(f"has {values.dtype} values that Arrow refuses") from error
    _check_type(array.type)
    return tag, array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def decode(pieces: Sequence[tuple[str, pa.ChunkedArray]]) -> pd.Series:
    """Joins what several maps have encoded, whose dtypes and categories may differ."""
    groups: list[tuple[str, list[pa.Array]]] = []
    for tag, array in pieces:
        for chunk in array.chunks:
            if groups and groups[-1][0] == tag and _alike(groups[-1][1][0], chunk):
                groups[-1][1].append(chunk)
            else:
                groups.append((tag, [chunk]))
    parts = [_decode(tag, pa.chunked_array(chunks)) for tag, chunks in groups]
    if len(parts) == 1:
        return parts[0]
    if all(part.dtype == "category" for part in parts):
        # With no categories, their dtype is a guess.
        first, *others = [part.cat.categories for part in parts if len(part.cat.categories)] or [pd.Index([])]
        categories = first.append(others).unique()
        parts = [part.cat.set_categories(categories, parts[0].cat.ordered) for part in parts]
    return pd.concat(parts, ignore_index=True)


def _encode(values: Any) -> tuple[str, Any]:
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        tag, categories = encode(dtype.categories)
        codes = values.array.codes
        indices = pa.array(codes, mask=codes < 0)
        array = pa.DictionaryArray.from_arrays(indices, categories.combine_chunks(), ordered=dtype.ordered)
        return f"category {tag}", array
    if isinstance(dtype, pd.ArrowDtype):
        return "arrow", pa.array(values.array)
    if isinstance(dtype, pd.StringDtype):
        return f"{dtype.name} {dtype.storage}", pa.array(values.array)
    if isinstance(dtype, np.dtype):
        return (
            _encode_objects(values.to_numpy())
            if dtype.kind == "O"
            else ("numpy", pa.array(values.to_numpy()))
        )
    if type(dtype).__module__.partition(".")[0] == "pandas":
        # These are time zones, nullable numbers, periods and intervals.
        tag, array = f"pandas {dtype}", pa.array(values.array)
        array = getattr(array, "storage", array)
        if _decode(tag, pa.chunked_array([array[:1]])).array.equals(values.array[:1]):
            return tag, array
    raise NotCarriedError(f"has the dtype {dtype}")


def _encode_objects(values: Any) -> tuple[str, Any]:
    missing = pd.isna(values)
    kinds = set(map(type, values[~missing]))
    if len(kinds) > 1 or kinds - _PLAIN_OBJECTS:
        raise NotCarriedError(f"holds Python objects ({', '.join(sorted(kind.__name__ for kind in kinds))})")
    nulls = {kind.__name__ for kind in set(map(type, values[missing]))}
    null = nulls.pop() if len(nulls) == 1 and nulls <= _NULLS.keys() else "NoneType"
    return f"object {null}", pa.array(values, mask=missing)


def _check_type(kind: pa.DataType) -> None:
    if isinstance(kind, pa.BaseExtensionType):
        # The reader of a type that is defined in Python may unpickle.
        if isinstance(kind, pa.ExtensionType):
            raise NotCarriedError(f"has the extension type {kind.extension_name}")
        _check_type(kind.storage_type)
    elif pa.types.is_dictionary(kind):
        _check_type(kind.value_type)
    for index in range(kind.num_fields):
        _check_type(kind.field(index).type)


def _alike(first: pa.Array, second: pa.Array) -> bool:
    same_type: bool = first.type == second.type
    return same_type and (
        not pa.types.is_dictionary(first.type) or first.dictionary.equals(second.dictionary)
    )


def _decode(tag: str, array: pa.ChunkedArray) -> pd.Series:
    """The result is a copy, which can be written to and keeps no record alive."""
    kind, _, detail = tag.partition(" ")
    values: Any
    if kind == "numpy":
        values = np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in array.chunks])
    elif kind == "category":
        categories = _decode(detail, pa.chunked_array([array.chunk(0).dictionary]))
        codes = np.concatenate([chunk.indices.fill_null(-1).to_numpy() for chunk in array.chunks])
        values = pd.Categorical.from_codes(codes, pd.Index(categories, categories.dtype), array.type.ordered)
    elif kind == "object":
        values = np.full(len(array), _NULLS[detail], object)
        values[array.is_valid().to_numpy()] = array.drop_null().to_numpy().astype(object)
    elif kind == "arrow":
        values = pd.arrays.ArrowExtensionArray(_joined(array))
    elif kind == "pandas":
        values = pd.api.types.pandas_dtype(detail).__from_arrow__(array).copy()
    else:
        values = pd.StringDtype(detail, np.nan if kind == "str" else pd.NA).__from_arrow__(_joined(array))
    return pd.Series(values, dtype=values.dtype, copy=False)


def _joined(array: pa.ChunkedArray) -> pa.ChunkedArray:
    """Unlike an array's own method, a table's copes with more text than one chunk can hold."""
    return pa.table([array], [""]).combine_chunks().column(0)
