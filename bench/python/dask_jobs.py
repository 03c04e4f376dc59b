"""Times Dask's jobs for dask.ts. Each line of input asks for one, and each line of output is its outcome."""

import json
import logging
import os
import signal
import sys
import time

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from distributed import Client, LocalCluster, SchedulerPlugin

import shoal.dask

WORKERS = 2
PARTITION_MIB = 64
# A row has a key, three more numbers, and 24 characters with their offset.
ROW_BYTES = 64
ROWS = PARTITION_MIB * 2**20 // ROW_BYTES
# The kill comes when this share of the maps has finished.
LATE = 0.9


def partition(index, seed, partitions):
    random = np.random.default_rng([seed, index])
    digits = pa.array(random.integers(10**9, 10**10, ROWS)).cast(pa.string())
    return pd.DataFrame(
        {
            "key": random.integers(0, ROWS * partitions, ROWS),
            "quantity": random.integers(0, 100, ROWS),
            "price": random.random(ROWS),
            "time": random.integers(16 * 10**14, 17 * 10**14, ROWS).view("datetime64[us]"),
            "customer": pd.array(
                pc.binary_join_element_wise("customer-name", digits, "-"), "string[pyarrow]"
            ),
        }
    )


def table(folder, seed, partitions):
    """It is read from Parquet, as a real job's input is."""
    path = f"{folder}/{seed}-{partitions}"
    if not os.path.exists(path):
        dd.from_map(partition, range(partitions), seed=seed, partitions=partitions).to_parquet(
            path, write_index=False
        )
    return dd.read_parquet(path)


def merge(folder, partitions):
    left, right = (table(folder, seed, partitions // 2) for seed in (1, 2))
    return left.merge(right, on="key")


def sort(folder, partitions):
    return table(folder, 0, partitions).sort_values("key")


def digest(part, whole):
    """It covers the rows' order. To hash the text too would take longer than the job."""
    if whole:
        columns = [pd.util.hash_pandas_object(part, categorize=False)]
    else:
        columns = [column for _, column in part.items() if column.dtype.kind != "O"]
    weights = np.arange(1, len(part) + 1, dtype=np.uint64)
    return pd.Series([str([column.to_numpy().view(np.uint64) @ weights for column in columns])])


class Killer(SchedulerPlugin):
    """Kills the worker that finishes a late map. Its nanny starts another."""

    name = "killer"

    def __init__(self, pids):
        self.pids, self.maps, self.finished, self.killed = pids, 0, 0, False

    def update_graph(self, scheduler, *, tasks, **_):
        self.maps += sum(map(self.is_map, tasks))

    def transition(self, key, start, finish, *_, worker=None, **__):
        if finish == "memory" and self.is_map(key):
            self.finished += 1
            if not self.killed and self.finished >= LATE * self.maps:
                self.killed = True
                os.kill(self.pids[worker], signal.SIGKILL)

    @staticmethod
    def is_map(key):
        return isinstance(key, tuple) and "-transfer-" in key[0]


def run(client, master, folder, job, size_mib, copies, kill, whole):
    if copies:
        shoal.dask.enable(client, master, config={"rss.push.data.replicate": copies == 2})
    client.wait_for_workers(WORKERS, timeout=60)
    frame = {"merge": merge, "sort": sort}[job](folder, size_mib // PARTITION_MIB)
    # A sort samples its keys here, once for all rounds, so that no contender pays for it.
    digests = frame.map_partitions(digest, whole, meta=(None, "str")).optimize()
    killer = Killer(client.run(os.getpid))
    if kill:
        client.cluster.scheduler.add_plugin(killer)
    os.sync()
    started = time.perf_counter()
    outcome = list(digests.compute())
    seconds = time.perf_counter() - started
    if kill:
        client.cluster.scheduler.remove_plugin(killer.name)
    assert killer.killed == kill
    shoal.dask.disable(client)
    return {"seconds": seconds, "digest": " ".join(outcome)}


if __name__ == "__main__":
    master, folder = sys.argv[1:]
    dask.config.set({"temporary-directory": folder})
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with (
        LocalCluster(n_workers=WORKERS, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        for line in sys.stdin:
            print(json.dumps(run(client, master, folder, **json.loads(line))), flush=True)
