"""Has the master check a whole shuffle, until every copy that matters has answered or is lost."""

from collections.abc import Callable

from shoal.errors import ShoalError
from shoal.net import clock
from shoal.session.view import ShuffleView
from shoal.settings import keys
from shoal.wire.messages import ShuffleRequest, VerifyReply

_ASK_AGAIN = 1.0


def verify(view: ShuffleView) -> list[int]:
    return _lost_maps(view, "verify", lambda: view.verify([]), None)


def sync(view: ShuffleView) -> list[int]:
    request, work = ShuffleRequest(shuffle=view.shape.id), view.session.settings[keys.FLUSH_TIMEOUT]
    return _lost_maps(
        view, "sync", lambda: view.session.master.call("SyncShuffle", request, VerifyReply, work), work
    )


def _lost_maps(
    view: ShuffleView, verb: str, ask: Callable[[], VerifyReply], limit: float | None
) -> list[int]:
    started = clock.now()
    while True:
        asked_at = clock.now()
        reply = ask()
        if not reply.waiting_for:
            return list(reply.lost_maps)
        if asked_at - started > (limit or reply.patience_ms / 1000 + view.session.settings[keys.RPC_TIMEOUT]):
            waited = f"waited {clock.now() - started:.0f} s for {'; '.join(reply.waiting_for)}"
            raise ShoalError("TIMEOUT", f"cannot {verb} shuffle {view.shape.id}: {waited}")
        clock.sleep(max(_ASK_AGAIN, clock.now() - asked_at))
