"""Assembles one read's path, which ends with the master's word on its winners."""

from collections.abc import Generator
from dataclasses import dataclass

from shoal.errors import ShoalError
from shoal.read.batches import batches_of
from shoal.read.decoder import Decoder
from shoal.read.pinned import PinnedWinners
from shoal.read.reading import check_wanted, reading_of
from shoal.read.winners import WinnerWait
from shoal.session.attachment import Attachment
from shoal.session.view import ShuffleView
from shoal.wire.batch import Batch


@dataclass(frozen=True)
class Read:
    view: ShuffleView
    attachment: Attachment
    partitions: range
    maps: range | None
    follow: bool
    wait: float

    def batches(self) -> Generator[tuple[Batch, list[bytes]], None, None]:
        """Gives each batch with the records that end in it."""
        self._check()
        winners = WinnerWait(self.view, self.maps, self.wait, self._check)
        decoder = Decoder()
        first: PinnedWinners | None = None
        for pinned in winners.as_they_commit() if self.follow else winners.all_at_once():
            first = first or pinned
            with reading_of(self.view, self.attachment, pinned) as reading:
                for batch in batches_of(reading, self.partitions):
                    first.check_generation()
                    if records := decoder.records(batch):
                        yield batch, records
                        self._check()
        if first:
            self._confirm(first)

    def _check(self) -> None:
        check_wanted(self.view, self.attachment)

    def _confirm(self, pinned: PinnedWinners) -> None:
        """Only the master knows whether a map was replaced meanwhile."""
        try:
            self.view.refresh()
        except ShoalError as error:
            if error.code != "UNAVAILABLE":
                raise
            what = f"cannot confirm that shuffle {self.view.shape.id} did not change during this read"
            raise ShoalError("UNAVAILABLE", f"{what}: {error}; read again from the start") from error
        pinned.check_generation()
