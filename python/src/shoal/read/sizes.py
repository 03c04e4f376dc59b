"""Adds up the manifests of the maps that have a winner now."""

from shoal.read.manifests import gather_manifests
from shoal.read.pinned import PinnedWinners
from shoal.read.reading import reading_of
from shoal.session.attachment import Attachment
from shoal.session.view import ShuffleView


def read_sizes(view: ShuffleView, attachment: Attachment) -> list[int]:
    sizes = [0] * view.shape.partitions
    with reading_of(view, attachment, _standing(view)) as reading:
        for partitions in map(view.partitions_of, view.ranges if reading.pinned.maps else ()):
            for answer in gather_manifests(reading, partitions, sizes=True)[0]:
                for partition, size in zip(partitions, answer.sizes, strict=True):
                    sizes[partition] += size
    return sizes


def read_map_sizes(view: ShuffleView, attachment: Attachment, partition: int) -> list[int]:
    pinned = _standing(view)
    sizes = [0] * (view.maps or len(view.winners.seen_maps))
    if pinned.maps:
        with reading_of(view, attachment, pinned) as reading:
            answers, _ = gather_manifests(
                reading, range(partition, partition + 1), sizes=True, by_attempt=True
            )
        for answer in answers:
            for attempt, size in zip(answer.attempts, answer.sizes, strict=True):
                sizes[pinned.maps[attempt]] = size
    return sizes


def _standing(view: ShuffleView) -> PinnedWinners:
    view.refresh()
    with view.lock:
        return PinnedWinners(view, [one for one in view.winners.seen_maps if view.winners.entry_of(one) >= 0])
