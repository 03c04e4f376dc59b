"""Turns checked batches, given in order, into records."""

from shoal.errors import ShoalError
from shoal.wire import varint
from shoal.wire.batch import CONTINUES, GOES_ON, RECORDS, Batch, Bytes
from shoal.wire.codecs import Decompressor
from shoal.wire.limits import MAX_RECORD_BYTES


class Decoder:
    def __init__(self) -> None:
        self._decompressor = Decompressor()
        # These are about a record that spans batches.
        self._fragments: list[Bytes] = []
        self._missing = 0

    def records(self, batch: Batch) -> list[bytes]:
        """Gives the records that end in this batch."""
        try:
            if batch.kind != RECORDS:
                raise ValueError("it is wrapped by another engine")
            raw = self._decompressor.unpack(batch)
            return self._join(batch.fragment, memoryview(raw)) if batch.fragment else _split(bytes(raw))
        except (ValueError, IndexError) as error:
            # Its checksum holds, so its writer made it this way, and no other copy will differ.
            what = f"batch {batch.number} of map {batch.map} in partition {batch.partition}"
            raise ShoalError("UNSUPPORTED", f"cannot decode {what}: {error}") from None

    def _join(self, fragment: int, raw: memoryview) -> list[bytes]:
        if not fragment & CONTINUES:
            self._missing, start = varint.decode(raw, 0)
            self._fragments, raw = [], raw[start:]
        self._fragments.append(raw)
        self._missing -= len(raw)
        if not 0 <= self._missing <= (MAX_RECORD_BYTES if fragment & GOES_ON else 0):
            raise ValueError("a fragment does not fit its record")
        if fragment & GOES_ON:
            return []
        fragments, self._fragments = self._fragments, []
        return [b"".join(fragments)]


def _split(raw: bytes) -> list[bytes]:
    records, at, end = [], 0, len(raw)
    while at < end:
        if (length := raw[at]) < 0x80:
            at += 1
        else:
            length, at = varint.decode(raw, at)
        records.append(raw[at : at + length])
        at += length
    if at > end:
        raise ValueError("a record runs past its end")
    return records
