"""Hashes Arrow columns by value, so that equal keys agree whatever their layout. No loop is over rows.

Maps of one shuffle may run different releases, so these hashes must never change.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import types

from shoal.errors import InvalidArgumentError

Hashes = NDArray[np.uint64]
Indexes = NDArray[np.int64]

# Numbers are hashed modulo this prime, in which ten has an inverse: 5, 5.0 and 5.00 are then one residue.
_PRIME = 2**31 - 1
# This is also the hash of NaN, which pandas and Arrow turn into null and back.
_NULL = np.uint64(0x6A09E667F3BCC908)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_WORD_MASKS = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def partitions_of(columns: Iterable[pa.Array], partitions: int) -> NDArray[np.uint32]:
    """Gives each row's partition."""
    hashes = _combined(map(_hash, columns))
    hashes >>= np.uint64(32)
    hashes *= np.uint64(partitions)
    hashes >>= np.uint64(32)
    return hashes.astype(np.uint32)


def _mixed(values: Hashes) -> Hashes:
    """This is SplitMix64's finalizer. It works in place."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    values ^= values >> np.uint64(31)
    return values


def _combined(columns: Iterable[Hashes]) -> Hashes:
    total: Hashes | None = None
    for hashes in columns:
        total = _mixed(hashes + _GOLDEN if total is None else total * _GOLDEN + hashes)
    if total is None:
        raise InvalidArgumentError("a key needs at least one column or field")
    return total


def _hash(array: pa.Array) -> Hashes:
    if isinstance(array.type, pa.BaseExtensionType):
        return _hash(array.storage)
    if types.is_null(array.type) or (len(array) > 0 and array.null_count == len(array)):
        return np.full(len(array), _NULL)
    hashes = _hash_values(array)
    if array.null_count:
        hashes = np.where(pc.is_valid(array).to_numpy(zero_copy_only=False), hashes, _NULL)
    return hashes


def _hash_values(array: pa.Array) -> Hashes:
    """What it gives for a null is of no meaning."""
    kind = array.type
    if types.is_dictionary(kind):
        if len(array.dictionary) > len(array):
            return _hash(array.dictionary_decode())
        return _hash(array.dictionary).take(np.asarray(array.indices.fill_null(0), np.int64))
    if types.is_boolean(kind):
        return _hash_values(array.cast(pa.uint8()))
    if types.is_integer(kind):
        wide = np.dtype(np.int64 if types.is_signed_integer(kind) else np.uint64)
        values = _raw(array, wide.kind).astype(wide, copy=False)
        return (values - values // _PRIME * _PRIME).view(np.uint64)
    if types.is_floating(kind):
        return _hash_floats(_raw(array, "f").astype(np.float64, copy=False))
    if types.is_decimal(kind):
        return _hash_decimals(array)
    if types.is_date(kind) or types.is_time(kind) or types.is_timestamp(kind) or types.is_duration(kind):
        unit = (
            _NANOSECONDS[kind.unit]
            if hasattr(kind, "unit")
            else 10**6
            if kind == pa.date64()
            else 86_400 * 10**9
        )
        return _raw(array, "i").astype(np.uint64) * np.uint64(unit)
    if kind in (pa.string(), pa.large_string(), pa.binary()) or types.is_fixed_size_binary(kind):
        return _hash_bytes(array.cast(pa.large_binary()))
    if kind == pa.large_binary():
        return _hash_bytes(array)
    if types.is_struct(kind):
        return _combined(map(_hash, array.flatten()))
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and not types.is_map(kind):
        counts = pc.list_value_length(array).fill_null(0).to_numpy().astype(np.int64)
        return _hash_runs(_hash(array.flatten()), counts, _places(counts), counts)
    raise InvalidArgumentError(f"a key cannot be of type {kind}")


def _raw(array: pa.Array, kind: str) -> NDArray[np.int64]:
    """Gives a view of fixed-width values, with whatever lies under the nulls."""
    width = array.type.byte_width
    return np.frombuffer(array.buffers()[1] or b"", f"<{kind}{width}", len(array), array.offset * width)


def _hash_floats(values: NDArray[np.float64]) -> Hashes:
    with np.errstate(invalid="ignore"):
        hashes = np.where(np.isnan(values), _NULL, values.view(np.uint64))
        # A whole number, -0.0 too, is hashed as an integer. The remainder of a float is exact.
        whole = np.flatnonzero(np.isfinite(values) & (values == np.floor(values)))
    hashes[whole] = np.mod(values[whole], _PRIME)
    return hashes


def _hash_decimals(array: pa.Array) -> Hashes:
    width = array.type.byte_width // 4
    limbs = np.frombuffer(array.buffers()[1] or b"", "<u4", len(array) * width, array.offset * width * 4)
    limbs = limbs.reshape(-1, width)
    # Only the highest limb has a sign.
    residues = limbs[:, -1].view(np.int32).astype(np.int64) % _PRIME
    for index in reversed(range(width - 1)):
        residues = (residues * (2**32 % _PRIME) + limbs[:, index]) % _PRIME
    return (residues * pow(10, -array.type.scale, _PRIME) % _PRIME).astype(np.uint64)


def _hash_bytes(array: pa.Array) -> Hashes:
    """Hashes each value as a run of 8-byte words."""
    if len(array) == 0:
        return np.empty(0, np.uint64)
    _, offset_buffer, data = array.buffers()
    offsets = np.frombuffer(offset_buffer, "<i8", len(array) + 1, array.offset * 8)
    first, size = int(offsets[0]), int(offsets[-1] - offsets[0])
    # A value's last word may reach past the end of the data.
    padded = np.zeros(size + 8, np.uint8)
    padded[:size] = np.frombuffer(data or b"", np.uint8, size, first)
    word_at = np.ndarray((size + 1,), "<u8", padded, strides=(1,))
    lengths = np.diff(offsets)
    counts = (lengths + 7) >> 3
    places = _places(counts)
    words = word_at[np.repeat(offsets[:-1] - first, counts) + 8 * places]
    filled = np.flatnonzero(counts)
    words[np.cumsum(counts)[filled] - 1] &= _WORD_MASKS[(lengths[filled] - 1 & 7) + 1]
    return _hash_runs(words, counts, places, lengths)


def _places(counts: Indexes) -> Indexes:
    """Numbers the items of each run from 0."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _hash_runs(items: Hashes, counts: Indexes, places: Indexes, lengths: Indexes) -> Hashes:
    """Each item is mixed with its place, so that the sum of a run depends on its order."""
    sums = np.zeros(len(items) + 1, np.uint64)
    np.cumsum(_mixed(items + (places.astype(np.uint64) + np.uint64(1)) * _GOLDEN), out=sums[1:])
    ends = np.cumsum(counts)
    hashes: Hashes = sums[ends] - sums[ends - counts] + lengths.astype(np.uint64)
    return hashes
