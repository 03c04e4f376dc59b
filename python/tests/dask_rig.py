"""Dask clusters for the tests, and the means to see and hold up what their tasks do."""

import os
import signal
from collections import Counter
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster, WorkerPlugin

import shoal
from daemons import wait_for

MAPS = 6


def start_dask(**options):
    # A while after each kill, Dask would close for good a worker that it finds restarting from a later one.
    dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    defaults = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    defaults |= {"protocol": "tcp", "host": "127.0.0.1"}
    # The scheduler then checks its own invariants at each step.
    return LocalCluster(**defaults | options, scheduler_kwargs={"validate": True})


class Journal:
    """It is a file, so that it outlives the workers that write to it."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def note(self, kind, index):
        with (self.folder / kind).open("a") as file:
            print(index, file=file)

    def counts(self, kind):
        path = self.folder / kind
        return Counter(map(int, path.read_text().split())) if path.exists() else Counter()

    def await_gate(self):
        self.note("held", os.getpid())
        wait_for((self.folder / "gate").exists)

    def open_gate(self):
        (self.folder / "gate").touch()


class MapCounter(WorkerPlugin):
    name = "map-counter"

    def __init__(self, journal):
        self.journal = journal

    def setup(self, worker):
        real = self.real = shoal.Shuffle.writer

        def writer(shuffle, index):
            self.journal.note("map", index)
            return real(shuffle, index)

        shoal.Shuffle.writer = writer

    def teardown(self, worker):
        shoal.Shuffle.writer = self.real


def rows(index):
    return pd.DataFrame({"key": np.arange(100) % 37, "row": np.arange(100) + 100 * index})


def source(journal, held=(), make=rows, meta=None):
    """Gives a frame whose reads are counted. The partitions in `held` wait at the gate."""

    def read(index):
        if index in held:
            journal.await_gate()
        journal.note("read", index)
        return make(index)

    return dd.from_map(read, range(MAPS), meta=rows(0) if meta is None else meta, enforce_metadata=False)


def held_after(frame, journal):
    def hold(part):
        journal.await_gate()
        return part

    return frame.map_partitions(hold, meta=frame._meta)


def assert_has_all_rows(frame):
    expected = pd.concat(map(rows, range(MAPS)))
    pd.testing.assert_frame_equal(frame.sort_values("row"), expected)


def kill_workers(client: Client):
    """Kills them all, so that no copy of any result is left. Their nannies start others."""
    scheduler = client.cluster.scheduler
    before = set(scheduler.workers)
    for nanny in client.cluster.workers.values():
        os.kill(nanny.pid, signal.SIGKILL)
    wait_for(lambda: not before & set(scheduler.workers))


def tasks_in(client: Client, state, prefix):
    def count(dask_scheduler):
        return sum(one.state == state and one.prefix.name == prefix for one in dask_scheduler.tasks.values())

    return client.run_on_scheduler(count)


def shuffles_in(cluster):
    return cluster.get("shuffles")["shuffles"]
