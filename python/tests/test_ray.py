"""Ray Data through Shoal and through Ray's own shuffle, on a real cluster whose head runs no tasks."""

import gc
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import ray
import ray.data
from ray.cluster_utils import Cluster as RayCluster
from ray.data.aggregate import Count, Max, Mean, Quantile, Sum

import shoal
import shoal.ray
from daemons import ROOT, wait_for

NODE = {"num_cpus": 2, "object_store_memory": 300 << 20}
JOINS = [
    "inner",
    "full_outer",
    *(f"{side}_{kind}" for side in ("left", "right") for kind in ("outer", "semi", "anti")),
]


@pytest.fixture(scope="module")
def nodes(loopback_only):
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Workers are slow to start, and a dead node would take half a minute to be noticed.
    system = {
        "idle_worker_killing_time_threshold_ms": 600_000,
        "health_check_initial_delay_ms": 0,
        "health_check_period_ms": 200,
    }
    head = {**NODE, "num_cpus": 0, "include_dashboard": False, "_system_config": system}
    running = RayCluster(initialize_head=True, head_node_args=head)
    running.add_node(**NODE)
    ray.init(address=running.address)
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.default_hash_shuffle_parallelism = 3
    yield running
    ray.shutdown()
    running.shutdown()


@contextmanager
def enabled(cluster, **options):
    application = shoal.ray.enable(cluster.address, **options)
    try:
        yield application
    finally:
        shoal.ray.disable()


@pytest.fixture
def job(nodes, cluster):
    with enabled(cluster) as application:
        yield application
    application.delete()


@pytest.fixture
def both(nodes, cluster, capsys):
    """Gives the blocks of one program with Ray's own shuffle, and then with Shoal."""

    def run(program):
        theirs = blocks_of(program())
        with enabled(cluster):
            dataset = program()
        dataset.explain()
        plan = capsys.readouterr().out.split("Physical Plan (Optimized)")[-1]
        assert "ShoalReduceOp" in plan
        assert "Disk" not in plan
        return theirs, blocks_of(dataset)

    return run


def blocks_of(dataset):
    return [
        block for bundle in dataset.iter_internal_ref_bundles() for block in ray.get(list(bundle.block_refs))
    ]


def rows_of(blocks):
    """As text, NaN equals itself and -0.0 does not equal 0.0."""
    return [repr(row) for block in blocks for row in block.to_pylist()]


def column_of(blocks, name):
    return [value for block in blocks if len(block) for value in block[name].to_pylist()]


def assert_same(theirs, ours):
    assert Counter(rows_of(ours)) == Counter(rows_of(theirs))
    assert {str(one.schema) for one in ours if len(one)} == {str(one.schema) for one in theirs if len(one)}


def table(start, count):
    ids = range(start, start + count)
    names = pa.array(["unused", f"from {start}", "b", "a"])
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "hot": pa.array([None if n % 17 == 0 else n % 11 if n % 5 == 0 else 7 for n in ids], pa.int64()),
            "real": pa.array([[None, float("nan"), -0.0, 0.0, n / 3][n % 5] for n in ids], pa.float64()),
            "text": pa.array([None if n % 7 == 0 else f"é{n % 13}" for n in ids], pa.string()),
            "kind": pa.DictionaryArray.from_arrays(pa.array([1 + n % 3 for n in ids], pa.int8()), names),
            "size": pa.DictionaryArray.from_arrays(
                pa.array([n % 3 for n in ids], pa.int8()), ["S", "M", "L"], ordered=True
            ),
            "at": pa.array([n % 9 * 10**15 for n in ids], pa.timestamp("ns", "Asia/Kolkata")),
            "price": pa.array([Decimal(n) / 100 for n in ids], pa.decimal128(12, 2)),
            "nested": pa.array(
                [None if n % 4 == 0 else {"list": [n, None][: n % 3], "map": [("k", n)]} for n in ids],
                pa.struct({"list": pa.list_(pa.int32()), "map": pa.map_(pa.string(), pa.int64())}),
            ),
        }
    )


def varied(*columns, start=0):
    tables = [table(start, 70), table(0, 0), table(start + 70, 50)]
    return ray.data.from_arrow([one.select(columns or one.column_names) for one in tables])


@pytest.mark.parametrize("keys", [["hot"], ["real", "text", "kind", "at"]])
def test_repartition_makes_the_same_partitions(both, keys):
    theirs, ours = both(lambda: varied().repartition(12, keys=keys))
    assert_same(theirs, ours)
    assert len(ours) == 12
    assert {one.schema for one in ours} == {table(0, 0).schema}
    assert sorted(sorted(rows_of([one])) for one in ours) == sorted(sorted(rows_of([one])) for one in theirs)


@pytest.mark.parametrize(
    ("keys", "options"),
    [
        (["hot"], {}),
        (["real"], {"descending": True}),
        (["text", "at", "id"], {"descending": [True, False, True]}),
        (["id"], {"boundaries": [10, 70, 500], "descending": True}),
    ],
)
def test_sort(both, keys, options):
    theirs, ours = both(lambda: varied().sort(keys, **options))
    assert_same(theirs, ours)
    for key in keys:
        # -0.0 and 0.0 are a tie.
        assert repr(column_of(ours, key)).replace("-0.0", "0.0") == repr(column_of(theirs, key)).replace(
            "-0.0", "0.0"
        )


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        pa.array([127, -128, 0, 5, 5, -1], pa.int8()),
        pa.array([2**64 - 1, 0, 2**63, 5, 5], pa.uint64()),
        pa.array([0.0, -0.0, np.inf, -np.inf, 5.0, 0.1]),
        pa.array([0.0, np.nan, 5.0]),
        pa.array([9, None, 5]),
        pa.array([9, -3, 5, 5], pa.timestamp("ms", "Asia/Kolkata")),
    ],
)
def test_the_faster_sort_cuts_the_same_shards(values, descending):
    from ray.data._internal.planner.exchange.sort_task_spec import SortKey

    from shoal.ray.sorting import RangePartitioner, SortRangePartitioner

    keys = values.take(np.random.default_rng(1).integers(len(values), size=1000))
    rows = pa.table({"key": pa.chunked_array([keys[:300], keys[300:]]), "id": range(1000)})
    planned = SortRangePartitioner(SortKey("key", descending), 1, None, ray.data.DataContext.get_current())
    planned._set_boundaries([(values.to_numpy(zero_copy_only=False)[-1],)])
    theirs, ours = (
        {partition: shard["id"].to_pylist() for partition, shard in cut(rows).items()}
        for cut in (planned, RangePartitioner(planned))
    )
    assert ours == theirs


@pytest.mark.parametrize(
    ("keys", "aggregations"),
    [
        (["hot", "real", "at"], [Count(), Sum("id"), Mean("id"), Max("text")]),
        # Ray merges these in Python, and needs each map's rows apart and in order.
        (["text"], [Quantile("id"), Count()]),
        (None, [Sum("id")]),
    ],
)
def test_aggregate(both, keys, aggregations):
    theirs, ours = both(lambda: varied().groupby(keys).aggregate(*aggregations))
    assert rows_of(ours)
    assert Counter(rows_of(ours)) == Counter(rows_of(theirs))


def test_map_groups_with_pandas_and_tensors(both):
    def program():
        tensors = ray.data.range_tensor(30, shape=(2, 2), override_num_blocks=3)
        keyed = tensors.map_batches(lambda rows: {**rows, "key": rows["data"][:, 0, 0] % 4})
        frames = keyed.map_batches(lambda frame: frame, batch_format="pandas")
        return frames.groupby("key").map_groups(
            lambda rows: {"sum": rows["data"].sum(0, keepdims=True)}, batch_format="numpy"
        )

    theirs, ours = both(program)
    assert len(rows_of(ours)) == 4
    assert_same(theirs, ours)


@pytest.mark.parametrize("kind", JOINS)
def test_join(both, kind):
    def program():
        left, right = varied("id", "text", "at", "price"), varied("id", "text", "hot", start=91)
        return left.join(right, kind, num_partitions=2, on=("id", "text"))

    theirs, ours = both(program)
    assert rows_of(ours)
    assert_same(theirs, ours)


def test_join_with_an_empty_side_and_then_a_group_by(both):
    def program():
        nothing = ray.data.from_arrow(table(0, 0).select(["hot", "price"]))
        joined = varied("id", "hot").join(nothing, "left_outer", num_partitions=3, on=("hot",))
        return joined.groupby("hot").aggregate(Count(), Max("price"))

    assert_same(*both(program))


def test_keys_of_mixed_widths(both):
    tables = [pa.table({"key": pa.array([3, 1, 2, 1], kind)}) for kind in (pa.int8(), pa.int64(), pa.int32())]
    theirs, ours = both(lambda: ray.data.from_arrow(tables).sort("key"))
    assert column_of(ours, "key") == column_of(theirs, "key") == [1] * 6 + [2] * 3 + [3] * 3


def test_an_empty_input(both):
    theirs, ours = both(lambda: ray.data.from_arrow(table(0, 0)).repartition(2, keys=["hot"]).sort("id"))
    assert rows_of(ours) == rows_of(theirs) == []
    assert ours[0].schema == theirs[0].schema


def test_shuffles_in_a_row_with_large_shards(both):
    def program():
        rows = ray.data.range(40, override_num_blocks=1)
        wide = rows.map(lambda row: {**row, "blob": np.random.default_rng(row["id"]).bytes(1 << 20)})
        wide.context.target_max_block_size = 36 << 20
        return wide.repartition(1, keys=["id"]).map_batches(lambda rows: rows).repartition(2, shuffle=True)

    theirs, ours = (pa.concat_tables(blocks).sort_by("id") for blocks in both(program))
    assert len(ours) == 40
    assert ours.equals(theirs)


def test_random_shuffle(job):
    def shuffled(seed):
        dataset = varied()
        dataset.context.execution_options.preserve_order = True
        return blocks_of(dataset.random_shuffle(seed=seed))

    first = shuffled(1)
    assert_same([table(0, 70), table(70, 50)], first)
    assert rows_of(first) == rows_of(shuffled(1)) != rows_of(shuffled(None))


def large(count=200_000, blocks=4):
    """Its blocks are too large for Ray to keep in the driver."""
    return ray.data.range(count, override_num_blocks=blocks)


def assert_released(application):
    wait_for(lambda: (gc.collect(), not application.shuffles())[1])


def test_a_shuffle_lives_as_long_as_its_result(job, cluster):
    dataset = large().repartition(3, keys=["id"]).sort("id")
    dataset.explain()
    assert job.shuffles() == []
    result = dataset.materialize()
    wait_for(lambda: len(job.shuffles()) == 1)
    shown = cluster.get(f"shuffles/{job.shuffles()[0].id}")
    assert "ShoalSortShuffleMap" in str(shown)
    (application,) = [one for one in cluster.get("applications")["applications"] if one["id"] == job.id]
    assert application["origin"]["engine"] == f"Ray {ray.__version__}"
    assert application["origin"]["id"] == ray.get_runtime_context().get_job_id()
    del result
    assert_released(job)
    assert column_of(blocks_of(dataset), "id") == list(range(200_000))
    assert_released(job)


def fails_at(value):
    def check(rows):
        if value in rows["id"]:
            raise KeyError("a bad row")
        return rows

    return check


def test_shuffles_are_deleted_after_an_error_or_an_early_stop(job):
    with pytest.raises(Exception, match="a bad row"):
        large().map_batches(fails_at(199_999)).repartition(3, keys=["id"]).materialize()
    assert_released(job)
    with pytest.raises(Exception, match="a bad row"):
        large().repartition(3, keys=["id"]).map_batches(fails_at(5)).materialize()
    assert_released(job)
    assert len(large().repartition(8, keys=["id"]).take(1)) == 1
    assert_released(job)


def test_max_errored_blocks_leaves_out_a_map(job):
    dataset = ray.data.range(40, override_num_blocks=4).map_batches(fails_at(15))
    dataset.context.max_errored_blocks = 1
    ids = column_of(blocks_of(dataset.repartition(2, keys=["id"])), "id")
    assert sorted(ids) == [*range(10), *range(20, 40)]


def test_pickles_are_neither_written_nor_read(job):
    from ray.data._internal.object_extensions.arrow import ArrowPythonObjectArray

    from shoal.ray.shards import read_shards, write_shard

    objects = pa.table({"id": [1], "thing": ArrowPythonObjectArray.from_objects([{1, 2}])})
    with pytest.raises(Exception, match="column 'thing' holds pickled Python objects"):
        ray.data.from_arrow(objects).repartition(2, keys=["id"]).materialize()
    shuffle = job.shuffle(maps=1, partitions=1)
    with shuffle.writer(0) as writer:
        write_shard(writer, 0, 0, objects)
    with pytest.raises(shoal.ShoalError, match="column 'thing' holds pickled Python objects"):
        read_shards(shuffle, 0)


def test_the_plain_client_takes_no_pickles_of_rays_either(job):
    from ray.data._internal.object_extensions.arrow import ArrowPythonObjectArray

    things = pa.ListArray.from_arrays([0, 1], ArrowPythonObjectArray.from_objects([{1, 2}]))
    objects, stream = pa.table({"things": things}), pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, objects.schema) as encoder:
        encoder.write_table(objects)
    shuffle = job.shuffle(maps=1, partitions=1)
    with shuffle.writer(0) as writer:
        with pytest.raises(shoal.ShoalError, match="column 'things' holds pickled"):
            writer.write_table(objects, partition=0)
        writer.write(0, stream.getvalue().to_pybytes())
    with pytest.raises(shoal.ShoalError, match="column 'things' holds pickled"):
        shuffle.read_table(0)


def test_an_aggregation_combines_blocks_from_which_it_takes_some_columns(job):
    blocks = [pa.table({"key": [1, 2], "amount": [block, 1], "unused": ["a", "b"]}) for block in range(6)]
    sums = ray.data.from_arrow(blocks).groupby("key").sum("amount").materialize()
    assert sorted(column_of(blocks_of(sums), "sum(amount)")) == [6, 15]
    assert re.findall(r"Project->ShoalHashAggregateMap.*: (\d+) tasks", sums.stats()) == ["1"]


def test_a_second_attempt_reports_the_winner(job):
    from shoal.ray.maps import WriteMap

    write = WriteMap(job.shuffle(partitions=3), lambda rows: {rows["to"][0].as_py(): rows}, None)

    def overtaken():
        write.run(0, [pa.table({"to": [0, 0]})])
        yield pa.table({"to": [1]})

    assert list(write.run(0, overtaken())["num_rows"]) == [2, 0]
    never_read = (pytest.fail("a committed map has read its input") for _ in [0])
    assert list(write.run(0, never_read)["num_rows"]) == [2, 0]


def test_lost_data_is_an_error_and_the_next_run_works(nodes, start_cluster, tmp_path):
    fragile = start_cluster(workers=1, config={"worker.timeout": "4s"})
    gate = tmp_path / "gate"
    with enabled(fragile, config={"rss.push.data.replicate": "false"}) as application:
        source = counted(ray.data.range(40, override_num_blocks=2), tmp_path / "maps", gate, held=20)
    dataset = source.repartition(2, keys=["id"])
    with ThreadPoolExecutor() as pool:
        running = pool.submit(blocks_of, dataset)
        try:
            (shuffle,) = wait_for(application.shuffles)
            wait_for(lambda: shuffle.status().committed == 1)
            fragile.kill_worker(0)
            shutil.rmtree(fragile.workers[0]["folder"])
            fragile.start_worker(0)
        finally:
            gate.touch()
        with pytest.raises(shoal.ShoalError, match="lost every copy of map 0") as caught:
            running.result()
    assert caught.value.code == "DATA_LOST"
    assert sorted(column_of(blocks_of(dataset), "id")) == list(range(40))


def test_tokens_and_tls_in_a_plan_that_an_actor_runs(nodes, host, start_cluster, tmp_path):
    made = host.call("credentials", str(tmp_path))
    secure = start_cluster(config={"auth.secret.file": made["secret"], **made["daemon"]})
    token, config = made["tokens"]["ann"], {"rss.tls.ca.file": made["client"]["tls.ca.file"]}
    with enabled(secure, token=token, config=config) as application:
        dataset = large().repartition(2, keys=["id"])
    (split,) = dataset.streaming_split(1)
    batches = iter(split.iter_batches(batch_size=1000, prefetch_batches=0))
    first = next(batches)
    (shuffle,) = application.shuffles()
    credential = shuffle.handle["credential"]
    assert sorted(np.concatenate([rows["id"] for rows in (first, *batches)])) == list(range(200_000))
    assert token.encode() not in ray.cloudpickle.dumps(dataset.context)
    logs = [
        path.read_bytes() for path in Path(nodes.head_node.get_logs_dir_path()).rglob("*") if path.is_file()
    ]
    assert any(b"ShoalHashShuffleMap" in log for log in logs)
    assert not any(secret.encode() in log for log in logs for secret in (token, credential))


def test_disable_and_changed_settings(nodes, cluster, capsys, caplog):
    with enabled(cluster), enabled(cluster):
        changed = ray.data.range(4).sort("id")
    ray.data.range(4).sort("id").explain()
    assert not re.search("Shoal|Disk", capsys.readouterr().out)
    changed.context.use_disk_based_hash_shuffle = False
    changed.explain()
    assert "does not use Shoal, since DataContext.use_disk_based_hash_shuffle was changed" in caplog.text


def test_an_untested_release_is_refused(monkeypatch):
    monkeypatch.setattr(ray, "__version__", "2.610.0")
    with pytest.raises(shoal.ShoalError, match=r"tested with Ray 2\.61 only, and this is Ray 2\.610\.0"):
        shoal.ray.enable("127.0.0.1:1")


def test_the_first_example_of_the_manual(nodes, cluster):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/ray.md").read_text(), re.DOTALL)[1]
    printed = subprocess.run(
        [sys.executable, "-c", example.replace("localhost:9097", cluster.address)],
        env={**os.environ, "RAY_ADDRESS": nodes.address},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        timeout=200,
    ).stdout
    assert str([{"customer": n, "sum(amount)": 9 + 3 * n} for n in range(3)]) in printed


def counted(dataset, log, gate=None, held=None):
    """Each task notes its block's first id in `log`. Those from `held` on then wait for the file `gate`."""

    def note(rows):
        with log.open("a") as file:
            print(rows["id"][0], file=file)
        while held is not None and rows["id"][0] >= held and not gate.exists():
            time.sleep(0.05)
        return rows

    return dataset.map_batches(note, batch_size=None)


def runs(log):
    return Counter(map(int, log.read_text().split())) if log.exists() else Counter()


def test_losing_a_node_reruns_no_committed_map(nodes, cluster, tmp_path):
    """The only node that runs tasks is killed under a job that maps, one that reduces, and two results."""
    logs = {name: tmp_path / name for name in ("plain", "done", "mapping", "reducing", "reduces")}
    gate, ids = tmp_path / "gate", list(range(200_000))
    once = Counter(range(0, 200_000, 50_000))
    plain = counted(large(), logs["plain"]).materialize()
    with enabled(cluster):
        done = counted(large(), logs["done"]).sort("id").materialize()
        grouped = counted(large(), logs["reducing"]).groupby("id", num_partitions=1).count()
        reducing = counted(grouped, logs["reduces"], gate, held=0)
    with enabled(cluster) as application:
        mapping = counted(large(), logs["mapping"], gate, held=150_000).random_shuffle()

    with ThreadPoolExecutor() as pool:
        try:
            mapped = pool.submit(blocks_of, mapping)
            (shuffle,) = wait_for(application.shuffles)
            wait_for(lambda: shuffle.status().committed == 3 and runs(logs["mapping"]) == once)
            reduced = pool.submit(blocks_of, reducing)
            wait_for(lambda: runs(logs["reduces"]))
            (node,) = nodes.worker_nodes
            nodes.remove_node(node, allow_graceful=False)
            nodes.add_node(**NODE)
        finally:
            gate.touch()
        assert sorted(column_of(mapped.result(), "id")) == ids
        assert sorted(column_of(reduced.result(), "id")) == ids

    assert column_of(ray.get(done.to_arrow_refs()), "id") == ids
    assert runs(logs["mapping"]) == once + Counter([150_000])
    assert runs(logs["reduces"]).total() == 2
    assert runs(logs["reducing"]) == runs(logs["done"]) == once
    # The result with no shuffle shows that the loss was real.
    assert sorted(column_of(ray.get(plain.to_arrow_refs()), "id")) == ids
    assert runs(logs["plain"]).total() > once.total()


def test_a_killed_shoal_worker_reruns_no_map(nodes, start_cluster, tmp_path):
    cluster, log, gate = start_cluster(), tmp_path / "maps", tmp_path / "gate"
    with enabled(cluster) as application:
        mixed = counted(large(), log, gate, held=150_000).random_shuffle()
    with ThreadPoolExecutor() as pool:
        try:
            result = pool.submit(blocks_of, mixed)
            (shuffle,) = wait_for(application.shuffles)
            wait_for(lambda: shuffle.status().committed == 3)
            cluster.kill_worker(0)
        finally:
            gate.touch()
        assert sorted(column_of(result.result(), "id")) == list(range(200_000))
    assert runs(log) == Counter(range(0, 200_000, 50_000))
