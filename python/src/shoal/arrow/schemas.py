"""Brings together the schemas of maps that wrote the same columns in different types."""

from collections.abc import Iterable, Sequence

import pyarrow as pa
from pyarrow import types

from shoal.arrow.layouts import nested_types
from shoal.arrow.pandas_metadata import with_widened_dtypes
from shoal.errors import ShoalError

_ARROW_REFUSALS = (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError)


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Gives the narrowest schema that holds them all, with the first one's metadata."""
    distinct: list[pa.Schema] = []
    for schema in schemas:
        if schema not in distinct:
            distinct.append(schema)
    if len(distinct) == 1:
        return distinct[0]
    # A column stays encoded only if no map has it plain.
    plain = {field.name for one in distinct for field in one if not _is_encoded_or_null(field.type)}
    try:
        common = pa.unify_schemas([_decoded(one, plain) for one in distinct], promote_options="permissive")
    except _ARROW_REFUSALS as error:
        raise ShoalError(
            "CONFLICT", f"the maps have written tables that do not fit together: {error}"
        ) from error
    everywhere = set.intersection(*(set(one.names) for one in distinct))
    fields = [field if field.name in everywhere else field.with_nullable(True) for field in common]
    return with_widened_dtypes(pa.schema(fields, distinct[0].metadata), distinct)


def conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """A column that the batch lacks is null. No column is dropped, and no value may change."""
    if batch.schema == schema:
        return batch
    if extra := [name for name in batch.schema.names if name not in schema.names]:
        raise _misfit(f"it has no column {extra[0]!r}")
    return pa.record_batch([_column(batch, field) for field in schema], schema=schema)


def with_room_for_dictionaries(schema: pa.Schema, batches: Sequence[pa.RecordBatch]) -> pa.Schema:
    """Widens an index that would overflow when the batches' dictionaries are made one, as for pandas."""
    for index, field in enumerate(schema):
        if types.is_dictionary(field.type) and field.type.index_type.bit_width < 32:
            dictionaries = pa.chunked_array(
                [batch.column(index).dictionary for batch in batches], field.type.value_type
            )
            if len(dictionaries.unique()) >= 2 ** (field.type.index_type.bit_width - 1):
                wider = pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered)
                schema = schema.set(index, field.with_type(wider))
    return schema


def _is_encoded_or_null(kind: pa.DataType) -> bool:
    return bool(types.is_dictionary(kind) or types.is_null(kind))


def _decoded(schema: pa.Schema, names: set[str]) -> pa.Schema:
    return pa.schema(
        field.with_type(field.type.value_type)
        if field.name in names and types.is_dictionary(field.type)
        else field
        for field in schema
    )


def _column(batch: pa.RecordBatch, field: pa.Field) -> pa.Array:
    column = batch.column(field.name) if field.name in batch.schema.names else pa.nulls(len(batch))
    if column.null_count and not field.nullable:
        raise _misfit(f"column {field.name!r} has nulls")
    if column.type == field.type:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), field.type)
    try:
        if not _may_hold(field.type, column.type):
            raise pa.ArrowInvalid("its values might change")
        return column.cast(field.type)
    except _ARROW_REFUSALS as error:
        raise _misfit(f"column {field.name!r} is {column.type} and not {field.type}: {error}") from error


def _may_hold(wide: pa.DataType, narrow: pa.DataType) -> bool:
    """Arrow's safe cast checks for overflow, but would round a number, drop a field or parse text."""
    wide, narrow = (one.value_type if types.is_dictionary(one) else one for one in (wide, narrow))
    if wide == narrow or any(all(map(test, (wide, narrow))) for test in (types.is_integer, _is_text)):
        return True
    # Arrow counts a float as wider than a decimal.
    if _decimals_in(wide) < _decimals_in(narrow):
        return False
    schemas = [pa.schema({"value": one}) for one in (wide, narrow)]
    return bool(pa.unify_schemas(schemas, promote_options="permissive") == schemas[0])


def _decimals_in(kind: pa.DataType) -> int:
    return sum(map(types.is_decimal, nested_types(kind)))


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _misfit(why: str) -> ShoalError:
    advice = "pass a schema= that holds every map's rows"
    return ShoalError("CONFLICT", f"a map's rows do not fit this read's schema, since {why}; {advice}")
