from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from shoal.errors import ShoalError
from shoal.net.connections import Connections
from shoal.read.pinned import PinnedWinners
from shoal.session.attachment import Attachment
from shoal.session.view import ShuffleView
from shoal.settings import keys


@dataclass(frozen=True)
class Reading:
    """What the parts of one read share."""

    view: ShuffleView
    attachment: Attachment
    pinned: PinnedWinners
    connections: Connections

    @property
    def timeout(self) -> float:
        return self.view.session.settings[keys.FETCH_TIMEOUT]

    def check(self) -> None:
        check_wanted(self.view, self.attachment)


def check_wanted(view: ShuffleView, attachment: Attachment) -> None:
    if view.session.inherited:
        raise ShoalError("CLOSED", "this read was begun before a fork: begin a new one in the child")
    attachment.check_open()


@contextmanager
def reading_of(view: ShuffleView, attachment: Attachment, pinned: PinnedWinners) -> Iterator[Reading]:
    connections = view.session.connections(view.lease)
    try:
        yield Reading(view, attachment, pinned, connections)
    except BaseException:
        # This also closes the cursors of a read that is left early.
        connections.close()
        raise
    connections.give_back()
