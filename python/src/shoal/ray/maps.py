"""What a map task does: it partitions its blocks with Ray's own function, and pushes the shards."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
import pyarrow as pa
from ray.data._internal.arrow_ops.transform_pyarrow import concat
from ray.data._internal.execution.interfaces import TaskContext
from ray.data._internal.execution.operators.shuffle_operators.disk_shuffle_runtime import (
    ShuffleHandle,
    handle_to_block,
)
from ray.data._internal.execution.operators.shuffle_operators.shuffle_tasks import (
    BlockTransformer,
    PartitionFn,
    TaskScopedPartitioner,
    cap_polars_threads,
    resolve_partition_fn,
)
from ray.data._internal.utils.transform_pyarrow import _create_empty_table
from ray.data.block import Block, BlockAccessor

from shoal.arrow.pickles import refuse_pickles
from shoal.errors import ShoalError
from shoal.ray.shards import read_shards, write_shard
from shoal.shuffle import Shuffle

# This is what Ray calls a handle: a map's index, its schema, and its rows and bytes in each partition.
Summary = ShuffleHandle

_PICKLE_ADVICE = "give it a type of Arrow's, or create this dataset after shoal.ray.disable()"


@dataclass
class WriteMap:
    """Each map also writes its summary, to a last partition that is not Ray's.

    Ray skips a partition that has no rows, so it must hear the winner's counts, whichever attempt reports.
    """

    shuffle: Shuffle
    partitioner: PartitionFn | TaskScopedPartitioner
    combine: BlockTransformer | None

    def __call__(self, blocks: Iterable[Block], task: TaskContext) -> Iterator[Block]:
        cap_polars_threads()
        yield handle_to_block(self.run(task.task_idx, blocks))

    def run(self, map_index: int, blocks: Iterable[Block]) -> Summary:
        """Blocks are made on demand, so a map that has committed does not even read its input again."""
        try:
            return self._committed(map_index)
        except ShoalError as error:
            if error.code not in ("MAPS_PENDING", "DATA_LOST"):
                raise
        return self._write(map_index, blocks) or self._committed(map_index)

    def _committed(self, map_index: int) -> Summary:
        last = self.shuffle.partitions - 1
        ((counts, *empty),) = read_shards(self.shuffle, last, range(map_index, map_index + 1), wait=0)
        return _summary(map_index, counts, empty[0].schema if empty else None)

    def _write(self, map_index: int, blocks: Iterable[Block]) -> Summary | None:
        """Gives None if another attempt has won."""
        last = self.shuffle.partitions - 1
        rows, sizes = np.zeros((2, last), np.int64)
        partition_of = resolve_partition_fn(self.partitioner, map_index)
        schema = None
        with self.shuffle.writer(map_index) as writer:
            for table in self._tables(blocks):
                refuse_pickles(table.schema, _PICKLE_ADVICE)
                if not rows.any():
                    schema = table.schema
                if len(table) == 0:
                    continue
                # Ray needs only an estimate, and to measure each shard is slow.
                row_bytes = table.nbytes / len(table)
                for partition, shard in partition_of(table).items():
                    if len(shard) > 0:
                        write_shard(writer, map_index, partition, shard)
                        rows[partition] += len(shard)
                        sizes[partition] += int(row_bytes * len(shard))
            counts = pa.table({"num_rows": rows, "decoded_bytes": sizes})
            write_shard(writer, map_index, last, counts)
            if schema is not None:
                write_shard(writer, map_index, last, _create_empty_table(schema))
        return _summary(map_index, counts, schema) if writer.won else None

    def _tables(self, blocks: Iterable[Block]) -> Iterator[pa.Table]:
        tables = (BlockAccessor.for_block(block).to_arrow() for block in blocks)
        if self.combine is None:
            yield from tables
        elif held := list(tables):
            # An aggregate of no rows has a value too, so one empty table is kept if there is no other.
            yield self.combine(concat(list(filter(len, held)) or held[:1], promote_types=True))


def _summary(map_index: int, counts: pa.Table, schema: pa.Schema | None) -> Summary:
    columns = {name: counts[name].to_numpy() for name in counts.column_names}
    return cast("Summary", {"map_id": map_index, "schema": schema, **columns})
