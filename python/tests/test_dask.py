"""Dask on Shoal, with real workers of both. The results are held against those of Dask's own shuffles."""

import asyncio
import logging
import os
import pickle
import re
import subprocess
import sys

import cloudpickle
import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from distributed import Client, wait

import shoal
from daemons import ROOT, Cluster, wait_for
from dask_rig import (
    MAPS,
    Journal,
    MapCounter,
    assert_has_all_rows,
    held_after,
    kill_workers,
    rows,
    shuffles_in,
    source,
    start_dask,
    tasks_in,
)
from shoal.dask.versions import TESTED

ONCE_EACH = dict.fromkeys(range(MAPS), 1)


@pytest.fixture(scope="module")
def service(host):
    """These tests have one of their own, since they count its shuffles."""
    cluster = Cluster(host)
    yield cluster
    cluster.call("stop")


@pytest.fixture(scope="module")
def plain(loopback_only):
    """This cluster's workers are threads. It uses P2P unless a test enables Shoal."""
    with start_dask(processes=False) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def enabled(loopback_only, service):
    with start_dask() as cluster, Client(cluster) as client:
        shoal.dask.enable(client, service.address, name="Dask tests")
        yield client


@pytest.fixture
def client(enabled, service):
    """Every test proves too that its shuffles are deleted, and that the scheduler forgets its tasks."""
    yield enabled
    enabled.cancel([distributed.Future(key, enabled) for key in list(enabled.futures)])
    wait_for(lambda: not shuffles_in(service) and not enabled.cluster.scheduler.tasks)


@pytest.fixture
def journal(client, tmp_path):
    journal = Journal(tmp_path)
    client.wait_for_workers(2, timeout=60)
    client.register_plugin(MapCounter(journal))
    yield journal
    journal.open_gate()


@pytest.fixture
def logs(caplog):
    """Dask's loggers do not pass their records on."""
    logging.getLogger("distributed").addHandler(caplog.handler)
    yield caplog
    logging.getLogger("distributed").removeHandler(caplog.handler)


def orders(count=600, seed=1):
    random = np.random.default_rng(seed)
    key = random.integers(0, 40, count)
    return pd.DataFrame(
        {
            "key": key,
            "hot": np.where(key < 38, 0, key),
            "real": np.where(key % 7 == 0, np.nan, key / 2),
            "nullable": pd.array(np.where(key % 5 == 0, None, key), "Int32"),
            "text": pd.array([None if one % 9 == 0 else f"é{one}" for one in key], "string[pyarrow]"),
            "known": pd.Categorical(key % 4, [9, 3, 2, 1, 0]),
            "ordered": pd.Categorical.from_codes(key % 3, ["low", "middle", "high"], ordered=True),
            "unknown": [f"u{one // 50}" for one in range(count)],
            "time": pd.to_datetime(random.permutation(count), unit="h", utc=True).tz_convert("Asia/Kolkata"),
            "row": np.arange(count),
        },
        index=pd.Index(random.permutation(count), name="id"),
    )


def left():
    frame = dd.from_pandas(orders(), npartitions=5, sort=False)
    # The filter empties the second partition.
    return frame[(frame.row < 120) | (frame.row >= 240)].astype({"unknown": "category"})


def right():
    frame = orders(90, seed=2)[["key", "real", "text", "row"]]
    return dd.from_pandas(frame.assign(key=(frame.key + 10).astype("int16")), npartitions=4, sort=False)


def nothing():
    return (frame := left())[frame.row < 0]


# Each has the number of shuffles that it takes.
OPERATIONS = {
    "shuffle": (1, lambda: left().shuffle("key")),
    "shuffle by keys with nulls": (1, lambda: left().shuffle(["real", "nullable", "text"], npartitions=3)),
    "shuffle by a hot key": (1, lambda: left().shuffle("hot", npartitions=12)),
    "shuffle by the index": (1, lambda: left().shuffle(on_index=True)),
    "shuffle of nothing": (1, lambda: nothing().shuffle("key")),
    "some partitions": (1, lambda: left().shuffle("key").partitions[[3, 1]]),
    **{
        f"{how} merge": (2, lambda how=how: left().merge(right(), on="key", how=how, indicator=True))
        for how in ("inner", "left", "right", "outer")
    },
    "semi merge": (2, lambda: left().merge(right()[["key"]], on="key", how="leftsemi")),
    "merge by keys with nulls": (2, lambda: left().merge(right(), on=["real", "text"], how="outer")),
    "merge by the index": (2, lambda: left().join(right(), rsuffix="_right")),
    "merge with nothing": (2, lambda: nothing().merge(right(), on="key", how="right")),
    "merge with a shuffled side": (2, lambda: left().shuffle("key").merge(right(), on="key")),
    "set_index": (1, lambda: left().set_index("time")),
    "set_index by a category": (1, lambda: left().set_index("ordered")),
    "sort_values": (1, lambda: left().sort_values("real")),
    "descending sort": (1, lambda: left().sort_values(["key", "time"], ascending=[False, True])),
    "groupby": (1, lambda: left().groupby(["key", "known"]).agg({"row": ["sum", "first"]}, split_out=3)),
    "groupby median": (1, lambda: left().groupby("key").row.median()),
    "drop_duplicates": (1, lambda: left().drop_duplicates("key")),
    "drop_duplicates of the first": (1, lambda: left().drop_duplicates("key", keep="last")),
    "two in a row": (2, lambda: left().shuffle("key", force=True).shuffle("text")),
}


def partitions(client, frame):
    persisted = client.persist(frame)
    return persisted, client.gather(distributed.futures_of(persisted))


def comparable(part):
    """P2P gives unknown categories another string dtype than they had, and the order of their arrival."""
    part = pd.DataFrame(part)
    if "unknown" in part:
        part["unknown"] = part.unknown.cat.set_categories(sorted(part.unknown.cat.categories))
    return part


@pytest.mark.parametrize(("shuffles", "build"), OPERATIONS.values(), ids=OPERATIONS)
def test_an_operation_goes_through_shoal_and_gives_what_p2p_gives(plain, client, service, shuffles, build):
    frame = build()
    _, expected = partitions(plain, frame)
    _held, found = partitions(client, frame)
    assert [one["state"] for one in shuffles_in(service)] == ["written"] * shuffles
    assert not client.cluster.scheduler.plugins["shuffle"].active_shuffles
    assert len(found) == len(expected)
    for ours, theirs in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(comparable(ours), comparable(theirs), check_exact=True)


@pytest.mark.parametrize("keep", ["first", "last"])
def test_drop_duplicates_keeps_the_row_that_pandas_keeps(client, keep):
    frame = dd.from_pandas(orders(), npartitions=7, sort=False).drop_duplicates("key", keep=keep)
    assert sorted(client.compute(frame).result().row) == list(orders().drop_duplicates("key", keep=keep).row)


def test_types_that_p2p_cannot_carry_agree_with_the_task_shuffle(client, service):
    nested = pa.struct([("list", pa.list_(pa.int64())), ("map", pa.map_(pa.string(), pa.float64()))])
    values = [{"list": [at, None], "map": [("a", at / 2)]} if at % 5 else None for at in range(100)]
    data = rows(0).assign(nested=pd.array(values, pd.ArrowDtype(nested)), bins=pd.cut(range(100), 4))
    data.index = pd.Index([2**60 + at if at else None for at in range(100)], "Int64")
    frame = dd.from_map(lambda at: data.iloc[at : at + 25], range(0, 100, 25), meta=data.iloc[:0])
    frame = frame.assign(unknown=(-frame.row).astype("string[pyarrow]").astype("category"))
    _held, found = partitions(client, frame.shuffle("key"))
    assert len(shuffles_in(service)) == 1
    _, expected = partitions(client, frame.shuffle("key", shuffle_method="tasks"))
    for ours, theirs in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_python_objects_in_a_late_map_hand_the_shuffle_to_p2p(client, service, journal, logs):
    def make(index):
        return rows(index).assign(extra=pd.Series([[1] if index == MAPS - 1 else None] * 100, dtype=object))

    with dask.config.set({"dataframe.convert-string": False}):
        frame = source(journal, held=[MAPS - 1], make=make, meta=make(0)).shuffle("key")
        future = client.compute(frame)
    wait_for(lambda: tasks_in(client, "memory", "shuffle-transfer"))
    journal.open_gate()
    result = future.result()
    assert_has_all_rows(result.drop(columns="extra"))
    assert result.extra.count() == 100
    assert "goes by P2P and not through Shoal, since column 'extra' holds Python objects (list)" in logs.text
    wait_for(lambda: not shuffles_in(service))


def test_a_graph_of_delayed_objects_uses_shoal_and_an_array_does_not(client, service, journal):
    parts = source(journal).shuffle("key").to_delayed()
    assert_has_all_rows(pd.concat(client.gather(client.compute(parts))))
    assert journal.counts("map") == ONCE_EACH
    array = da.arange(64, chunks=8).reshape(8, 8).rechunk((8, 1), method="p2p")
    assert (client.compute(array).result() == np.arange(64).reshape(8, 8)).all()
    assert journal.counts("map") == ONCE_EACH


def test_the_same_graph_runs_again_and_shares_a_shuffle_that_is_held(client, service, journal):
    frame = source(journal).shuffle("key")
    for runs in (1, 2):
        persisted = client.persist(frame)
        assert_has_all_rows(client.compute(frame).result())
        assert journal.counts("map") == dict.fromkeys(range(MAPS), runs)
        del persisted
        wait_for(lambda: not shuffles_in(service))


def test_a_graph_that_is_cancelled_and_at_once_sent_again_gives_its_rows(client, journal):
    frame = held_after(source(journal).shuffle("key"), journal)
    for _ in range(5):
        future = client.compute(frame)
        wait_for(lambda: tasks_in(client, "memory", "shuffle-transfer") or journal.counts("held"))
        future.cancel()
    journal.open_gate()
    assert_has_all_rows(client.compute(frame).result())


def test_a_cancelled_shuffle_is_deleted(client, service, journal):
    future = client.compute(source(journal, held=[MAPS - 1]).shuffle("key"))
    wait_for(lambda: shuffles_in(service))
    future.cancel()
    wait_for(lambda: not shuffles_in(service))


def test_a_failed_shuffle_is_deleted(client, service, journal):
    frame = source(journal, held=[MAPS - 1], make=lambda index: rows(index) if index < MAPS - 1 else 1 / 0)
    future = client.compute(frame.shuffle("key"))
    wait_for(lambda: shuffles_in(service))
    journal.open_gate()
    with pytest.raises(ZeroDivisionError):
        future.result()
    future.release()
    wait_for(lambda: not shuffles_in(service))


def test_the_console_names_dask_and_the_stage(client, service):
    _held, _ = partitions(client, left().merge(right(), on="key"))
    shuffle = shuffles_in(service)[0]
    assert shuffle["applicationName"] == "Dask tests"
    assert shuffle["applicationOrigin"]["engine"] == f"Dask {distributed.__version__}"
    assert shuffle["applicationOrigin"]["id"] == client.cluster.scheduler.id
    assert shuffle["origin"]["stage"] == "hashjoinp2p"


def test_workers_killed_before_the_barrier_rerun_no_committed_map(client, journal):
    future = client.compute(source(journal, held=[MAPS - 1]).shuffle("key"))
    wait_for(lambda: journal.counts("held") and tasks_in(client, "memory", "shuffle-transfer") == MAPS - 1)
    kill_workers(client)
    journal.open_gate()
    assert_has_all_rows(future.result())
    assert journal.counts("read") == journal.counts("map") == ONCE_EACH


def test_workers_killed_after_the_barrier_or_after_the_end_rerun_no_map(client, journal):
    frame = source(journal)
    persisted = client.persist(held_after(frame.merge(frame[["row"]], on="row"), journal))
    wait_for(lambda: journal.counts("held"))
    reads = journal.counts("read")
    kill_workers(client)
    journal.open_gate()
    wait(persisted)
    kill_workers(client)
    assert sorted(client.compute(persisted).result().row) == list(range(100 * MAPS))
    assert journal.counts("read") == reads
    assert journal.counts("map") == dict.fromkeys(range(MAPS), 2)


def test_a_retired_worker_reruns_no_map(client, journal):
    future = client.compute(source(journal, held=[MAPS - 1]).shuffle("key"))
    wait_for(lambda: journal.counts("held") and tasks_in(client, "memory", "shuffle-transfer") == MAPS - 1)
    (idle,) = (one for one, pid in client.run(os.getpid).items() if pid not in journal.counts("held"))
    assert client.has_what()[idle]
    assert list(client.retire_workers([idle])) == [idle]
    journal.open_gate()
    assert_has_all_rows(future.result())
    assert journal.counts("read") == journal.counts("map") == ONCE_EACH
    client.cluster.scale(1)
    client.cluster.scale(2)


@pytest.fixture
def borrowed(plain, start_cluster):
    """This lends the plain cluster to a test that enables Shoal in a way of its own."""
    yield plain
    shoal.dask.disable(plain)
    # The test's own Shoal must outlast its application.
    plain.cancel([distributed.Future(key, plain) for key in list(plain.futures)])
    if plugin := plain.cluster.scheduler.plugins.get("shoal"):
        wait_for(lambda: all(owner.ended for owner in plugin._owners))


def test_a_killed_shoal_worker_reruns_no_map(borrowed, start_cluster, tmp_path):
    service, journal = start_cluster(), Journal(tmp_path)
    shoal.dask.enable(borrowed, service.address)
    future = borrowed.compute(source(journal, held=[MAPS - 1]).shuffle("key"))
    wait_for(lambda: journal.counts("held") and tasks_in(borrowed, "memory", "shuffle-transfer") == MAPS - 1)
    service.kill_worker(0)
    journal.open_gate()
    assert_has_all_rows(future.result())
    assert journal.counts("read") == ONCE_EACH


def lose_data(client, start_cluster, frame, journal):
    """Has Shoal lose the only copy of a shuffle, of which some partitions have not been read."""
    service = start_cluster(workers=1, config={"rss.worker.timeout": "2s"})
    shoal.dask.enable(client, service.address, config={"rss.push.data.replicate": False})
    future = client.compute(held_after(frame.shuffle("key", npartitions=20), journal))
    wait_for(lambda: journal.counts("held"))
    service.kill_worker(0)
    service.start_worker(1)
    journal.open_gate()
    return future


def test_maps_that_shoal_has_lost_run_again(borrowed, start_cluster, tmp_path, logs):
    journal = Journal(tmp_path)
    assert_has_all_rows(lose_data(borrowed, start_cluster, source(journal), journal).result())
    assert journal.counts("read") == dict.fromkeys(range(MAPS), 2)
    assert "Shoal lacks maps 0, 1, 2, 3, 4, 5 of shuffle" in logs.text


def test_a_lost_map_that_gives_other_rows_fails_the_job(borrowed, start_cluster, tmp_path):
    journal = Journal(tmp_path)
    frame = source(journal, make=lambda index: rows(index) + journal.counts("read")[index])
    with pytest.raises(shoal.ShoalError) as raised:
        lose_data(borrowed, start_cluster, frame, journal).result()
    assert raised.value.code == "OUTPUT_CHANGED"


def test_a_shuffle_stays_where_it_began_when_shoal_is_enabled_or_disabled(borrowed, service, tmp_path):
    def begin(name):
        (tmp_path / name).mkdir()
        journal = Journal(tmp_path / name)
        future = borrowed.compute(source(journal, held=[MAPS - 1]).shuffle("key"))
        wait_for(lambda: tasks_in(borrowed, "memory", "shuffle-transfer"))
        return journal, future

    def finish(journal, future):
        journal.open_gate()
        assert_has_all_rows(future.result())
        assert journal.counts("read") == ONCE_EACH
        count = len(shuffles_in(service))
        future.release()
        wait_for(lambda: not borrowed.cluster.scheduler.tasks)
        return count

    before = begin("before")
    shoal.dask.enable(borrowed, service.address, name="for a while")
    assert finish(*before) == 0
    during = begin("during")
    shoal.dask.disable(borrowed)
    assert finish(*during) == 1
    wait_for(lambda: "for a while" not in str(service.get("applications")))
    assert finish(*begin("after")) == 0


def test_tokens_and_tls_work_and_no_secret_is_shown(borrowed, host, start_cluster, tmp_path, logs):
    made = host.call("credentials", str(tmp_path))
    service = start_cluster(config={"rss.auth.secret.file": made["secret"], **made["daemon"]})
    with pytest.raises(shoal.ShoalError) as raised:
        shoal.dask.enable(borrowed, service.address, config=made["client"])
    assert raised.value.code == "UNAUTHENTICATED"

    logs.set_level(logging.DEBUG, "distributed")
    logs.set_level(logging.DEBUG, "shoal")
    token = made["tokens"]["ann"]
    shoal.dask.enable(borrowed, service.address, token=token, config=made["client"])
    future = borrowed.compute(source(Journal(tmp_path)).shuffle("key"))
    assert_has_all_rows(future.result())
    scheduler = borrowed.cluster.scheduler
    application = scheduler.plugins["shoal"]._owner.application
    (shuffle,) = application.shuffles()
    graph = cloudpickle.dumps([task.run_spec for task in scheduler.tasks.values()])
    shown = (
        f"{logs.text} {graph} {borrowed.run_on_scheduler(lambda dask_scheduler: dask_scheduler._to_dict())}"
    )
    assert "shoal_assign" in shown
    assert token not in shown
    assert shuffle.handle["credential"] not in shown
    assert token.encode() not in pickle.dumps(application)


def test_an_asynchronous_client_awaits_it_and_closing_the_cluster_deletes_all(
    loopback_only, service, tmp_path
):
    async def job():
        async with (
            start_dask(processes=False, protocol="inproc", host=None, asynchronous=True) as cluster,
            Client(cluster, asynchronous=True) as client,
        ):
            await shoal.dask.enable(client, service.address, name="asynchronous")
            future = client.compute(source(Journal(tmp_path)).shuffle("key"))
            assert_has_all_rows(await future)
            assert [one["applicationName"] for one in shuffles_in(service)] == ["asynchronous"]

    asyncio.run(job())
    wait_for(lambda: "asynchronous" not in str(service.get("applications")), seconds=10)


def test_an_untested_release_is_refused(plain, service, monkeypatch):
    assert f"=={TESTED}.*" in (ROOT / "python/pyproject.toml").read_text()
    monkeypatch.setattr(distributed, "__version__", "2031.1.0")
    with pytest.raises(shoal.ShoalError, match=f"tested with Dask {TESTED}, not distributed 2031.1.0"):
        shoal.dask.enable(plain, service.address)


def test_a_wrong_argument_or_another_default_method_is_named(borrowed, service, logs):
    with pytest.raises(shoal.InvalidArgumentError, match=r"client must be a distributed\.Client"):
        shoal.dask.enable(service.address)
    with dask.config.set({"dataframe.shuffle.method": "tasks"}):
        shoal.dask.enable(borrowed, service.address)
    assert "default shuffle method here is 'tasks'" in logs.text


def test_batches_are_large_unless_the_user_has_chosen(monkeypatch):
    key = "rss.push.data.buffer.size"
    assert shoal.dask._with_large_batches(None) == {key: "1m"}
    assert shoal.dask._with_large_batches({"RSS_PUSH_DATA_BUFFER_SIZE": "8k"}) == {key: "8k"}
    monkeypatch.setenv("RSS_PUSH_DATA_BUFFER_SIZE", "8k")
    assert shoal.dask._with_large_batches(None) == {}


def test_the_manuals_example_runs(loopback_only, service, tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/dask.md").read_text(), re.DOTALL)[1]
    (tmp_path / "example.py").write_text(example.replace("localhost:9097", service.address))
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "86400\n"), done.stderr
    assert "P2P" not in done.stderr
    assert "initialized by task" not in done.stderr
    assert "example.py" not in str(service.get("applications"))
