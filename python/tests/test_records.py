import hashlib
import json
import os
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest

import shoal
from daemons import wait_for
from records import everything, read_all, records_of, run_map, written


def code_of(call):
    with pytest.raises(shoal.ShoalError) as caught:
        call()
    return caught.value.code


def test_each_maps_records_come_in_their_partition_and_order(app):
    shuffle = written(app)
    for map_index in range(3):
        wanted = sorted(records_of(shuffle, map_index), key=lambda pair: pair[0])
        assert list(shuffle.read(range(12), maps=range(map_index, map_index + 1))) == [
            one for _, one in wanted
        ]
    by_map = [sum(len(one) for at, one in records_of(shuffle, index) if at == 5) for index in range(3)]
    assert shuffle.sizes(5) == by_map
    assert shuffle.sizes()[5] == sum(by_map) == sum(map(len, shuffle.read(5)))
    assert shuffle.status() == shoal.ShuffleStatus(maps=3, committed=3, pending=[], generation=0)


@pytest.mark.parametrize("codec", ["lz4", "zstd", "none"])
def test_the_sdk_and_python_read_each_other(host, cluster, codec):
    config = {"rss.compression.codec": codec}
    with shoal.connect(cluster.address, config=config) as app:
        shuffle = written(app)
        pairs = [(at, index, one) for index in range(3) for at, one in records_of(shuffle, index)]
        wanted = Counter((at, index, hashlib.sha256(one).hexdigest()) for at, index, one in pairs)
        assert Counter(map(tuple, host.call("sdkRead", shuffle.handle))) == wanted
    maps = [[(at, one.hex()) for at, one in records_of(shuffle, index)] for index in range(2)]
    handle = host.call("sdkWrite", cluster.address, config, 12, maps)
    with shoal.open_shuffle(json.dumps(handle)) as opened:
        assert read_all(opened) == everything(shuffle, range(2))


def test_compression_is_honoured(cluster):
    def stored(codec):
        with shoal.connect(cluster.address, config={"rss.compression.codec": codec}) as app:
            shuffle = app.shuffle(maps=1, partitions=1)
            before = cluster.pushed_bytes()
            with shuffle.writer(0) as writer:
                for number in range(20_000):
                    writer.write(0, b"the number is %d" % number**3)
            return cluster.pushed_bytes() - before

    assert stored("zstd") < 0.8 * stored("lz4") < 0.64 * stored("none")


def test_many_tiny_blocks_under_little_memory(cluster):
    with shoal.connect(cluster.address, config={"rss.push.memory": "512k"}) as app:
        shuffle = app.shuffle(maps=1, partitions=20_000)
        with shuffle.writer(0) as writer:
            for number in range(40_000):
                writer.write(number * 7 % 20_000, b"%8d" % number)
        wanted = sorted(range(40_000), key=lambda number: number * 7 % 20_000)
        assert list(map(int, shuffle.read(range(20_000)))) == wanted


def test_large_records_of_maps_that_ran_at_once(app):
    shuffle, records = app.shuffle(maps=3, partitions=1), [os.urandom(20 << 20) for _ in range(3)]

    def run(index):
        with shuffle.writer(index) as writer:
            writer.write(0, records[index])

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(run, range(3)))
    assert sorted(shuffle.read(0)) == sorted(records)


def test_a_record_may_be_changed_after_its_write(app):
    shuffle, array = app.shuffle(maps=1, partitions=1), np.zeros(100_000, np.int32)
    with shuffle.writer(np.int64(0)) as writer:
        for value in (1, 2):
            array[:] = value
            writer.write(np.uint8(0), array)
    assert [set(np.frombuffer(record, np.int32)) for record in shuffle.read(0)] == [{1}, {2}]


def test_only_the_first_attempt_to_commit_is_read(app):
    shuffle = app.shuffle(maps=1, partitions=1)

    def fail():
        with shuffle.writer(0) as failing:
            failing.write(0, os.urandom(2 << 20))
            raise KeyError("the user's")

    with pytest.raises(KeyError):
        fail()
    with shuffle.writer(0) as aborted:
        aborted.abort()
    assert shuffle.status().pending == [0]
    with shuffle.writer(0) as slow, shuffle.writer(0) as quick:
        slow.write(0, b"slow")
        quick.write(0, b"quick")
    assert (quick.won, slow.won, quick.commit(), list(shuffle.read(0))) == (True, False, True, [b"quick"])
    assert code_of(lambda: quick.write(0, b"late")) == code_of(aborted.commit) == "CLOSED"


def test_a_follower_gets_each_map_as_it_commits_and_ends_at_the_seal(app):
    shuffle = app.shuffle(partitions=1)
    follower = shuffle.read(0, follow=True)
    for index in (1, 0):
        with shuffle.writer(index) as writer:
            writer.write(0, b"%d" % index)
        assert next(follower) == b"%d" % index
    threading.Timer(0.2, shuffle.seal, [2]).start()
    assert list(follower) == []


def test_readers_wait_for_maps_or_say_which_are_missing(app):
    shuffle = app.shuffle(maps=3, partitions=4)
    run_map(shuffle, 1)
    with pytest.raises(shoal.ShoalError, match=r"waited 0\.1 s for maps 0, 2") as caught:
        read_all(shuffle, wait=timedelta(milliseconds=100))
    assert (caught.value.code, caught.value.retryable) == ("MAPS_PENDING", True)
    with ThreadPoolExecutor(4) as threads:
        reads = [threads.submit(read_all, shuffle, follow=follow) for follow in (True, False) * 2]
        assert run_map(shuffle, 0)
        assert run_map(shuffle, 2)
    assert [read.result() for read in reads] == [everything(shuffle, range(3))] * 4


def test_a_read_that_is_left_early_harms_no_other(app):
    shuffle = written(app, partitions=1)
    for _ in range(5):
        next(shuffle.read(0))
    assert read_all(shuffle) == everything(shuffle, range(3))


def test_no_maps(app):
    shuffle = app.shuffle(maps=0, partitions=2)
    assert (list(shuffle.read(0)), shuffle.sizes(), shuffle.read_table(1).shape) == ([], [0, 0], (0, 0))
    assert code_of(lambda: shuffle.writer(0)) == "INVALID_ARGUMENT"


def test_an_application_is_found_again_by_its_id(cluster):
    name, origin = "na\u00efve\n<b>", {"engine": "Acme 2", "user": "etl"}
    with shoal.connect(cluster.address, id="nightly", name=name, origin=origin) as app:
        first = app.shuffle("orders", maps=1, partitions=2, origin={"stage": "join"})
        run_map(first, 0)
        assert app.console_url.startswith(cluster.masters[0]["url"])
    assert code_of(first.status) == code_of(app.shuffles) == "CLOSED"
    with shoal.connect(cluster.address, id="nightly", name=name) as app:
        assert "Acme 2" in json.dumps(cluster.get("applications"))
        assert code_of(lambda: app.shuffle("orders", maps=1, partitions=3)) == "CONFLICT"
        (again,) = app.shuffles()
        assert again.id == app.shuffle("orders", maps=1, partitions=2).id == first.id
        assert read_all(again) == everything(again, [0])
        other = shoal.open_shuffle(again.id, master=cluster.address)
        again.delete()
        again.delete()
        assert code_of(again.status) == code_of(lambda: run_map(other, 0)) == "NOT_FOUND"
        app.delete()


def test_an_application_keeps_the_settings_that_it_began_with(app, monkeypatch):
    monkeypatch.setenv("RSS_TLS_ENABLED", "true")
    assert read_all(shuffle := written(app)) == everything(shuffle, range(3))


def test_an_aborted_attempt_is_freed(start_cluster):
    cluster = start_cluster(workers=1)
    with shoal.connect(cluster.address) as app:
        writer = app.shuffle(maps=1, partitions=1).writer(0)
        writer.write(0, os.urandom(8 << 20))
        wait_for(lambda: cluster.metric("shoal_worker_pool_used_bytes") > 0)
        writer.abort()
        wait_for(lambda: cluster.metric("shoal_worker_pool_used_bytes") == 0, 20)


MISTAKES = {
    "partitions must be an integer from 1 to 1048576, not 0": lambda app, _: app.shuffle(partitions=0),
    "maps must be an integer from 0 to 1048576, not 2.0": lambda app, _: app.shuffle(partitions=1, maps=2.0),
    "name must be text": lambda app, _: app.shuffle("\ud800", partitions=1),
    "tags must be a list": lambda app, _: app.shuffle(partitions=1, tags="ssd"),
    "a key of origin must be one of stage": lambda app, _: app.shuffle(partitions=1, origin={"user": "x"}),
    "map must be an integer from 0 to 1, not 2": lambda _, shuffle: shuffle.writer(2),
    "from 0 to 3, not -1": lambda _, shuffle: shuffle.writer(0).write(-1, b""),
    "from 0 to 3, not True": lambda _, shuffle: shuffle.writer(0).write(True, b""),
    "must be bytes, not str; encode": lambda _, shuffle: shuffle.writer(0).write(0, "text"),
    "must be bytes, not int": lambda _, shuffle: shuffle.writer(0).write(0, 5),
    "from 0 to 3, not '1'": lambda _, shuffle: shuffle.read("1"),
    r"a range of step 1 within range\(4\)": lambda _, shuffle: shuffle.read(range(0, 4, 2)),
    r"maps must be a range of step 1 within range\(2\)": lambda _, shuffle: shuffle.read(0, maps=range(3)),
    "maps must be a range, not 2": lambda _, shuffle: shuffle.read(0, maps=2),
    "wait must be a number of seconds": lambda _, shuffle: shuffle.read(0, wait=float("nan")),
    "follow must be True or False": lambda _, shuffle: shuffle.read(0, follow="no"),
    "not a shuffle's handle": lambda *_: shoal.open_shuffle({"name": "orders"}),
    'master must be text, such as "localhost:9097", not 9097': lambda *_: shoal.connect(9097),
    "ttl must be a finite time": lambda *_: shoal.connect(ttl=0),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_wrong_argument_is_named(app, message):
    with pytest.raises(shoal.InvalidArgumentError, match=message):
        MISTAKES[message](app, app.shuffle(maps=2, partitions=4))


def test_settings_come_from_the_environment_and_none_is_ignored_in_silence(cluster, monkeypatch, caplog):
    monkeypatch.setenv("RSS_MASTER_ADDRESS", f" {cluster.address}\r")
    monkeypatch.setenv("RSS_MASTER_PORT", "tcp://10.0.0.1:9097")
    shoal.connect(config={"rss.data.io.threads": 2, "rss.push.memroy": "1g"}).close()
    assert [record.getMessage() for record in caplog.records] == [
        "'rss.push.memroy' is no setting of Shoal's Python client (the nearest is rss.push.memory), "
        "and it has no effect",
        "rss.data.io.threads has no effect in Shoal's Python client",
    ]
    assert code_of(lambda: shoal.connect(config={"rss.tls.cafile.path": "ca.pem"})) == "INVALID_CONFIG"
    monkeypatch.setenv("RSS_RPC_TIMEOUT", "60")
    with pytest.raises(shoal.ShoalError, match="RSS_RPC_TIMEOUT is '60': expected a duration with a unit"):
        shoal.connect()
