"""Keeps true what a schema tells pandas about its index and dtypes, when rows move and types widen."""

import json
import sys
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

_KEY = b"pandas"
_NO_HINT = {"pandas_type": "object", "numpy_type": "object", "metadata": None}


def as_arrow(table: Any) -> Any:
    """Converts a pandas frame. Its index becomes columns, unless it only numbers the rows."""
    pandas = sys.modules.get("pandas")
    if not (pandas and isinstance(table, pandas.DataFrame)):
        return table
    numbers_rows = table.index.names == [None] and table.index.dtype.kind in "iu"
    return pa.Table.from_pandas(table, preserve_index=not numbers_rows)


def without_range_index(schema: pa.Schema) -> pa.Schema:
    """A range is described and not stored, so it would label whichever rows came to be read together."""
    described = schema.pandas_metadata
    if not described:
        return schema
    stored = [level for level in described.get("index_columns", []) if isinstance(level, str)]
    return _described(schema, {**described, "index_columns": stored})


def with_widened_dtypes(common: pa.Schema, schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Takes each column's dtype from a schema that has the common type, or pandas would narrow it again."""
    described = common.pandas_metadata
    if not described:
        return common
    fitting = {
        name: column
        for schema in reversed(schemas)
        for column in (schema.pandas_metadata or {}).get("columns", [])
        if (name := column.get("field_name")) in schema.names
        and schema.field(name).type == common.field(name).type
    }
    columns = [fitting.get(one.get("field_name"), one | _NO_HINT) for one in described.get("columns", [])]
    return _described(common, {**described, "columns": columns})


def _described(schema: pa.Schema, description: dict[str, Any]) -> pa.Schema:
    return schema.with_metadata({**schema.metadata, _KEY: json.dumps(description)})
