"""A rule for Ray's optimizer, which moves a plan's disk shuffles to Shoal.

Ray still plans, and decides each row's partition. What changes is where the shards are kept.
"""

import logging

from ray.data import DataContext
from ray.data._internal.execution.operators.shuffle_operators.disk_shuffle_reduce_operator import (
    DiskHashShuffleReduceOp,
)
from ray.data._internal.logical.interfaces import PhysicalPlan, Plan, Rule
from ray.data._internal.logical.optimizers import get_physical_ruleset
from ray.data._internal.logical.rules import EnsureLocalAggregateReadsWholePartitions
from ray.data.context import ShuffleStrategy

from shoal.application import Application
from shoal.ray.operators import DeleteAfterFailure, ShoalReduceOp, ShoalRegroupOp

_KEY = "shoal"
_NEEDED = {"shuffle_strategy": ShuffleStrategy.SHUFFLE_V2, "use_disk_based_hash_shuffle": True}

_log = logging.getLogger("shoal")


class _Setting:
    """This travels in each dataset's context. Ray logs the fields of a dataclass, so it must not be one.

    To unpickle it imports this module, so the rule is also there when an actor plans, as for streaming_split.
    """

    def __init__(self, application: Application, replaced: dict[str, object]) -> None:
        self.application = application
        self.replaced = replaced

    def __deepcopy__(self, _: object) -> "_Setting":
        """Each dataset copies its context, and so holds the application's lease."""
        return self

    def __repr__(self) -> str:
        return repr(self.application)


def switch_on(context: DataContext, application: Application) -> None:
    switch_off(context)
    context.set_config(_KEY, _Setting(application, {name: getattr(context, name) for name in _NEEDED}))
    context.custom_execution_callback_classes.append(DeleteAfterFailure)
    for name, value in _NEEDED.items():
        setattr(context, name, value)


def switch_off(context: DataContext) -> None:
    if setting := context.get_config(_KEY):
        context.remove_config(_KEY)
        context.custom_execution_callback_classes.remove(DeleteAfterFailure)
        for name, value in setting.replaced.items():
            setattr(context, name, value)


class ShuffleThroughShoal(Rule):
    @classmethod
    def dependencies(cls) -> list[type[Rule]]:
        """That is the last rule to add, drop or fuse shuffles."""
        return [EnsureLocalAggregateReadsWholePartitions]

    def apply(self, plan: Plan) -> Plan:
        """The optimizer repeats its rules until nothing changes."""
        assert isinstance(plan, PhysicalPlan)
        setting = plan.context.get_config(_KEY)
        if not setting:
            return plan
        for name, value in _NEEDED.items():
            if getattr(plan.context, name) != value:
                _log.warning("this dataset does not use Shoal, since DataContext.%s was changed", name)
                return plan
        for operator in plan.dag.post_order_iter():
            if type(operator) is DiskHashShuffleReduceOp:
                ShoalRegroupOp.take_over(operator.input_dependencies[0], setting.application)
                ShoalReduceOp.take_over(operator)
        return plan


get_physical_ruleset().add(ShuffleThroughShoal)
