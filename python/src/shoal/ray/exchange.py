"""The life of one shuffle, as the process that runs the plan sees it."""

import logging
import threading
from typing import Any

from ray.data._internal.execution.operators.shuffle_operators.disk_shuffle_tasks import DiskShuffleWriteFn
from ray.data._internal.execution.operators.shuffle_operators.sort_shuffle_map_operator import (
    SortRangePartitioner,
)

from shoal.application import Application
from shoal.errors import ShoalError
from shoal.ray.maps import Summary, WriteMap
from shoal.ray.sorting import RangePartitioner
from shoal.shuffle import Shuffle

_STAGE_CHARACTERS = 200

_log = logging.getLogger("shoal")


class Exchange:
    """It stands in the plan for Ray's writer, and reaches the map tasks as a WriteMap."""

    def __init__(self, application: Application, planned: DiskShuffleWriteFn, stage: str) -> None:
        self.shuffle: Shuffle | None = None
        self._application = application
        self._planned = planned
        self._stage = stage[:_STAGE_CHARACTERS]

    def __reduce__(self) -> tuple[Any, ...]:
        """Ray pickles it for the first task, so a plan that is only explained creates no shuffle."""
        if not self.shuffle:
            partitions = self._planned._num_partitions + 1
            self.shuffle = self._application.shuffle(partitions=partitions, origin={"stage": self._stage})
        partitioner = self._planned._partition_fn
        if isinstance(partitioner, SortRangePartitioner):
            partitioner = RangePartitioner(partitioner)
        return WriteMap, (self.shuffle, partitioner, self._planned._block_transformer)

    def seal(self, reported: set[int]) -> list[Summary]:
        """Gives the maps that Ray has given up on, as max_errored_blocks allows. They are committed empty."""
        if not self.shuffle:
            return []
        status = self.shuffle.status()
        maps = status.committed + len(status.pending)
        write = WriteMap(self.shuffle, self._planned._partition_fn, None)
        missing = [write.run(index, []) for index in range(maps) if index not in reported]
        self.shuffle.seal(maps)
        return missing

    def release(self) -> None:
        """It returns at once, since Ray's own threads call it."""
        if self.shuffle:
            threading.Thread(target=_delete, args=[self.shuffle], name="shoal-delete", daemon=True).start()


def _delete(shuffle: Shuffle) -> None:
    try:
        shuffle.delete()
    except ShoalError as error:
        if error.code != "CLOSED":
            _log.warning("shuffle %s stays until its application ends: %s", shuffle.id, error)
