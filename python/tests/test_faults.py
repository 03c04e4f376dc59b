"""A read gives exactly the winners' records, or an error that says why not."""

import os
import pickle
import signal
import socket
from collections import Counter
from pathlib import Path

import pytest

import shoal
from records import everything, read_all, run_map, written

SMALL = {"rss.worker.flush.queue.capacity": 32, "rss.worker.fetch.chunk.size": "64k"}


def test_a_killed_worker_fails_no_writer_and_no_reader(start_cluster):
    cluster = start_cluster(workers=3, config=SMALL)
    with shoal.connect(cluster.address) as app:
        shuffle = app.shuffle(maps=2, partitions=40)
        assert run_map(shuffle, 0, halfway=lambda: None)
        assert run_map(shuffle, 1, halfway=lambda: cluster.kill_worker(0))
        wanted = everything(shuffle, range(2), 200)
        assert read_all(shuffle) == wanted
        assert sum((Counter(shuffle.read(at)) for at in range(40)), Counter()) == wanted

        cluster.start_worker(0)
        cluster.call("healed")
        read = shuffle.read(range(40))
        first = [next(read) for _ in range(20)]
        cluster.kill_worker(1)
        assert Counter([*first, *read]) == wanted


def test_a_frozen_worker_is_left(start_cluster):
    cluster = start_cluster(workers=3, config=SMALL)
    with shoal.connect(cluster.address) as app:
        shuffle = app.shuffle(maps=1, partitions=12)
        assert run_map(shuffle, 0, halfway=lambda: os.kill(cluster.workers[0]["pid"], signal.SIGSTOP))
    # Other settings give it another session, which has yet to learn of the frozen worker.
    with shoal.open_shuffle(shuffle.id, master=cluster.address, config={"rss.rpc.timeout": "59s"}) as reader:
        assert read_all(reader) == everything(shuffle, [0], 200)


def test_a_small_pool_slows_a_writer_down(start_cluster):
    cluster = start_cluster(config={"rss.worker.flush.queue.capacity": 2})
    with shoal.connect(cluster.address) as app:
        shuffle = written(app, maps=4)
        assert read_all(shuffle) == everything(shuffle, range(4))


def damage(cluster, worker):
    segments = [path for path in Path(cluster.workers[worker]["folder"]).rglob("*") if path.is_file()]
    with max(segments, key=lambda path: path.stat().st_size).open("r+b") as file:
        file.seek(file.seek(0, os.SEEK_END) // 2)
        file.write(b"damaged!")


def test_damage_is_read_around_and_a_loss_names_the_maps_to_rerun(start_cluster):
    cluster = start_cluster()
    with shoal.connect(cluster.address) as app:
        shuffle = written(app)
        shuffle.sync()
        damage(cluster, 0)
        assert read_all(shuffle) == everything(shuffle, range(3))
        shuffle.delete()
    cluster.call("emptied")
    cluster.kill_worker(1)

    with shoal.connect(cluster.address, config={"rss.push.data.replicate": False}) as app:
        shuffle = written(app, partitions=1)
        shuffle.sync()
        damage(cluster, 0)
        with pytest.raises(shoal.DataLostError) as caught:
            read_all(shuffle)
        loss = pickle.loads(pickle.dumps(caught.value))
        assert (type(loss), str(loss), loss.code) == (shoal.DataLostError, str(caught.value), "DATA_LOST")
        assert loss.maps == shuffle.status().pending == shuffle.verify() != []
        with pytest.raises(shoal.ShoalError) as changed:
            shuffle.writer(loss.maps[0]).commit()
        assert changed.value.code == "OUTPUT_CHANGED"
        assert all(run_map(shuffle, index) for index in loss.maps)
        assert read_all(shuffle) == everything(shuffle, range(3))


def test_a_read_is_void_if_a_map_changes_meanwhile(start_cluster):
    cluster = start_cluster(workers=1)
    with shoal.connect(cluster.address) as app:
        shuffle = app.shuffle(maps=1, partitions=2)
        with shuffle.writer(0) as writer:
            writer.write(0, b"old")
            writer.write(1, os.urandom(1 << 20))
        shuffle.sync()
        read = shuffle.read(0)
        assert next(read) == b"old"
        damage(cluster, 0)
        assert shuffle.verify() == [0]
        assert shuffle.writer(0, allow_change=True).commit()
        with pytest.raises(shoal.ShoalError, match="replaced by different output during this read"):
            next(read)
        assert list(shuffle.read(0)) == []


def test_a_master_that_restarts_is_waited_for_and_one_that_is_gone_is_named(start_cluster):
    cluster = start_cluster(workers=1)
    with shoal.connect(cluster.address) as app:
        shuffle = app.shuffle(maps=1, partitions=4)
        assert run_map(shuffle, 0, halfway=cluster.restart_master)
        assert read_all(shuffle) == everything(shuffle, [0], 200)
        impatient = shoal.open_shuffle(shuffle.handle, config={"rss.rpc.timeout": "2s"})
    with impatient:
        read = impatient.read(0)
        next(read)
        os.kill(cluster.masters[0]["pid"], signal.SIGKILL)
        with pytest.raises(shoal.ShoalError, match=f"cannot confirm .* the master at {cluster.address}"):
            list(read)


def test_a_group_is_followed_from_one_address_through_a_takeover(start_cluster):
    cluster = start_cluster(masters=3)
    leader = cluster.call("leader")
    follower = cluster.address.split(",")[(leader + 1) % 3]
    with shoal.connect(follower) as app:
        shuffle = app.shuffle(maps=1, partitions=4)
        assert sorted(shuffle.handle["master"].split(",")) == sorted(cluster.address.split(","))
        assert run_map(shuffle, 0, halfway=lambda: os.kill(cluster.masters[leader]["pid"], signal.SIGSTOP))
        assert read_all(shuffle) == everything(shuffle, [0], 200)


def test_no_workers_and_a_quota_are_typed_errors(start_cluster):
    cluster = start_cluster(workers=0, config={"rss.quota.application.shuffles": 1})
    with shoal.connect(cluster.address, config={"rss.register.shuffle.max.retry": 0}) as app:
        with pytest.raises(shoal.ShoalError, match="no workers") as caught:
            app.shuffle(partitions=1)
        assert caught.value.code == "NO_CAPACITY"
        cluster.start_worker(0)
        app.shuffle(partitions=1)
        with pytest.raises(shoal.ShoalError, match="quota") as caught:
            app.shuffle(partitions=1)
        assert caught.value.code == "LIMIT_EXCEEDED"


def test_what_is_not_a_master_is_an_error(cluster):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        addresses = [
            f"127.0.0.1:{mute.getsockname()[1]}",
            cluster.workers[0]["address"],
            cluster.masters[0]["url"].removeprefix("http://"),
        ]
        for address in addresses:
            with pytest.raises(shoal.ShoalError, match=f"cannot reach the master at {address}"):
                shoal.connect(address, config={"rss.rpc.timeout": "300ms"})
