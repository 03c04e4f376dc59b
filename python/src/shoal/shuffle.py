"""A shuffle: what maps write to and reducers read from."""

import json
import re
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from shoal import arguments
from shoal.errors import DataLostError, InvalidArgumentError
from shoal.read.read import Read
from shoal.read.sizes import read_map_sizes, read_sizes
from shoal.session import checks
from shoal.session.attachment import Attachment
from shoal.session.session import Session
from shoal.session.ticket import Ticket, master_names, warn_of_unused
from shoal.session.view import ShuffleView, open_at, view_of
from shoal.settings import keys, sources
from shoal.settings.sources import Config
from shoal.wire.limits import MAX_MAPS
from shoal.wire.messages import Empty, OpenShuffleReply, SealShuffleRequest, ShuffleRequest, ShuffleShape
from shoal.write.writer import Writer

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class ShuffleStatus:
    # This is None until the shuffle is sealed.
    maps: int | None
    committed: int
    # These maps have never committed, or are lost.
    pending: list[int]
    generation: int


class Shuffle:
    """It may be used by many threads, pickled, and used after a fork.

    Each read takes a partition or a range of them, and waits for its `maps`, which are all by default. It
    raises MAPS_PENDING once `wait` seconds pass with no further commit. A read that raises is void.
    """

    def __init__(self, ticket: Ticket, shape: ShuffleShape, parent: Attachment | None = None) -> None:
        self.id = shape.id
        self.name = shape.name if shape.HasField("name") else None
        self.partitions = shape.partitions
        self._attachment = Attachment(ticket, f"shuffle {shape.id}", parent)
        self._known_view: ShuffleView | None = None

    @property
    def handle(self) -> dict[str, Any]:
        """This is JSON that any language's client can open. With a secret, keep it as a password."""
        session = self._view().session
        optional = {
            "name": self.name,
            "credential": self._attachment.ticket.credential,
            "tls": session.settings.uses_tls,
        }
        return {"id": self.id, "master": master_names(session), **{k: v for k, v in optional.items() if v}}

    def writer(self, map: int, *, allow_change: bool = False) -> Writer:
        """Begins a new attempt at a map. The first attempt to commit wins.

        `allow_change` lets the rerun of a lost map differ from its first run, which voids earlier reads.
        """
        view = self._view()
        if view.maps == 0:
            raise InvalidArgumentError(f"shuffle {self.id} has no maps")
        map_index = arguments.integer("map", map, 0, (view.maps or MAX_MAPS) - 1)
        return Writer(view, self._attachment, map_index, arguments.flag("allow_change", allow_change))

    def read(
        self,
        partition: int | range,
        *,
        maps: range | None = None,
        follow: bool = False,
        wait: float | timedelta | None = None,
    ) -> Generator[bytes, None, None]:
        """Gives the records. With `follow`, each map's come as soon as it has committed."""
        read = self._read(partition, maps, follow, wait)
        return (record for _, records in read.batches() for record in records)

    def read_table(
        self,
        partition: int | range,
        *,
        maps: range | None = None,
        wait: float | timedelta | None = None,
        schema: "pa.Schema | None" = None,
    ) -> "pa.Table":
        """Gives the rows in one table, by partition and then by map, in a schema that fits every map's."""
        from shoal.arrow.reading import read_table

        return read_table(self._read(partition, maps, False, wait), schema)

    def read_batches(
        self,
        partition: int | range,
        *,
        maps: range | None = None,
        follow: bool = False,
        wait: float | timedelta | None = None,
        schema: "pa.Schema | None" = None,
    ) -> "pa.RecordBatchReader":
        """Streams the rows in bounded memory. Without `schema`, it waits for the first batch to give one."""
        from shoal.arrow.reading import read_batches

        return read_batches(self._read(partition, maps, follow, wait), schema)

    def seal(self, maps: int) -> None:
        """Fixes the number of maps, if the shuffle was created without."""
        view = self._view()
        request = SealShuffleRequest(shuffle=self.id, maps=arguments.integer("maps", maps, 0, MAX_MAPS))
        view.session.master.call("SealShuffle", request, Empty)
        view.maps = request.maps

    def status(self) -> ShuffleStatus:
        view = self._view()
        view.refresh()
        with view.lock:
            maps = view.winners.seen_maps if view.maps is None else range(view.maps)
            pending = view.winners.pending(maps)
            return ShuffleStatus(view.maps, len(maps) - len(pending), pending, view.generation)

    def sizes(self, partition: int | None = None) -> list[int]:
        """Gives the winners' record bytes in each partition, or for each map in one partition."""
        if partition is None:
            return read_sizes(self._view(), self._attachment)
        partition = arguments.integer("partition", partition, 0, self.partitions - 1)
        return read_map_sizes(self._view(), self._attachment, partition)

    def verify(self) -> list[int]:
        """Has the workers check what they hold, and gives the maps that are lost."""
        return checks.verify(self._view())

    def sync(self) -> None:
        """Puts everything committed on stable storage. A commit alone leaves it in workers' memory."""
        if lost := checks.sync(self._view()):
            raise DataLostError(self.id, lost)

    def delete(self) -> None:
        """Removes the data at once."""
        request = ShuffleRequest(shuffle=self.id)
        self._attachment.delete(lambda: self._view().session.master.call("DeleteShuffle", request, Empty))

    def close(self) -> None:
        self._attachment.close()

    def __enter__(self) -> "Shuffle":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_known_view": None}

    def __repr__(self) -> str:
        name = "" if self.name is None else f" {self.name!r}"
        return f"<shoal.Shuffle {self.id}{name} of {self.partitions} partitions>"

    def _attached(self, opened: OpenShuffleReply) -> "Shuffle":
        self._view(opened)
        return self

    def _view(self, opened: OpenShuffleReply | None = None) -> ShuffleView:
        def view_in(session: Session) -> ShuffleView:
            if not self._known_view or self._known_view.session is not session:
                self._known_view = view_of(session, self.id, opened)
            return self._known_view

        return view_in(self._attachment.session(lambda session: view_in(session).lease))

    def _read(self, partition: object, maps: object, follow: object, wait: object) -> Read:
        if not isinstance(maps, range | None):
            arguments.refuse("maps", "a range", maps)
        view = self._view()
        return Read(
            view,
            self._attachment,
            arguments.span("partition", partition, self.partitions),
            None
            if maps is None
            else arguments.span("maps", maps, MAX_MAPS if view.maps is None else view.maps),
            arguments.flag("follow", follow),
            view.session.settings[keys.WINNER_TIMEOUT] if wait is None else arguments.seconds("wait", wait),
        )


def open_shuffle(
    handle: Mapping[str, Any] | str, *, master: str | None = None, config: Config | None = None
) -> Shuffle:
    """Attaches to a shuffle by the handle that any client has given, as a dict or as text."""
    fields = _fields_of(handle)
    # The handle's master outranks the environment's, but not the caller's.
    named = sources.from_arguments(fields.get("master"), None)
    given = sources.layered(named, sources.from_arguments(master, config))
    ticket = Ticket({keys.TLS.name: "true"} if fields.get("tls") else {}, given, fields.get("credential", ""))
    warn_of_unused(settings := ticket.settings())
    if ticket.credential:
        opened = open_at(ticket.session(), fields["id"])
    else:
        opened = open_at(Ticket(ticket.inherited, given, settings.token()).session(), fields["id"])
    return Shuffle(Ticket(ticket.inherited, given, opened.lease.credential), opened.shape)._attached(opened)


def _fields_of(handle: object) -> Mapping[str, Any]:
    """No message quotes the handle, which may hold a credential."""
    if isinstance(handle, str):
        try:
            handle = json.loads(handle)
        except ValueError:
            # The Java client's handle is the id, and then perhaps "#" and the credential.
            handle = dict(zip(("id", "credential"), str(handle).strip().split("#", 1), strict=False))
    if isinstance(handle, Mapping) and handle.get("id"):
        words = handle["id"], handle.get("credential", "")
        if all(isinstance(word, str) and re.fullmatch(r"[\w.-]{0,8000}", word, re.ASCII) for word in words):
            return handle
    raise InvalidArgumentError("that is not a shuffle's handle: pass shuffle.handle, or its JSON")
