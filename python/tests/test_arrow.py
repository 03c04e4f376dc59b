import pickle
from datetime import datetime
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import shoal


def shuffled(app, tables, partitions=8, **how):
    shuffle = app.shuffle(maps=len(tables), partitions=partitions)
    for index, table in enumerate(tables):
        with shuffle.writer(index) as writer:
            writer.write_table(table, **(how or {"by": ["key"]}))
    return shuffle


def whole(shuffle, **options):
    return shuffle.read_table(range(shuffle.partitions), **options)


def test_equal_keys_meet_whoever_wrote_them(app):
    words = [f"a word that is too long for a view {number % 40}" for number in range(400)] + [None]
    numbers = [number % 40 for number in range(401)]
    plain = pa.table({"key": words, "number": pa.array(numbers, pa.int8())})
    tables = [
        plain,
        pa.Table.from_batches(plain.to_batches(max_chunksize=7)).to_reader(),
        pa.record_batch({"key": pa.array(words).dictionary_encode(), "number": numbers}),
        pa.table({"number": pa.array(numbers, pa.uint32()), "key": pa.array(words, pa.string_view())}),
        pd.DataFrame({"key": pd.Categorical(words), "number": np.array(numbers, float)}),
        pl.DataFrame({"key": words, "number": numbers}),
        duckdb.from_arrow(plain),
    ]
    shuffle = shuffled(app, tables, by=["key", "number"])
    parts = [shuffle.read_table(partition) for partition in range(8)]
    groups = [
        row
        for part in parts
        for row in part.group_by(["key", "number"]).aggregate([([], "count_all")]).to_pylist()
    ]
    assert sorted(group["count_all"] for group in groups) == [7] + [70] * 40
    assert sum(len(part) > 0 for part in parts) == 8


def test_pandas_comes_back_as_it_went(app):
    frame = pd.DataFrame(
        {
            "key": [3, 1, 2, 1],
            "size": pd.Categorical(["s", "l", None, "s"], ["s", "m", "l"], ordered=True),
            "port": pd.Categorical(["Hull"] * 4, ["Vigo", "Hull"]),
            "when": pd.date_range("2026-03-28", periods=4, tz="Europe/Oslo"),
            "count": pd.array([1, None, 3, 4], "Int16"),
            "text": ["a", None, "", "d"],
        },
        index=pd.Index([10, 20, 30, 40], name="id"),
    )
    shuffle = shuffled(app, [frame[:2], frame[2:]], partitions=64)
    pd.testing.assert_frame_equal(whole(shuffle).to_pandas().sort_index(), frame)
    empty = shuffle.read_table(shuffle.sizes().index(0)).to_pandas()
    assert (list(empty), str(empty["when"].dt.tz), len(empty)) == (list(frame), "Europe/Oslo", 0)


def test_polars_and_duckdb_come_back_as_they_went(app):
    frame = pl.DataFrame(
        {
            "key": ["a" * 20, "b", None],
            "tags": [["x" * 30], [], None],
            "point": [{"name": "n" * 15, "at": datetime(2026, 1, 1)}] * 3,
            "size": pl.Series(["s", "l", "s"], dtype=pl.Enum(["s", "m", "l"])),
            "port": pl.Series(["Hull", "Vigo", None], dtype=pl.Categorical),
            "blob": [b"\0" * 20, b"", None],
        }
    )
    shuffle = shuffled(app, [frame])
    for back in (pl.from_arrow(whole(shuffle)), pl.DataFrame(shuffle.read_batches(range(8)))):
        assert back.schema == frame.schema
        assert back.sort("key").equals(frame.sort("key"))

    query = "SELECT range % 5 AS key, range AS id, map {'k': range} AS m, 1.5 AS d FROM range(5000)"
    batches = shuffled(app, [duckdb.sql(query)]).read_batches(range(8))
    assert duckdb.connect().from_arrow(batches).order("id").fetchall() == duckdb.sql(query).fetchall()


def test_javascript_reads_the_rows(host, app):
    rows = [{"key": f"k{number}", "kg": number / 2} for number in range(20)]
    shuffle = shuffled(app, [pa.Table.from_pylist(rows)])
    assert sorted(host.call("sdkReadRows", shuffle.handle), key=lambda row: row["kg"]) == rows


def test_an_empty_partition_has_the_schema(app):
    table = pa.table({"key": [1], "at": pa.array([0], pa.timestamp("ms", "UTC"))}, metadata={"from": "here"})
    for tables in ([table[:0], table], [table[:0]], [pa.table({"key": []}), table]):
        shuffle = pickle.loads(pickle.dumps(shuffled(app, tables)))
        for partition in range(8):
            for read in (shuffle.read_table(partition), shuffle.read_batches(partition)):
                assert read.schema.equals(table.schema, check_metadata=True)


def test_rows_go_where_they_are_told_and_keep_their_order(app):
    table = pa.table({"id": np.arange(2_000_000)})
    targets = np.arange(len(table)) * 7 % 300
    shuffle = shuffled(app, [table.to_reader(50_000), table], partitions=300, partition=targets)
    assert shuffle.read_table(299)["id"].to_pylist() == np.flatnonzero(targets == 299).tolist() * 2
    assert shuffled(app, [table], partition=5).read_table(5) == table


def test_a_hot_partition_streams_in_small_batches(app):
    batch = pa.record_batch({"key": np.zeros(1 << 20, np.int64), "value": np.arange(1 << 20)})
    shuffle = shuffled(app, [pa.RecordBatchReader.from_batches(batch.schema, [batch] * 4)])
    sizes = [one.nbytes for one in shuffle.read_batches(range(8), follow=True)]
    assert (sum(sizes), max(sizes)) == (4 * batch.nbytes, 1 << 20)


@pytest.mark.parametrize("encode", [pa.Array.dictionary_encode, lambda array: array.cast(pa.string_view())])
def test_no_partition_gets_the_others_text(app, encode):
    words = pa.array([f"a word that is too long for a view {number}" for number in range(20_000)])
    shuffle = shuffled(app, [pa.table({"key": encode(words)})], partitions=100)
    assert sum(shuffle.sizes()) < 1.5 * words.nbytes
    assert sorted(whole(shuffle)["key"].to_pylist()) == sorted(words.to_pylist())


def test_runs_and_list_views_are_taken(app):
    numbers = [at // 1000 for at in range(70_000)]
    lists = pa.array([[number] if number % 3 else None for number in numbers[::-1]], pa.list_view(pa.int64()))
    lists = lists.take(np.arange(70_000)[::-1])
    table = pa.table({"key": pc.run_end_encode(numbers), "lists": lists})
    shuffle = shuffled(app, [table], partitions=100)
    assert sum(shuffle.sizes()) < 2 * 70_000 * 24
    assert whole(shuffle).sort_by("key").to_pydict() == table.to_pydict()


def test_small_dictionaries_that_differ_become_one_categorical(app):
    frames = [pd.DataFrame({"key": pd.Categorical([f"{map}-{at}" for at in range(100)])}) for map in range(3)]
    assert whole(shuffled(app, frames)).to_pandas()["key"].nunique() == 300


def test_schemas_that_differ_are_widened_or_refused_but_change_no_value(app):
    def column(values, kind):
        return pa.table({"key": [0] * len(values), "value": pa.array(values, kind)})

    shuffle = shuffled(app, [column([None], pa.null()), column([1], pa.int8()), column([2**40], pa.int64())])
    assert whole(shuffle)["value"].to_pylist() == [None, 1, 2**40]
    wide = whole(shuffle).schema
    assert shuffle.read_batches(range(8), schema=wide).read_all().sort_by("value") == whole(shuffle).sort_by(
        "value"
    )
    for tables, schema in [
        ([column([1], pa.int8()), column(["1"], pa.string())], None),
        ([column([2**60 + 1], pa.int64()), column([0.5], pa.float64())], None),
        ([column([2**40], pa.int64())], column([], pa.int8()).schema),
        ([column([0.1], pa.float64())], column([], pa.float32()).schema),
        ([column([1], pa.int8())], column([], pa.string()).schema),
        ([column([1], pa.int8())], pa.schema({"key": pa.int64()})),
        ([column([{"a": 1, "b": 2}], None)], column([{"a": 1}], None).schema),
        ([column([[0.1]], None)], column([], pa.list_(pa.float32())).schema),
        ([column([1], pa.timestamp("s"))], column([], pa.date32()).schema),
        ([column([1], pa.timestamp("s"))], column([], pa.timestamp("s", "UTC")).schema),
    ]:
        with pytest.raises(shoal.ShoalError, match="fit") as caught:
            whole(shuffled(app, tables), schema=schema)
        assert caught.value.code == "CONFLICT"


def test_a_pickle_is_only_bytes(app):
    shuffle = app.shuffle(maps=1, partitions=1)
    with shuffle.writer(0) as writer:
        writer.write(0, pickle.dumps(pa.table({"a": [1]})))
    with pytest.raises(
        shoal.ShoalError, match=r"map 0 in partition 0 is not an Arrow stream, so use read\(\)"
    ):
        shuffle.read_table(0)


def test_a_wrong_argument_leaves_the_attempt_as_it_was(app):
    table, shuffle = pa.table({"key": [1, 2]}), app.shuffle(maps=1, partitions=4)
    with shuffle.writer(0) as writer:
        for data, how, words in [
            (table, {}, "either by"),
            (table, {"by": "key", "partition": 0}, "either by"),
            (table, {"by": "kye"}, r"no column 'kye'; its columns are \['key'\]"),
            (table, {"by": []}, "by must be a column's name"),
            (table, {"partition": 4}, "from 0 to 3, not 4"),
            (table, {"partition": [0, -1]}, "each row's partition"),
            (table, {"partition": [0]}, "has 1 numbers"),
            (table, {"partition": pa.array([0, None])}, "no nulls"),
            ({"key": [1]}, {"by": "key"}, "table must be a pyarrow table.*not dict"),
            (pd.DataFrame({"key": [1, "a"]}), {"by": "key"}, "Arrow cannot take this DataFrame"),
        ]:
            with pytest.raises(shoal.InvalidArgumentError, match=words):
                writer.write_table(data, **how)
        writer.write_table(table, by="key")
    assert whole(shuffle).sort_by("key") == table


def test_a_stream_that_fails_halfway_cannot_be_committed(app):
    batch = pa.record_batch({"key": np.arange(1 << 20)})

    def batches():
        yield from [batch, batch]
        raise OSError("the source has failed")

    writer = app.shuffle(maps=1, partitions=4).writer(0)
    with pytest.raises(OSError, match="the source has failed"):
        writer.write_table(pa.RecordBatchReader.from_batches(batch.schema, batches()), by="key")
    with pytest.raises(shoal.ShoalError, match="the source has failed"):
        writer.commit()


@pytest.mark.parametrize("ids", [[100, 101, 102, 103], [7, 3, 9, 1]])
@pytest.mark.parametrize("by", ["key", "id"])
def test_a_named_index_stays_with_its_rows(app, ids, by):
    frame = pd.DataFrame({"id": ids, "key": list("abab")}).set_index("id")
    other = pd.DataFrame({"key": ["c", "d"]}, pd.RangeIndex(20, 22, name="id"))
    read = whole(shuffled(app, [frame, other], by=by)).to_pandas()
    assert read.key.to_dict() == pd.concat([frame, other]).key.to_dict()


def test_row_numbers_are_left_out_and_any_other_index_is_kept(app):
    frame = pd.DataFrame({"key": [1] * 6, "value": range(6)})
    shuffle = shuffled(app, [frame[frame.value < 2], frame[frame.value != 2]], partitions=1)
    assert shuffle.read_batches(0).read_all().shape == (7, 2)
    dated = frame.set_index(pd.date_range("2020", periods=6))
    assert list(whole(shuffled(app, [dated])).to_pandas().index) == list(dated.index)


def test_a_range_that_a_table_only_describes_labels_no_other_rows(app):
    table = pa.table(pd.DataFrame({"key": list("abab")}, pd.RangeIndex(100, 104, name="id")))
    assert whole(shuffled(app, [table])).to_pandas().index.equals(pd.RangeIndex(4))


@pytest.mark.parametrize(
    ("narrow", "wide", "value"),
    [
        ("Float32", "Float64", 16777217.0),
        ("Int8", "Int64", 1000),
        ("Int64", "float64", 1.5),
        ("UInt8", "Int8", -1),
    ],
)
def test_pandas_does_not_narrow_a_widened_column_again(app, narrow, wide, value):
    frames = [pd.DataFrame({"v": pd.array([one], kind)}) for one, kind in ((1, narrow), (value, wide))]
    assert whole(shuffled(app, frames, partition=0)).to_pandas().v.tolist() == [1, value]


@pytest.mark.parametrize("nest", [lambda value: value, lambda value: [value]])
def test_a_decimal_is_not_rounded_to_a_float(app, nest):
    tables = [pa.table({"v": [nest(value)]}) for value in (Decimal("12345678901234567890.12"), 1.5)]
    with pytest.raises(shoal.ShoalError, match="its values might change"):
        whole(shuffled(app, tables, partition=0))


@pytest.mark.parametrize("kind", [pa.table, pd.DataFrame, pl.DataFrame])
def test_too_few_partition_numbers_leave_the_attempt_as_it_was(app, kind):
    shuffle = app.shuffle(maps=1, partitions=2)
    with shuffle.writer(0) as writer:
        with pytest.raises(shoal.InvalidArgumentError, match="has 2 numbers, and the table has 3 rows"):
            writer.write_table(kind({"a": [1, 2, 3]}), partition=[0, 1])
        writer.write_table(kind({"a": [4]}), partition=[1])
    assert whole(shuffle)["a"].to_pylist() == [4]
