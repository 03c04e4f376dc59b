"""Gives each batch of the pinned attempts in some partitions once, from whichever copies have them."""

from collections.abc import Generator, Iterator

from shoal.read.copy_walk import CopyWalk, Source
from shoal.read.counters import Counters
from shoal.read.cursor import Cursor
from shoal.read.manifests import gather_manifests
from shoal.read.reading import Reading
from shoal.wire.batch import Batch

# Each cursor holds a chunk or two. A range with more epochs is read one partition at a time.
_MAX_MERGED_EPOCHS = 16


def batches_of(reading: Reading, partitions: range) -> Iterator[Batch]:
    """It ends only when every counter equals its manifest."""
    first = partitions.start
    while first < partitions.stop and reading.pinned.maps:
        range_index = reading.view.range_of(first)
        to = min(partitions.stop, reading.view.partitions_of(range_index).stop)
        counters = Counters(*gather_manifests(reading, range(first, to)))
        yield from _read_window(reading, range_index, counters)
        first = counters.to


def _read_window(reading: Reading, range_index: int, counters: Counters) -> Iterator[Batch]:
    # Each epoch has here the store that last gave what a merge could not.
    helpful: dict[int, str] = {}
    pause, merge_in = 1, 0
    while (partition := counters.partition) < counters.to:
        walk = CopyWalk(reading, range_index)
        epochs = len(reading.view.locations_of(range_index))
        merge_in -= 1
        if 1 < epochs <= _MAX_MERGED_EPOCHS and partition + 1 < counters.to and merge_in < 0:
            yield from _fetch(reading, walk, walk.one_of_each(helpful), counters, counters.to)
            # A merge that fails at once has fetched ahead for nothing, so it is tried less and less often.
            merge_in = pause = 2 * pause if counters.partition == partition else 1
            continue
        for source in walk:
            # With several epochs, a partition must be finished in all of them before the next begins.
            to = partition + 1 if len(reading.view.locations_of(range_index)) > 1 else counters.to
            if (yield from _fetch(reading, walk, [source], counters, to)):
                helpful[source.key.epoch] = source.key.store
            # The next partition starts again from the first epoch.
            if counters.partition != partition:
                break


def _fetch(
    reading: Reading, walk: CopyWalk, sources: list[Source], counters: Counters, to: int
) -> Generator[Batch, None, bool]:
    """Takes all that these copies can add, up to the first partition that they cannot finish."""
    cursors = [Cursor(reading, walk, source, counters, to, len(sources)) for source in sources]
    advanced: set[int] = set()
    at = 0
    while at < len(cursors) and (due := counters.partition) < to:
        batch = cursors[at].peek()
        if not batch or batch.partition > due:
            at += 1
            continue
        cursors[at].skip()
        if counters.take(reading.pinned.index_of(batch), batch):
            if at not in advanced:
                advanced.add(at)
                walk.advanced(sources[at])
            if counters.partition != due:
                at = 0
            yield batch
    for cursor in cursors:
        cursor.close()
    return bool(advanced)
