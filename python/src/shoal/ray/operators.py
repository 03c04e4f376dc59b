"""The two operators of Ray's disk shuffle, changed to use Shoal. They run where the plan does.

Each takes over the planned operator in place, which keeps its options and its links to the others.
"""

from functools import partial
from typing import Any, cast

import ray
from ray._private.worker import global_worker
from ray.data._internal.execution.bundle_queue.bundler import EstimateBytes, RebundleQueue
from ray.data._internal.execution.execution_callback import ExecutionCallback
from ray.data._internal.execution.interfaces import (
    ExecutionResources,
    PhysicalOperator,
    RefBundle,
    TaskContext,
    task_resource_dict,
)
from ray.data._internal.execution.interfaces.physical_operator import DataOpTask
from ray.data._internal.execution.operators.map_operator import MapOperator, _map_task
from ray.data._internal.execution.operators.map_transformer import BlockMapTransformFn, MapTransformer
from ray.data._internal.execution.operators.shuffle_operators.disk_shuffle_reduce_operator import (
    DiskHashShuffleReduceOp,
    DiskHashShuffleRegroupOp,
)
from ray.data._internal.execution.operators.shuffle_operators.disk_shuffle_runtime import handle_from_block
from ray.data._internal.execution.operators.shuffle_operators.disk_shuffle_tasks import DiskShuffleWriteFn
from ray.data._internal.execution.streaming_executor import StreamingExecutor
from ray.data._internal.logical.operators import Project
from ray.data._internal.output_buffer import OutputBlockSizeOption
from ray.data._internal.remote_fn import cached_remote_fn
from ray.data.expressions import ColumnExpr

from shoal.application import Application
from shoal.ray.exchange import Exchange
from shoal.ray.maps import Summary
from shoal.ray.reduces import ReadPartition
from shoal.wire.limits import MIB

_MAX_COMBINED_BYTES = 256 * MIB


class ShoalRegroupOp(DiskHashShuffleRegroupOp):
    """Waits for the maps. It keeps no reference to their results, so Ray never has cause to rebuild one."""

    exchanges: list[Exchange]
    # Once a reducer has been submitted, it is the reducers that keep the shuffles.
    handed_over: bool

    @classmethod
    def take_over(cls, planned: PhysicalOperator, application: Application) -> None:
        if not isinstance(planned, cls):
            planned.__class__ = cls
            self = cast("ShoalRegroupOp", planned)
            self._name = "ShoalRegroup"
            self.exchanges = [_take_over_writer(writer, application) for writer in self.input_dependencies]
            self.handed_over = False

    def _add_input_inner(self, refs: RefBundle, input_index: int) -> None:
        for block in ray.get(cast("list[ray.ObjectRef[Any]]", list(refs.block_refs))):
            self._record(handle_from_block(block), input_index)

    def all_inputs_done(self) -> None:
        # A limit may have ended the plan early, with maps still running.
        if not self._is_execution_marked_finished:
            for index, exchange in enumerate(self.exchanges):
                for summary in exchange.seal(set(self._handle_map_ids_by_input[index])):
                    self._record(summary, index)
        super().all_inputs_done()

    def teardown(self) -> None:
        if not self.handed_over:
            self.release()

    def release(self) -> None:
        for exchange in self.exchanges:
            exchange.release()

    def _record(self, summary: Summary, index: int) -> None:
        # The types of a table with no rows are often guesses.
        if summary["num_rows"].any() and not self._partition_rows_by_input[index].any():
            self._schema_by_input[index] = None
        self._record_handle(summary, index)
        self._handle_map_ids_by_input[index].append(summary["map_id"])
        # Ray wants one entry for each map here, which Shoal's reducers never look at.
        self._handle_refs_by_input[index].append(cast("Any", summary["map_id"]))


class ShoalReduceOp(DiskHashShuffleReduceOp):
    # Every reducer takes these two objects: its program, and the dataset's context.
    _shared: "list[ray.ObjectRef[Any]]"
    _partitions_left: int

    @classmethod
    def take_over(cls, planned: DiskHashShuffleReduceOp) -> None:
        planned.__class__ = cls
        self = cast("ShoalReduceOp", planned)
        self._name = _renamed(self._name)
        self._shared = []
        self._partitions_left = self._num_partitions

    def _add_input_inner(self, refs: RefBundle, input_index: int) -> None:
        super()._add_input_inner(refs, input_index)
        self._partitions_left -= 1
        if self._partitions_left == 0:
            self._shared = []

    def _submit_reduce_task(self, partition_id: int, refs: RefBundle) -> None:
        self._shared = self._shared or [self._put_program(), ray.put(self.data_context)]
        options = self._reduce_task_remote_args(int(refs.size_bytes() * self._peak_memory_multiplier))
        context = TaskContext(
            task_idx=partition_id,
            op_name=self.name,
            target_max_block_size_override=self._fused_output_map_target_max_block_size_override,
        )
        remote = cached_remote_fn(_map_task).options(**options)
        task = self._shuffle_reduce_tasks[partition_id] = DataOpTask(
            task_index=partition_id,
            streaming_gen=remote.remote(*self._shared, context, **self._fused_output_map_task_kwargs),
            block_ref_counter=self._block_ref_counter,
            producer_id=self.id,
            output_ready_callback=partial(self._handle_reduce_output_ready, partition_id),
            task_done_callback=partial(self._handle_reduce_done, partition_id),
            task_resource_bundle=ExecutionResources.from_resource_dict(options),
            task_resource_request=task_resource_dict(options),
            operator_name=self.name,
        )
        self._num_reduce_tasks_submitted += 1
        no_input = RefBundle((), schema=None, owns_blocks=False)
        self._metrics.on_task_submitted(partition_id, no_input, task_id=task.get_task_id())

    def _do_shutdown(self, force: bool = False) -> None:
        self._shared = []
        super()._do_shutdown(force)

    def _put_program(self) -> "ray.ObjectRef[MapTransformer]":
        """Ray keeps this object while it may have to run a reducer again, and the shuffles go with it."""
        regroup = cast("ShoalRegroupOp", self.input_dependencies[0])
        exchanges = regroup.exchanges
        shuffles = [exchange.shuffle for exchange in exchanges]
        step = BlockMapTransformFn(
            ReadPartition(shuffles, regroup._schema_by_input, self._reduce_fn, self._emit_empty_partitions),
            disable_block_shaping=self._disallow_block_splitting,
            output_block_size_option=OutputBlockSizeOption.of(self.data_context.target_max_block_size),
        )
        program = MapTransformer([step])
        if self._fused_output_map_transformer:
            program = program.fuse(self._fused_output_map_transformer)
        ref = ray.put(program)

        # This must not refer to the operators, which lead to the results that keep the object.
        def release(_: bytes) -> None:
            for exchange in exchanges:
                exchange.release()

        core = cast("Any", global_worker).core_worker
        regroup.handed_over = core.add_object_out_of_scope_callback(ref, release)
        return ref


class DeleteAfterFailure(ExecutionCallback):
    """An exception refers to the tasks that failed, and would keep their shuffles for as long as it lives."""

    def after_execution_fails(self, executor: StreamingExecutor, error: Exception) -> None:
        for operator in executor._topology or ():
            if isinstance(operator, ShoalRegroupOp):
                operator.release()


def _take_over_writer(writer: PhysicalOperator, application: Application) -> Exchange:
    """Ray's writer is the last step of a map operator, or of the reduce of an earlier shuffle."""
    if isinstance(writer, MapOperator):
        program = writer.get_map_transformer()
    else:
        assert isinstance(writer, DiskHashShuffleReduceOp)
        assert writer._fused_output_map_transformer
        program = writer._fused_output_map_transformer
    step = program.get_transform_fns()[-1]
    assert isinstance(step._fn, DiskShuffleWriteFn)
    if step._fn._block_transformer and isinstance(writer, MapOperator) and _only_picks_columns(writer):
        # An aggregation shrinks more when it sees more rows at once.
        size = min(writer.data_context.shuffle_input_batch_bytes, _MAX_COMBINED_BYTES)
        writer._block_ref_bundler = RebundleQueue(EstimateBytes(size))
    name = writer._logical_operators[-1].name
    writer._name = writer.name.removesuffix(name) + _renamed(name)
    exchange = Exchange(application, step._fn, writer.name)
    step._fn = cast("Any", exchange)
    return exchange


def _only_picks_columns(writer: MapOperator) -> bool:
    """Other work that is fused before the writer keeps its bundles, since its output has no known size."""
    return all(
        isinstance(earlier, Project) and all(isinstance(one, ColumnExpr) for one in earlier.exprs)
        for earlier in writer._logical_operators[:-1]
    )


def _renamed(name: str) -> str:
    return f"Shoal{name.removeprefix('Disk')}"
