"""Python's side of client.ts: `client.py MASTER BATCHES ROWS HOW`. It prints its figures as JSON."""

import json
import re
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

import shoal

PARTITIONS = 64


def main(master: str, batches: int, rows: int, how: str) -> dict[str, float]:
    dice = np.random.default_rng(1)
    batch = pa.record_batch({name: dice.random(rows) for name in "abcd"})
    with shoal.connect(master, config={"rss.push.data.replicate": False}) as app:
        shuffle = app.shuffle(maps=1, partitions=PARTITIONS)
        started = time.perf_counter()
        with shuffle.writer(0) as writer:
            if how == "by key":
                writer.write_table(pa.RecordBatchReader.from_batches(batch.schema, [batch] * batches), by="a")
            else:
                for index in range(batches):
                    writer.write_table(batch, partition=index % PARTITIONS)
        pushed = time.perf_counter()
        found = sum(map(len, shuffle.read_batches(range(PARTITIONS))))
        fetched = time.perf_counter()
        app.delete()
    if found != batches * rows:
        raise SystemExit(f"{found} rows came back, of {batches * rows}")
    (peak_kib,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {"push": pushed - started, "fetch": fetched - pushed, "peakBytes": 1024 * int(peak_kib)}


print(json.dumps(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])))
