"""A batch: a header of 48 bytes, which starts with a CRC-32 of the rest, and a stored payload."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from zlib_ng.zlib_ng import crc32

HEADER_BYTES = 48
ATTEMPT_BYTES = 16
MANIFEST_PARTITION = 0xFFFFFFFF
# These are the fragment flags.
CONTINUES, GOES_ON = 1, 2
# These are the kinds.
RECORDS, MANIFEST = 0, 2

Bytes = bytes | memoryview
U32 = struct.Struct("<I")
_AFTER_CRC = struct.Struct("<6I3Bx16s")


class DamagedBatchError(Exception):
    """A batch is cut short, or fails its checksum."""


class Batch(NamedTuple):
    """The fields are in the header's order."""

    raw_bytes: int
    partition: int
    map: int
    number: int
    records: int
    codec: int
    fragment: int
    kind: int
    attempt: bytes
    payload: Bytes

    def header(self) -> bytes:
        fields = _AFTER_CRC.pack(len(self.payload), *self[:-1])
        return U32.pack(crc32(self.payload, crc32(fields))) + fields


def split_batches(chunk: memoryview) -> Iterator[Batch]:
    """Gives the whole batches that lie side by side, each after a check of its CRC."""
    at = 0
    while at < len(chunk):
        if at + HEADER_BYTES > len(chunk):
            raise DamagedBatchError
        fields = _AFTER_CRC.unpack_from(chunk, at + U32.size)
        end = at + HEADER_BYTES + fields[0]
        if end > len(chunk) or crc32(chunk[at + U32.size : end]) != U32.unpack_from(chunk, at)[0]:
            raise DamagedBatchError
        yield Batch._make((*fields[1:], chunk[at + HEADER_BYTES : end]))
        at = end
