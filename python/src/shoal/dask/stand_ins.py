"""Keeps the scheduler from recomputing a task whose work is safe in Shoal.

A map's result, or a barrier's, is only a token in a worker's memory. Dask would get it back by running the
task again, and all that it depends on. Instead the task runs as a constant with no dependencies. It is then
put back as it was, so that the graph can still rerun a map that Shoal has lost.
"""

from collections.abc import Callable
from typing import Any

from dask._task_spec import DataNode
from dask.typing import Key
from distributed.scheduler import Scheduler, TaskState

from shoal.dask.assignment import SHOAL_RUN


class _HiddenDependencies(set[TaskState]):
    """It is empty. The real ones still count the task as a dependent, so that Dask remembers them."""

    def __init__(self, task: TaskState) -> None:
        self.real = task.dependencies
        self.run_spec = task.run_spec

    def remove(self, dependency: TaskState) -> None:
        """The scheduler calls this when it forgets one all the same, as it does lost scattered data."""
        self.real.remove(dependency)


class StandIns:
    def __init__(self, scheduler: Scheduler) -> None:
        self.finished: set[Key] = set()
        self._scheduler = scheduler
        # Plugins hear of a transition after it, when the task's dependencies have been asked for already.
        table = scheduler._TRANSITIONS_TABLE
        self._to_waiting: Callable[..., Any] = table["released", "waiting"]
        vars(scheduler)["_TRANSITIONS_TABLE"] = {**table, ("released", "waiting"): self._stand_in}

    def restore(self, key: Key) -> None:
        """Call it when a task has finished, failed or been released."""
        task = self._scheduler.tasks.get(key)
        if task and isinstance(hidden := task.dependencies, _HiddenDependencies):
            task.dependencies, task.run_spec = hidden.real, hidden.run_spec
            for dependency in task.dependencies:
                if dependency.waiters:
                    dependency.waiters.discard(task)

    def _stand_in(self, scheduler: Scheduler, key: Key, stimulus_id: str) -> Any:
        if key in self.finished and not (task := scheduler.tasks[key]).has_lost_dependencies:
            task.dependencies, task.run_spec = _HiddenDependencies(task), DataNode(key, SHOAL_RUN)
        return self._to_waiting(scheduler, key, stimulus_id)
