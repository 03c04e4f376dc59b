"""A faster first half of a sort by one column of numbers or timestamps. Its shards are the same as Ray's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import types
from ray.data._internal.arrow_ops.transform_pyarrow import take_table
from ray.data._internal.execution.operators.shuffle_operators.sort_shuffle_map_operator import (
    SortRangePartitioner,
)
from ray.data.block import BlockAccessor


@dataclass
class RangePartitioner:
    planned: SortRangePartitioner

    def __call__(self, table: pa.Table) -> dict[int, pa.Table]:
        key, boundaries = self.planned._sort_key, self.planned.boundaries
        names = key.get_columns()
        values = _plain_numbers(table[names[0]]) if len(names) == 1 else None
        if values is None or not boundaries:
            return self.planned(table)
        if key.get_descending()[0]:
            values = -values if values.dtype.kind == "f" else ~values
        ordered = BlockAccessor.for_block(take_table(table, _stable_order(values)))
        return dict(enumerate(ordered._find_partitions_sorted(boundaries, key)))


def _plain_numbers(column: pa.ChunkedArray) -> NDArray[Any] | None:
    """Gives None for other types, and if there is a null or a NaN, whose places are Ray's to decide."""
    kind = column.type
    if column.null_count or not (types.is_integer(kind) or types.is_timestamp(kind) or kind == pa.float64()):
        return None
    values: NDArray[Any] = (column.cast(pa.int64()) if types.is_timestamp(kind) else column).to_numpy()
    return None if kind == pa.float64() and np.isnan(values).any() else values


def _stable_order(values: NDArray[Any]) -> NDArray[np.int64]:
    """NumPy's unstable sort uses SIMD, and so two of them are faster than Arrow's stable one."""
    order = np.argsort(values)
    ordered = values[order]
    rises = ordered[1:] != ordered[:-1]
    if not rises.all():
        ranks = np.concatenate([[0], np.cumsum(rises)]) * len(values)
        order = np.sort(ranks + order) - ranks
    return order
