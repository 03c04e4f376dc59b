"""Answers the three calls that P2P's tasks make on a worker: a map's, the barrier's and a reducer's."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from distributed import Reschedule, Worker, WorkerPlugin
from distributed.core import Status
from distributed.shuffle._exceptions import P2PConsistencyError, ShuffleClosedError
from distributed.utils import sync

from shoal.dask.assignment import SHOAL_RUN, Assignment
from shoal.dask.columns import NotCarriedError
from shoal.dask.frames import frame_of, records_of
from shoal.dask.versions import check_versions
from shoal.errors import DataLostError, ShoalError
from shoal.shuffle import Shuffle


class ShuffleError(ShoalError, P2PConsistencyError):
    """P2P's tasks let this kind through, where they would hide another behind an error of their own."""


class ShoalWorkerPlugin(WorkerPlugin):
    name = "shoal"
    idempotent = True

    def setup(self, worker: Worker) -> None:
        check_versions()
        self._worker = worker
        # This holds the lease between tasks, each of which would otherwise start a process to keep it.
        self._latest: Shuffle | None = None
        # P2P's plugin stays, since it may have shuffles under way, and gets all that are not Shoal's.
        self._p2p: Any = worker.plugins["shuffle"]
        vars(self._p2p).update(
            add_partition=self._map, barrier=self._barrier, get_output_partition=self._reduce
        )

    def teardown(self, worker: Worker) -> None:
        self._latest = None

    def _map(self, data: Any, partition_id: Any, id: str, **options: Any) -> Any:
        # This is how a P2P map asks to be rescheduled.
        with self._as_task(again=ShuffleClosedError):
            assignment = self._assignment(id)
            if assignment and self._write(assignment, data, partition_id, id):
                return SHOAL_RUN
        return type(self._p2p).add_partition(self._p2p, data, partition_id, id, **options)

    def _barrier(self, id: str, run_ids: Sequence[int]) -> Any:
        with self._as_task(again=Reschedule):
            if self._assignment(id):
                return SHOAL_RUN
        return type(self._p2p).barrier(self._p2p, id, run_ids)

    def _reduce(self, id: str, run_id: int, partition_id: Any, meta: Any = None) -> Any:
        if run_id != SHOAL_RUN:
            return type(self._p2p).get_output_partition(self._p2p, id, run_id, partition_id, meta)
        with self._as_task(again=Reschedule):
            if not (assignment := self._assignment(id)):
                raise ShoalError("NOT_FOUND", f"Dask has released shuffle {id}")
            with self._recovering(assignment, id) as shuffle:
                # The barrier has passed, so a map that has not committed never will unless it is rerun.
                records = list(shuffle.read(int(partition_id), wait=0))
            return frame_of(records, assignment.layout.meta)

    def _write(self, assignment: Assignment, frame: Any, index: int, id: str) -> bool:
        """Gives False if the shuffle has become P2P's."""
        try:
            with self._recovering(assignment, id) as shuffle, shuffle.writer(index) as writer:
                for partition, record in records_of(frame, assignment.layout, index):
                    writer.write(partition, record)
        except NotCarriedError as error:
            if not self._ask("shoal_hand_back", id=id, reason=str(error)):
                raise ShoalError(
                    "OUTPUT_CHANGED", f"map {index} differs from its first run: {error}"
                ) from error
            return False
        return True

    @contextmanager
    def _recovering(self, assignment: Assignment, id: str) -> Iterator[Shuffle]:
        try:
            yield assignment.shuffle
            self._latest = assignment.shuffle
        except ShoalError as error:
            lacking = isinstance(error, DataLostError) or error.code == "MAPS_PENDING"
            lost = assignment.shuffle.status().pending if lacking else []
            if self._ask("shoal_recover", id=id, epoch=assignment.epoch, lost=lost) or (lacking and not lost):
                raise Reschedule from error
            raise

    @contextmanager
    def _as_task(self, again: type[Exception]) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # A worker that closes takes its connections along, which is no failure of the job.
            if isinstance(error, Reschedule) or self._worker.status in (Status.closing, Status.closed):
                raise again from error
            if isinstance(error, ShoalError):
                raise ShuffleError(error.code, str(error)) from error
            raise

    def _assignment(self, id: str) -> Assignment | None:
        assignment: Assignment | None = self._ask("shoal_assign", id=id)["assignment"]
        return assignment

    def _ask(self, operation: str, **arguments: Any) -> Any:
        return sync(self._worker.loop, getattr(self._worker.scheduler, operation), **arguments)
