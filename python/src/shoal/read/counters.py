"""The reader's rule: a batch is taken only when its number equals its attempt's counter.

That removes duplicates, keeps write order, and lets a read resume anywhere. There is no I/O here.
"""

from collections.abc import Iterable

from shoal.wire.batch import GOES_ON, Batch
from shoal.wire.messages import ManifestReply


class Counters:
    def __init__(self, answers: Iterable[ManifestReply], to: int) -> None:
        """Counts the partitions below `to`."""
        self.to = to
        totals: dict[int, dict[int, int]] = {}
        for answer in answers:
            for partition, attempt, batches in zip(
                answer.partitions, answer.attempts, answer.batches, strict=True
            ):
                if partition < to:
                    totals.setdefault(partition, {})[attempt] = batches
        self._later = sorted(totals.items(), reverse=True)
        # This is the attempt whose record, spanning batches, is being put together.
        self._assembling: int | None = None
        self._next_partition()

    def take(self, attempt: int, batch: Batch) -> bool:
        """Says whether this is the batch that its attempt is due to give. If so, it counts as taken."""
        due = batch.partition == self.partition and attempt in self._unfinished
        if not due or batch.number != self.taken.get(attempt, 0):
            return False
        # One large record at a time bounds memory. Those passed over are fetched again.
        if batch.fragment:
            if self._assembling not in (None, attempt):
                return False
            self._assembling = attempt if batch.fragment & GOES_ON else None
        self.taken[attempt] = batch.number + 1
        if batch.number + 1 == self._unfinished[attempt]:
            del self._unfinished[attempt]
            if not self._unfinished:
                self._next_partition()
        return True

    def _next_partition(self) -> None:
        # The partition being read is `to` once every counter equals its manifest.
        self.partition, self._unfinished = self._later.pop() if self._later else (self.to, {})
        # Each attempt that has begun in this partition has here the number at which it resumes.
        self.taken: dict[int, int] = {}
