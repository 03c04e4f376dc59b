"""Finds an attempt's heaviest keys in bounded memory: a Misra-Gries summary of a sample of its rows."""

import random
import threading
from collections import Counter
from collections.abc import Callable

from shoal.wire.messages import HeavyKey

# A table with this many keys takes the median count off each, which frees at least half of it.
_CAPACITY = 512
# The mean gap between samples grows by one with each this many rows, up to a limit.
_ROWS_PER_STEP, _MAX_MEAN_GAP = 256, 1024
_MAX_KEYS = 16
_MAX_CHARACTERS = 100


class KeySketch:
    def __init__(self) -> None:
        # Threads that share a writer split their tables at the same time.
        self._lock = threading.Lock()
        self._rows: Counter[tuple[int, str]] = Counter()
        self._repeated: set[tuple[int, str]] = set()
        # Gaps vary so that input with a period is sampled fairly. With one seed, a rerun reports the same.
        self._random = random.Random(1)
        self._seen = 0
        self._gap = 1
        self._next = 0

    def count(self, rows: int, key_at: Callable[[int], tuple[int, str]]) -> None:
        """Samples the next rows. `key_at` gives a row's partition and key."""
        with self._lock:
            while self._next < rows:
                self._add(*key_at(self._next), self._gap)
                self._seen += self._gap
                mean_gap = min(_MAX_MEAN_GAP, 1 + self._seen // _ROWS_PER_STEP)
                self._gap = self._random.randrange(1, 2 * mean_gap)
                self._next += self._gap
            self._next -= rows

    def _add(self, partition: int, text: str, rows: int) -> None:
        name = partition, text if len(text) <= _MAX_CHARACTERS else f"{text[: _MAX_CHARACTERS - 1]}…"
        if name in self._rows:
            self._repeated.add(name)
        self._rows[name] += rows
        if len(self._rows) >= _CAPACITY:
            median = sorted(self._rows.values())[_CAPACITY // 2]
            self._rows = Counter({one: count - median for one, count in self._rows.items() if count > median})
            self._repeated.intersection_update(self._rows)

    def heaviest(self) -> list[HeavyKey]:
        """A key that was sampled once may have occurred once, so it is left out."""
        ranked = [(name, rows) for name, rows in self._rows.most_common() if name in self._repeated]
        return [HeavyKey(partition=at, key=key, records=rows) for (at, key), rows in ranked[:_MAX_KEYS]]
