"""Offers the copies of one range, in epoch order, again and again, until its user has all that it needs.

When a pass adds nothing it looks wider, and in the end asks the master, who alone can declare a loss.
"""

from collections.abc import Generator, Iterator, Mapping
from typing import NamedTuple

from shoal.errors import ShoalError
from shoal.net.data_connection import BrokenConnectionError, DataConnection
from shoal.read.reading import Reading
from shoal.read.stall import Stall
from shoal.wire.messages import CopyKey, Endpoint, Location

# Another copy may mend these failures.
_LOCAL = ("UNAVAILABLE", "TIMEOUT", "NOT_FOUND", "CONFLICT", "CLOSED", "INTERNAL")


class Source(NamedTuple):
    key: CopyKey
    endpoint: Endpoint
    connection: DataConnection


class CopyWalk:
    def __init__(self, reading: Reading, range_index: int) -> None:
        self._reading = reading
        self._view = reading.view
        self._avoided = reading.view.session.avoided
        self._range = range_index
        self._advanced = self._failed = self._refused = False
        self._problem = "its copies lack part of it"

    def advanced(self, source: Source) -> None:
        """This source has added something."""
        self._avoided.forgive(source.endpoint)
        self._reading.pinned.known_to(source.endpoint)
        self._advanced, self._refused = True, False

    def failed(self, source: Source, error: ShoalError) -> None:
        """This source has failed. Raises what no other copy would mend."""
        self._reading.check()
        if error.code not in _LOCAL:
            raise error
        self._failed = True
        self._reading.pinned.resend_to(source.endpoint)
        if not self._refused:
            self._problem = str(error)
        if isinstance(error, BrokenConnectionError):
            self._refused |= error.refused
            if error.blames_worker:
                self._avoided.add(source.endpoint)

    def one_of_each(self, preferred: Mapping[int, str]) -> list[Source]:
        """Gives one copy of each epoch that has one worth trying: the `preferred` store, or the nearest."""
        sources = []
        for location in self._view.locations_of(self._range):
            usable = [copy for copy in self._nearest_first(location) if not self._avoided.since(copy)]
            if chosen := [copy for copy in usable if copy.store == preferred.get(location.epoch)] or usable:
                sources.append(self._source_of(location, chosen[0]))
        return sources

    def __iter__(self) -> Iterator[Source]:
        stall: Stall | None = None
        while True:
            if (yield from self._pass(every_copy=False)) or (yield from self._pass(every_copy=True)):
                stall = None
                continue
            version = self._view.layout_version
            self._view.try_refresh()
            self._reading.pinned.check_standing()
            if not stall and self._view.layout_version != version:
                stall = Stall(self._reading, self._range)
            elif (yield from self._last_resort()):
                stall = None
            else:
                stall = stall or Stall(self._reading, self._range)
                stall.pause(self._problem, "UNAUTHENTICATED" if self._refused else "UNAVAILABLE")

    def _pass(self, every_copy: bool) -> Generator[Source, None, bool]:
        """Tries the copies that are not avoided: all, or for each location the first that answers."""
        added = False
        for location in self._view.locations_of(self._range):
            for copy in self._nearest_first(location):
                if not self._avoided.since(copy):
                    yield self._offer(location, copy)
                    added |= self._advanced
                    if not every_copy and not self._failed:
                        break
        return added

    def _last_resort(self) -> Generator[Source, None, bool]:
        """Tries every copy until one adds something. The last to fail is likeliest to cost a timeout."""
        locations = self._view.locations_of(self._range)
        candidates = [
            (self._avoided.since(copy), location, copy) for location in locations for copy in location.copies
        ]
        unreachable = set()
        for since, location, copy in sorted(candidates, key=lambda candidate: candidate[0]):
            if copy.worker not in unreachable:
                yield self._offer(location, copy)
                if self._advanced:
                    return True
                if self._avoided.since(copy) > since:
                    unreachable.add(copy.worker)
        return False

    def _nearest_first(self, location: Location) -> list[Endpoint]:
        return sorted(location.copies, key=self._view.session.place.distance)

    def _offer(self, location: Location, copy: Endpoint) -> Source:
        self._advanced = self._failed = False
        return self._source_of(location, copy)

    def _source_of(self, location: Location, copy: Endpoint) -> Source:
        self._reading.check()
        key = CopyKey(shuffle=self._view.shape.id, range=self._range, epoch=location.epoch, store=copy.store)
        return Source(key, copy, self._reading.connections.to(copy, copy.fetch_port))
