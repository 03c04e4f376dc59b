"""What a reduce task does: it fetches one partition of each input, and gives it to Ray's own function."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
from ray.data._internal.arrow_ops.transform_pyarrow import concat
from ray.data._internal.execution.interfaces import TaskContext
from ray.data._internal.execution.operators.shuffle_operators.shuffle_tasks import ReduceFn
from ray.data._internal.utils.transform_pyarrow import _create_empty_table
from ray.data.block import Block

from shoal.errors import DataLostError, ShoalError, list_maps
from shoal.ray.shards import read_shards
from shoal.shuffle import Shuffle


@dataclass
class ReadPartition:
    # An input that had no block has neither a shuffle nor a schema.
    shuffles: list[Shuffle | None]
    schemas: list[pa.Schema | None]
    reduce: ReduceFn
    emits_empty: bool

    def __call__(self, _: Iterable[Block], task: TaskContext) -> Iterator[Block]:
        inputs = [_fetch(shuffle, task.task_idx) if shuffle else [] for shuffle in self.shuffles]
        # A join needs the columns of a side that has no rows.
        typed = [
            tables or ([] if schema is None else [_create_empty_table(schema)])
            for tables, schema in zip(inputs, self.schemas, strict=True)
        ]
        if len(inputs) > 1 or inputs[0]:
            yield from self.reduce(task.task_idx, typed)
        elif self.emits_empty:
            yield from typed[0]


def _fetch(shuffle: Shuffle, partition: int) -> list[pa.Table]:
    """Gives one table for each map that has rows here."""
    try:
        shards = read_shards(shuffle, partition)
    except DataLostError as error:
        what = f"Shoal has lost every copy of {list_maps(error.maps)} of shuffle {shuffle.id}"
        raise ShoalError("DATA_LOST", f"{what}: run the dataset again") from None
    return [
        tables[0] if len(tables) == 1 else concat(tables, promote_types=True, preserve_order=True)
        for tables in shards
    ]
