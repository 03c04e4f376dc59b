"""Points streams at their ranges' newest locations, and gets new ones for those that have failed."""

import random
import time
from collections.abc import Iterable

from shoal.net import clock
from shoal.session.view import ShuffleView
from shoal.settings import keys
from shoal.wire.messages import Layout, Location, RangeEpoch, ReviveRequest
from shoal.write.range_stream import RangeStream, RetryAction

_MAX_BUSY_BACKOFF = 1.0
_FIRST_REVIVE_BACKOFF = 0.025
_ONE_COPY = "only one worker is usable, so shuffle data has one copy until a second worker is"

# The module's own generator is the user's, who may have seeded it.
_jitter = random.SystemRandom()


def route(view: ShuffleView, streams: Iterable[RangeStream]) -> None:
    """Afterwards each idle stream can send, or is paused."""
    now = clock.now()
    homeless = []
    for stream in streams:
        if not stream.idle or stream.paused_until > now:
            continue
        action = stream.rewind()
        stream.paused_until = 0.0
        if action == "back off" or (action == "revive" and stream.retries[action] > 1):
            stream.paused_until = now + _backoff(view, action, stream.retries[action])
        elif not _move(view, stream):
            homeless.append(stream)
    if homeless:
        _revive(view, homeless)
    for stream in homeless:
        if not _move(view, stream):
            stream.paused_until = clock.now() + _FIRST_REVIVE_BACKOFF


def _move(view: ShuffleView, stream: RangeStream) -> bool:
    newest = _newest(view, stream)
    if newest.epoch <= stream.failed_epoch or newest.sealed or not newest.copies or _is_suspect(view, newest):
        return False
    if len(newest.copies) < view.shape.copies:
        view.session.warn_once(_ONE_COPY)
    stream.move_to(newest)
    return True


def _newest(view: ShuffleView, stream: RangeStream) -> Location:
    locations = view.locations_of(stream.range)
    return locations[-1] if locations else Location()


def _is_suspect(view: ShuffleView, location: Location) -> bool:
    """Says whether one of its workers has failed this client since the master was last asked."""
    asked_at = view.revived_at.get(location.range, 0.0)
    return any(view.session.avoided.since(copy) > asked_at for copy in location.copies)


def _revive(view: ShuffleView, streams: list[RangeStream]) -> None:
    request = ReviveRequest(shuffle=view.shape.id, avoid=view.avoided_workers())
    for stream in streams:
        newest = _newest(view, stream)
        epoch = newest.epoch if _is_suspect(view, newest) else stream.failed_epoch
        request.failed.append(RangeEpoch(range=stream.range, epoch=epoch))
    view.update_layout(view.session.place_with("Revive", request, Layout))
    view.revived_at.update(dict.fromkeys((stream.range for stream in streams), time.monotonic()))


def _backoff(view: ShuffleView, action: RetryAction, tries: int) -> float:
    settings = view.session.settings
    first, most = _FIRST_REVIVE_BACKOFF, settings[keys.REVIVE_BACKOFF]
    if action == "back off":
        first, most = settings[keys.BUSY_BACKOFF], max(settings[keys.BUSY_BACKOFF], _MAX_BUSY_BACKOFF)
    return min(first * 2.0 ** min(tries - 1, 32), most) * _jitter.uniform(0.5, 1)
