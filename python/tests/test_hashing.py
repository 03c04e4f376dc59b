"""Equal keys meet in one partition."""

import random
import uuid
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import shoal
from shoal.arrow.hashing import partitions_of

MANY = 1 << 20
INTEGERS = [pa.int8(), pa.uint8(), pa.int16(), pa.uint16(), pa.int32(), pa.uint32(), pa.int64(), pa.uint64()]
NUMBERS = [pa.float32(), pa.float64(), pa.decimal128(30, 0), pa.decimal128(30, 4), pa.decimal256(60, 9)]
TEXTS = [pa.string(), pa.large_string(), pa.binary(), pa.large_binary()]
INSTANT = datetime(2026, 3, 29, 1, 30, tzinfo=timezone.utc)


def placed(*columns):
    return partitions_of(columns, MANY).tolist()


SAME = {
    "small numbers": ([0, 1, None, 127], INTEGERS + NUMBERS),
    "negative numbers": ([-1, -128, None], INTEGERS[::2] + NUMBERS),
    "large numbers": ([2**31 - 1, -(2**52), 2**53], [pa.int64(), pa.float64(), *NUMBERS[2:]]),
    "unsigned numbers": ([2**63, 2**64 - 1], [pa.uint64(), pa.decimal128(25, 2)]),
    "fractions": ([0.5, -2.25, float("inf"), float("-inf")], [pa.float32(), pa.float64()]),
    "decimals": ([Decimal("1.1"), Decimal("-0.0001"), None], NUMBERS[3:]),
    "text": (["", None, "a", "a\0", "12345678", "123456789", "gr\u00f6\u00dfe" * 9], TEXTS),
    "bytes": ([uuid.UUID(int=7).bytes, None], [pa.binary(), pa.binary(16), pa.uuid()]),
    "instants": ([INSTANT, None], [pa.timestamp("s", "UTC"), pa.timestamp("ns", "Europe/Oslo")]),
    "dates": ([date(1900, 1, 1), date(2026, 12, 30), None], [pa.date32(), pa.date64()]),
    "times": ([time(1, 2, 3), None], [pa.time32("s"), pa.time64("us")]),
    "durations": ([timedelta(seconds=-5), None], [pa.duration("s"), pa.duration("ns")]),
    "flags": ([True, None, False], [pa.bool_()]),
    "lists": ([[1, 2], [2, 1], None, [None, 0]], [pa.list_(pa.int8()), pa.large_list(pa.float64())]),
    "pairs": ([[1, 2], None, [3, 4]], [pa.list_(pa.int8()), pa.list_(pa.int64(), 2)]),
    "structs": (
        [{"a": 1, "b": "x"}, None, {"a": None, "b": None}],
        [pa.struct({"a": pa.int8(), "b": pa.string()}), pa.struct({"a": pa.int64(), "b": pa.large_string()})],
    ),
}


@pytest.mark.parametrize("case", SAME)
def test_the_type_the_offset_and_the_neighbours_do_not_matter(case):
    values, kinds = SAME[case]
    wanted = placed(pa.array(values, kinds[0]))
    assert len(set(wanted)) == len(values)
    for kind in kinds:
        array = pa.array(values[::-1] + values, kind).slice(len(values))
        assert placed(array) == wanted, kind
        assert [placed(array.slice(at, 1))[0] for at in range(len(values))] == wanted, kind
        assert placed(array.slice(0, 0)) == []
        encoded = pa.DictionaryArray.from_arrays(pa.array(range(len(values)), pa.int8()), array)
        assert placed(encoded) == wanted, kind
        assert placed(encoded.slice(1)) == wanted[1:], kind


def test_nulls_nans_and_zeros():
    odd_nan = np.array([0xFFF8000000000123], np.uint64).view(np.float64)
    under_a_null = pa.array(np.array([7, 1]), mask=np.array([True, False]))
    missing = [pa.nulls(1), pa.array(odd_nan), pa.array([np.nan], pa.float32()), under_a_null]
    missing += [pa.array([None, "a"]).dictionary_encode(how) for how in ("mask", "encode")]
    assert len({placed(array)[0] for array in missing}) == 1
    assert placed(pa.array([-0.0])) == placed(pa.array([0.0])) == placed(pa.array([0])) != placed(missing[0])


def test_random_text_is_placed_by_its_own_bytes():
    dice = random.Random(1)
    values = [dice.choice([None, dice.randbytes(dice.randrange(40))]) for _ in range(2000)]
    assert placed(pa.array(values)) == [placed(pa.array([one], pa.binary()))[0] for one in values]


@pytest.mark.parametrize(
    "columns",
    [
        [np.arange(64_000) * 1024],
        [np.arange(64_000) / 8],
        [np.arange(64_000).astype("datetime64[D]")],
        [[f"customer {number:09}" for number in range(64_000)]],
        [np.arange(64_000)] * 2,
        [np.arange(64_000) % 250, np.arange(64_000) // 250],
    ],
)
def test_keys_are_spread_evenly(columns):
    counts = np.bincount(partitions_of(map(pa.array, columns), 64))
    assert 850 < counts.min() <= counts.max() < 1150


def test_a_later_release_must_place_keys_alike():
    keys = [pa.array([one]) for one in (None, 42, 0.5, "herring", INSTANT, [1, 2], {"a": 1})]
    first_release = [109572, 777587, 1000809, 35572, 15347, 40179, 386074, 870373]
    assert [placed(key)[0] for key in keys] + placed(*keys) == first_release


def test_a_map_is_no_key():
    with pytest.raises(shoal.InvalidArgumentError, match="a key cannot be of type map"):
        placed(pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())))
