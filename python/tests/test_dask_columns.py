"""What a frame looks like after it has been records. No cluster is needed."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from shoal.dask.assignment import Layout
from shoal.dask.columns import NotCarriedError
from shoal.dask.frames import frame_of, records_of


def arrow(values, kind):
    return pd.Series(values, dtype=pd.ArrowDtype(kind))


def objects(*values):
    return pd.Series(values, dtype=object)


def records(frame, meta, index=0):
    layout = Layout("target", False, meta, range(1))
    return [record for _, record in records_of(frame.assign(target=0), layout, index)]


def carried(*frames):
    """The maps' records come in reverse, as they may from Shoal."""
    meta = frames[0].iloc[:0]
    maps = [records(frame, meta, index) for index, frame in enumerate(frames)]
    return frame_of([record for one in reversed(maps) for record in one], meta)


ZONED = pd.date_range("2020-03-28", periods=2, tz="Europe/Oslo")
CARRIED = {
    "floats": pd.Series([np.nan, -0.0], dtype="float32"),
    "seconds": pd.Series(np.array([1, "NaT"], "datetime64[s]")),
    "zoned": pd.Series(ZONED),
    "nullable": pd.Series([2**60 + 1, None], dtype="Int64"),
    "flags": pd.Series([True, None], dtype="boolean"),
    "str": pd.Series(["a", None], dtype="str"),
    "string": pd.Series(["a", None], dtype="string[python]"),
    "periods": pd.Series(["2020-01", None], dtype="period[M]"),
    "bins": pd.Series(pd.cut([1, 2], 2)),
    "ordered": pd.Series(pd.Categorical(["b", None], ["z", "b"], ordered=True)),
    "zoned categories": pd.Series(pd.Categorical(ZONED)),
    "no categories": pd.Series(pd.Categorical([None, None])),
    "Arrow text": arrow(["a", None], pa.string()),
    "lists": arrow([[1, None], None], pa.list_(pa.int64())),
    "structs": arrow([{"a": 1}, None], pa.struct([("a", pa.int8())])),
    "object text": objects("a", np.nan),
    "object integers": objects(2**62 + 1, None),
    "object dates": objects(datetime.date(1, 1, 1), pd.NaT),
    "object decimals": objects(Decimal("1.5"), Decimal("-2.25")),
    "object nulls": objects(None, None),
}


@pytest.mark.parametrize("values", CARRIED.values(), ids=CARRIED)
def test_a_column_and_an_index_come_back_as_they_were(values):
    frame = pd.DataFrame({"value": values, 7: [1, 2]}).set_axis(pd.Index(values, values.dtype, name="value"))
    frame.columns = frame.columns.astype(object)
    pd.testing.assert_frame_equal(carried(frame), frame, check_freq=False, check_exact=True)


def test_an_index_of_several_levels_comes_back():
    frame = pd.DataFrame({"a": [1, 2]}, pd.MultiIndex.from_arrays([["x", None], ZONED], names=[1, None]))
    pd.testing.assert_frame_equal(carried(frame), frame, check_freq=False)


def test_categories_that_differ_between_maps_are_joined_past_the_width_of_their_codes():
    frames = [pd.DataFrame({"a": pd.Categorical(range(at, at + 100))}) for at in (0, 50, 100)]
    column = carried(*frames)["a"]
    assert column.tolist() == [value for frame in frames for value in frame["a"]]
    assert column.cat.categories.tolist() == list(range(200))


def test_a_column_whose_dtype_differs_between_maps_is_widened():
    frames = [pd.DataFrame({"a": [1], "b": [2]}), pd.DataFrame({"b": [np.nan], "a": [3]})]
    pd.testing.assert_frame_equal(carried(*frames), pd.concat(frames))


def test_a_large_partition_is_cut_into_records_and_can_be_written_to():
    frame = pd.DataFrame({"a": np.arange(1_200_000)})
    assert len(records(frame, frame.iloc[:0])) > 1
    result = carried(frame)
    pd.testing.assert_frame_equal(result, frame)
    result.iloc[0, 0] = -1
    assert result.iloc[0, 0] == -1


class Unpickling(pa.ExtensionType):
    def __init__(self):
        super().__init__(pa.int8(), "test.unpickling")

    def __arrow_ext_serialize__(self):
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, *_):
        return cls()


EXTENDED = pa.ListArray.from_arrays([0, 1], Unpickling().wrap_array(pa.array([1], pa.int8())))


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (objects((1, 2)), r"holds Python objects \(tuple\)"),
        (objects(1, "a"), r"holds Python objects \(int, str\)"),
        (objects(datetime.date(2020, 1, 1), datetime.datetime(2020, 1, 1, 1)), "holds Python objects"),
        (objects(2**70), "has object values that Arrow refuses"),
        (objects("\ud800"), "has object values that Arrow refuses"),
        (pd.Series([1j]), "has complex128 values"),
        (pd.Series(pd.arrays.SparseArray([0, 1])), "has Sparse"),
        (pd.Series(pd.arrays.ArrowExtensionArray(EXTENDED)), "has the extension type test.unpickling"),
    ],
)
def test_what_would_change_is_refused(values, reason):
    with pytest.raises(NotCarriedError, match=f"column 'a' {reason}"):
        carried(pd.DataFrame({"a": values}))
