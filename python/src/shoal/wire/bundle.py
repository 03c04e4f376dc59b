"""Bundles carry tiny batches without the header fields that their neighbours imply."""

import struct
from collections.abc import Iterable, Iterator

from shoal.wire import varint
from shoal.wire.batch import ATTEMPT_BYTES, U32, Batch, Bytes, DamagedBatchError

FEATURE = "bundles"
# Batches that are smaller than this on average are worth bundling.
TINY_BYTES = 1024

_DETAILED, _NUMBERED, _NEXT_ATTEMPT, _OTHER_ATTEMPT = 1, 2, 4, 8
_FAR = 15
_WRAP = 1 << 32


def pack(batches: Iterable[tuple[bytes, Batch]]) -> bytes:
    """Takes the batches of one attempt, each after its header."""
    parts: list[Bytes] = []
    partition = map_index = 0
    for header, batch in batches:
        step = min((batch.partition - partition) % _WRAP, _FAR)
        flags, place, details = step << 4, b"", b""
        if step == _FAR:
            place += _difference(batch.partition - partition)
        if batch.map != map_index:
            flags |= _OTHER_ATTEMPT
            place += _difference(0) + _difference(batch.map - map_index)
        if batch.number:
            flags |= _NUMBERED
            place += varint.encode(batch.number)
        if traits := batch.codec | batch.fragment << 4 | batch.kind << 6:
            flags |= _DETAILED
            details = bytes([traits]) + varint.encode(batch.records) + varint.encode(batch.raw_bytes)
        size = varint.encode(U32.size + len(details) + len(batch.payload))
        parts += bytes([flags]), place, size, header[: U32.size], details, batch.payload
        partition, map_index = batch.partition, batch.map
    return b"".join(parts)


def unpack(bundle: memoryview, attempts: bytes) -> Iterator[Batch]:
    """Gives each batch after a check of the CRC that its writer made of it whole."""
    at = partition = attempt = map_index = 0
    try:
        while at < len(bundle):
            flags = bundle[at]
            at += 1
            if flags >> 4 == _FAR:
                partition, at = _add_difference(partition, bundle, at)
            else:
                partition += flags >> 4
            if flags & _OTHER_ATTEMPT:
                attempt, at = _add_difference(attempt, bundle, at)
                map_index, at = _add_difference(map_index, bundle, at)
            elif flags & _NEXT_ATTEMPT:
                attempt, map_index = attempt + 1, map_index + 1
            number, at = varint.decode(bundle, at) if flags & _NUMBERED else (0, at)
            size, at = varint.decode(bundle, at)
            short = bundle[at : at + size]
            at += size
            traits, records, raw_bytes, payload = _details(short[U32.size :], flags)
            attempt_id = attempts[attempt * ATTEMPT_BYTES : (attempt + 1) * ATTEMPT_BYTES]
            codec, fragment, kind = traits & 15, traits >> 4 & 3, traits >> 6
            batch = Batch(
                raw_bytes, partition, map_index, number, records, codec, fragment, kind, attempt_id, payload
            )
            if batch.header()[: U32.size] != short[: U32.size]:
                raise DamagedBatchError
            yield batch
    except (IndexError, struct.error):
        raise DamagedBatchError from None


def _details(rest: memoryview, flags: int) -> tuple[int, int, int, memoryview]:
    if flags & _DETAILED:
        records, at = varint.decode(rest, 1)
        raw_bytes, at = varint.decode(rest, at)
        return rest[0], records, raw_bytes, rest[at:]
    at = records = 0
    while at < len(rest):
        length, at = varint.decode(rest, at)
        at += length
        records += 1
    return 0, records, len(rest), rest


def _difference(value: int) -> bytes:
    signed = (value + _WRAP // 2) % _WRAP - _WRAP // 2
    return varint.encode(signed << 1 ^ signed >> 31)


def _add_difference(value: int, data: memoryview, at: int) -> tuple[int, int]:
    zigzag, at = varint.decode(data, at)
    return (value + (zigzag >> 1 ^ -(zigzag & 1))) % _WRAP, at
