"""Decides which shuffles go through Shoal, and ties each one's life to that of its barrier task."""

import asyncio
import logging
import time
from typing import Any

from dask.typing import Key
from distributed.diagnostics.plugin import SchedulerPlugin
from distributed.protocol.serialize import ToPickle
from distributed.scheduler import Scheduler
from distributed.shuffle._core import P2PBarrierTask, ShuffleId, barrier_key
from distributed.shuffle._shuffle import DataFrameShuffleSpec

from shoal.application import Application
from shoal.dask.assignment import Assignment
from shoal.dask.owner import Owner
from shoal.dask.run import Run
from shoal.dask.stand_ins import StandIns
from shoal.errors import list_maps

_MAX_RERUNS = 4
_CLOSE_TIMEOUT = 5.0

_log = logging.getLogger("shoal")


class ShoalSchedulerPlugin(SchedulerPlugin):
    name = "shoal"
    idempotent = True

    async def start(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        # New shuffles are this one's. The others have older shuffles, or are being deleted.
        self._owner: Owner | None = None
        self._owners: list[Owner] = []
        # A run is here under its barrier's key, and under each of its maps'.
        self._runs: dict[Key, Run] = {}
        self._stand_ins = StandIns(scheduler)
        scheduler.handlers.update(
            shoal_use=self._use,
            shoal_assign=self._assign,
            shoal_recover=self._recover,
            shoal_hand_back=self._hand_back,
        )

    def update_graph(self, scheduler: Scheduler, *, tasks: list[Key], **_: Any) -> None:
        if not self._owner:
            return
        for key in tasks:
            task = scheduler.tasks[key]
            # A shuffle that P2P has begun stays with it, as do the rechunks of arrays.
            if (
                isinstance(task.run_spec, P2PBarrierTask)
                and isinstance(task.run_spec.spec, DataFrameShuffleSpec)
                and task.state == "released"
                and key not in self._runs
            ):
                run = Run(task, self._owner)
                self._runs.update(dict.fromkeys([key, *run.maps], run))

    def transition(self, key: Key, start: str, finish: str, *_: Any, **__: Any) -> None:
        if finish in ("memory", "released", "erred"):
            self._stand_ins.restore(key)
        if not (run := self._runs.get(key)):
            return
        if finish == "memory":
            self._stand_ins.finished.add(key)
            run.was_complete |= key == run.barrier
        elif finish == "forgotten" and key == run.barrier:
            self._end(run)

    def restart(self, scheduler: Scheduler) -> None:
        for run in set(self._runs.values()):
            self._end(run)

    async def before_close(self) -> None:
        await self._use(None)
        self.restart(self._scheduler)
        deadline = time.monotonic() + _CLOSE_TIMEOUT
        while not all(owner.ended for owner in self._owners) and time.monotonic() < deadline:
            await asyncio.sleep(0.01)

    async def _use(self, application: Application | None) -> None:
        if application:
            # This proves that the scheduler reaches Shoal, and makes it hold the lease.
            await asyncio.to_thread(application.shuffles)
        former, self._owner = self._owner, Owner(application) if application else None
        self._owners = [owner for owner in (*self._owners, self._owner) if owner and not owner.ended]
        if former:
            self._end_if_unused(former)

    async def _assign(self, id: ShuffleId) -> dict[str, ToPickle[Assignment] | None]:
        """A shuffle that is P2P's has no assignment. Within one process, Dask unwraps no bare pickle."""
        run = self._runs.get(barrier_key(id))
        return {"assignment": ToPickle(await run.assignment()) if run else None}

    def _recover(self, id: ShuffleId, epoch: str, lost: list[int]) -> bool:
        """A task has failed. This reruns the lost maps, and gives whether the task should run again."""
        run = self._runs.get(barrier_key(id))
        if not run or run.epoch != epoch:
            return True
        if not lost or run.reruns == _MAX_RERUNS:
            return False
        # Otherwise the task was cancelled, and the maps are on their way.
        if self._scheduler.tasks[run.barrier].state == "memory":
            _log.warning("Shoal lacks %s of shuffle %s, which Dask runs again", list_maps(lost), id)
            run.reruns += 1
            self._run_again([*(run.maps[index] for index in lost), run.barrier])
        return True

    def _hand_back(self, id: ShuffleId, reason: str) -> bool:
        """Leaves a shuffle to P2P, unless some of it may have been read.

        If a map commits to Shoal even after this, P2P's barrier sees its token and restarts the shuffle.
        """
        if run := self._runs.get(barrier_key(id)):
            if run.was_complete:
                return False
            _log.warning("shuffle %s goes by P2P and not through Shoal, since %s", id, reason)
            self._end(run)
            self._run_again(run.maps)
        return True

    def _run_again(self, keys: list[Key]) -> None:
        scheduler, stimulus_id = self._scheduler, f"shoal-rerun-{time.time()}"
        self._stand_ins.finished.difference_update(keys)
        for key in keys:
            if (task := scheduler.tasks.get(key)) and task.state == "memory":
                scheduler.transitions({key: "released"}, stimulus_id)
        scheduler.stimulus_queue_slots_maybe_opened(stimulus_id=stimulus_id)

    def _end(self, run: Run) -> None:
        for key in (run.barrier, *run.maps):
            del self._runs[key]
            self._stand_ins.finished.discard(key)
        run.delete()
        self._end_if_unused(run.owner)

    def _end_if_unused(self, owner: Owner) -> None:
        if owner is not self._owner and all(run.owner is not owner for run in self._runs.values()):
            owner.end()
