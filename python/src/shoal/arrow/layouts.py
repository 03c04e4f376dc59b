"""Changes how rows are laid out, where a slice of them would otherwise carry far more than its own data."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

# A dictionary up to this size goes whole into each record, which keeps pandas' unused categories.
_SMALL_DICTIONARY_BYTES = 16 * 1024


def plain_schema(schema: pa.Schema) -> pa.Schema:
    """Has neither views, whose slices keep all their parent's buffers, nor runs."""
    fields = [
        field.with_type(field.type.value_type) if types.is_run_end_encoded(field.type) else field
        for field in schema
    ]
    return pa.schema(map(_plain_field, fields), schema.metadata)


def in_schema(batch: pa.RecordBatch, plain: pa.Schema) -> pa.RecordBatch:
    if batch.schema == plain:
        return batch
    columns = [pc.run_end_decode(one) if types.is_run_end_encoded(one.type) else one for one in batch.columns]
    return pa.record_batch(
        [one.cast(field.type) for one, field in zip(columns, plain, strict=True)], schema=plain
    )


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


def _plain_field(field: pa.Field) -> pa.Field:
    return field.with_type(_plain_type(field.type))


def _plain_type(kind: pa.DataType) -> pa.DataType:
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
