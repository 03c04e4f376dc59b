"""Changes how rows are laid out, where a slice of them would otherwise carry far more than its own data."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from shoal.errors import InvalidArgumentError

# A dictionary up to this size goes whole into each record, which keeps pandas' unused categories.
_SMALL_DICTIONARY_BYTES = 16 * 1024
_CONVERTED_ROWS = 32 * 1024


def plain_schema(schema: pa.Schema) -> pa.Schema:
    """Has neither views, whose slices keep all their parent's buffers, nor runs."""
    return pa.schema(
        (_plain_field(field.with_type(_flat_type(field.type))) for field in schema), schema.metadata
    )


def nested_types(kind: pa.DataType) -> Iterator[pa.DataType]:
    """Gives the type, and every type within it."""
    yield kind
    if isinstance(kind, pa.BaseExtensionType):
        yield from nested_types(kind.storage_type)
    elif types.is_dictionary(kind):
        yield from nested_types(kind.value_type)
    else:
        for index in range(kind.num_fields):
            yield from nested_types(kind.field(index).type)


def in_schema(batch: pa.RecordBatch, plain: pa.Schema) -> Iterator[pa.RecordBatch]:
    """To convert is to copy, so that is done a slice at a time."""
    if batch.schema == plain:
        yield batch.replace_schema_metadata(plain.metadata)
        return
    for at in range(0, len(batch), _CONVERTED_ROWS):
        columns = zip(map(_flat, batch.slice(at, _CONVERTED_ROWS).columns), plain.types, strict=True)
        yield pa.record_batch([one.cast(kind) for one, kind in columns], schema=plain)


def large_dictionaries(batch: pa.RecordBatch) -> list[int]:
    """Gives the columns to prune. An ordered one is left whole, since readers need its whole order."""
    return [
        index
        for index, column in enumerate(batch.columns)
        if types.is_dictionary(column.type)
        and not column.type.ordered
        and column.dictionary.nbytes > _SMALL_DICTIONARY_BYTES
    ]


def pruned(batch: pa.RecordBatch, columns: list[int]) -> pa.RecordBatch:
    """Leaves out of these columns' dictionaries what no row uses."""
    for index in columns:
        column = batch.column(index)
        used = pa.array(np.unique(column.indices.drop_null().to_numpy()))
        indices = pc.index_in(column.indices, used).cast(column.type.index_type)
        smaller = pa.DictionaryArray.from_arrays(indices, column.dictionary.take(used))
        batch = batch.set_column(index, batch.schema.field(index), smaller)
    return batch


def _flat_type(kind: pa.DataType) -> pa.DataType:
    if isinstance(kind, pa.ListViewType | pa.LargeListViewType):
        return pa.large_list(kind.value_field)
    return kind.value_type if types.is_run_end_encoded(kind) else kind


def _flat(column: pa.Array) -> pa.Array:
    """Arrow's casts do not serve for these."""
    if isinstance(column.type, pa.ListViewType | pa.LargeListViewType):
        offsets = np.append(0, np.cumsum(pc.list_value_length(column).fill_null(0)))
        return pa.LargeListArray.from_arrays(offsets, column.flatten(), mask=column.is_null())
    return pc.run_end_decode(column) if types.is_run_end_encoded(column.type) else column


def _plain_field(field: pa.Field) -> pa.Field:
    return field.with_type(_plain_type(field.type))


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if _flat_type(kind) != kind:
        raise InvalidArgumentError(f"{kind} can be a column's type, but cannot be within another type")
    if types.is_string_view(kind):
        return pa.large_string()
    if types.is_binary_view(kind):
        return pa.large_binary()
    if types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _plain_type(kind.value_type), kind.ordered)
    if types.is_struct(kind):
        return pa.struct(map(_plain_field, kind))
    if types.is_map(kind):
        return pa.map_(_plain_field(kind.key_field), _plain_field(kind.item_field), kind.keys_sorted)
    if types.is_list(kind):
        return pa.list_(_plain_field(kind.value_field))
    if types.is_large_list(kind):
        return pa.large_list(_plain_field(kind.value_field))
    if types.is_fixed_size_list(kind):
        return pa.list_(_plain_field(kind.value_field), kind.list_size)
    return kind
