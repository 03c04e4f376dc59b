"""One shuffle of a Dask graph, from when the scheduler gets its tasks until it forgets them."""

import asyncio
import pickle
import secrets
from typing import Any

from dask.typing import Key
from dask.utils import key_split
from distributed.scheduler import TaskState

from shoal.dask.assignment import Assignment, Layout
from shoal.dask.owner import Owner
from shoal.shuffle import Shuffle


class Run:
    def __init__(self, barrier: TaskState, owner: Owner) -> None:
        task: Any = barrier.run_spec
        spec = task.spec
        self.owner = owner
        self.barrier = barrier.key
        self.maps: list[Key] = [reference.key for reference in task.args[1:]]
        # Reducers may have read it once this is true.
        self.was_complete = False
        self.reruns = 0
        self._id = secrets.token_hex(8)
        self._stage = min((key_split(reducer.key) for reducer in barrier.dependents), default="shuffle")
        self._partitions: int = spec.npartitions
        wanted = range(spec.parts_out) if isinstance(spec.parts_out, int) else frozenset(spec.parts_out)
        meta = spec.meta.drop(columns=spec.column) if spec.drop_column else spec.meta
        self._layout = pickle.dumps(Layout(spec.column, not spec.drop_column, meta, wanted))
        self._creation: asyncio.Future[Shuffle] | None = None

    @property
    def epoch(self) -> str:
        return f"{self._id}-{self.reruns}"

    async def assignment(self) -> Assignment:
        """The first task to ask creates the shuffle, and so does the next one if that has failed."""
        if not self._creation or (self._creation.done() and self._creation.exception()):
            self._creation = asyncio.ensure_future(asyncio.to_thread(self._create))
        return Assignment(await asyncio.shield(self._creation), self.epoch, self._layout)

    def delete(self) -> None:
        def when_created(creation: "asyncio.Future[Shuffle]") -> None:
            if not creation.cancelled() and not creation.exception():
                self.owner.delete(creation.result())

        if self._creation:
            self._creation.add_done_callback(when_created)

    def _create(self) -> Shuffle:
        origin = {"stage": self._stage}
        return self.owner.application.shuffle(maps=len(self.maps), partitions=self._partitions, origin=origin)
