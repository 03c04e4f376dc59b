"""Learns what the winners wrote to some partitions."""

from shoal.errors import ShoalError
from shoal.read.copy_walk import CopyWalk
from shoal.read.reading import Reading
from shoal.wire import frame
from shoal.wire.messages import Interval, ManifestQuery, ManifestReply


def gather_manifests(
    reading: Reading, partitions: range, sizes: bool = False, by_attempt: bool = False
) -> tuple[list[ManifestReply], int]:
    """Gathers answers about partitions of one range until they cover each attempt's manifest once.

    They hold for the partitions below the number given back, which may be fewer than were asked for.
    """
    walk = CopyWalk(reading, reading.view.range_of(partitions.start))
    query = ManifestQuery(
        partitions=Interval(from_=partitions.start, to=partitions.stop), sizes=sizes, by_attempt=by_attempt
    )
    answers: list[ManifestReply] = []
    uncovered = len(reading.pinned.maps)
    for source in walk:
        query.key.CopyFrom(source.key)
        query.attempts.CopyFrom(reading.pinned.name_for(source.endpoint))
        request = source.connection.request(frame.MANIFESTS, query)
        try:
            answer, _ = source.connection.await_reply(request, ManifestReply, reading.timeout)
        except ShoalError as error:
            walk.failed(source, error)
            continue
        if answer.covered:
            walk.advanced(source)
            answers.append(answer)
            query.skip.extend(answer.covered)
            query.partitions.to = min(query.partitions.to, answer.to)
            uncovered -= sum(part.to - part.from_ for part in answer.covered)
            if uncovered == 0:
                break
    return answers, query.partitions.to
