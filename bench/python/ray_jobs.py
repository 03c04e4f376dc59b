"""The Ray driver of ray.ts. Each line of input names a shuffle, and each of output is a run with it."""

import json
import logging
import os
import sys
import time
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import ray
from ray.data.aggregate import Count, Max, Sum

import shoal.ray

BLOCKS = PARTITIONS = 16
# A row has 64 bytes, so this makes 512 MiB.
ROWS = 2**23
GROUPS = ROWS // 4


def generate() -> Iterator[pa.Table]:
    random, count = np.random.default_rng(1), ROWS // BLOCKS
    notes = pa.array([f"{word:028x}" for word in random.integers(2**63, size=1000)])
    for _ in range(BLOCKS):
        yield pa.table(
            {
                "key": random.integers(2**62, size=count),
                "group": random.integers(GROUPS, size=count),
                "amount": random.integers(10_000, size=count),
                "price": random.random(count),
                "note": notes.take(random.integers(len(notes), size=count)),
            }
        )


def describe(block: pa.Table) -> dict[str, object]:
    """Gives the range of the first column, whether it is in order, and a checksum of the rows' numbers."""
    first = block.column(0).to_numpy()
    mixed = np.ones(len(block), np.uint64)
    for column in block.columns:
        if not pa.types.is_string(column.type):
            mixed *= column.to_numpy().view(np.uint64) | np.uint64(1)
    return {
        "rows": [len(block)],
        "sum": [str(mixed.sum())],
        "first": first[:1],
        "last": first[-1:],
        "ordered": [(first[:-1] <= first[1:]).all()],
    }


def run(job: str, tables: list[ray.ObjectRef]) -> dict[str, object]:
    rows = ray.data.from_arrow_refs(tables)
    started = time.perf_counter()
    if job == "sort":
        result = rows.sort("key")
    else:
        result = rows.groupby("group").aggregate(Count(), Sum("amount"), Max("price"))
    blocks = result.map_batches(describe, batch_size=None, batch_format="pyarrow").take_all()
    seconds = time.perf_counter() - started
    if job == "sort":
        ends = [block[end] for block in blocks for end in ("first", "last")]
        assert ends == sorted(ends), "the blocks are out of order"
        assert all(block["ordered"] for block in blocks), "a block is not sorted"
    checksum = sum(int(block["sum"]) for block in blocks) % 2**64
    return {"seconds": seconds, "digest": f"{sum(block['rows'] for block in blocks)} rows, {checksum:x}"}


def main(job: str, master: str) -> None:
    # Ray prints too.
    answers, sys.stdout = sys.stdout, sys.stderr
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Ray would otherwise end idle workers after a second, and much of each run would be Python's start.
    system = {"idle_worker_killing_time_threshold_ms": 3_600_000}
    ray.init("local", include_dashboard=False, logging_level="error", _system_config=system)
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.default_hash_shuffle_parallelism = PARTITIONS
    tables = [ray.put(table) for table in generate()]
    for shuffle in map(str.strip, sys.stdin):
        shoal.ray.disable()
        context.use_disk_based_hash_shuffle = shuffle == "disk"
        if shuffle in ("one copy", "two copies"):
            shoal.ray.enable(master, config={"rss.push.data.replicate": str(shuffle == "two copies").lower()})
        print(json.dumps(run(job, tables)), file=answers, flush=True)
        # One run's cleaning up must not be charged to the next.
        time.sleep(0.5)


if __name__ == "__main__":
    main(*sys.argv[1:])
