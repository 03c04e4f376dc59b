"""Seeded records, so that a reader knows what each map wrote."""

import random
from collections import Counter

SIZES = (0, 1, 20, 127, 128, 3000, 65_533, 65_534, 200_000)


def records_of(shuffle, map_index, count=60):
    dice = random.Random(map_index)
    for _ in range(count):
        size = dice.choice(SIZES)
        yield dice.randrange(shuffle.partitions), dice.randbytes(size) if dice.random() < 0.5 else b"x" * size


def run_map(shuffle, map_index, halfway=None, **options):
    with shuffle.writer(map_index, **options) as writer:
        for index, (partition, record) in enumerate(records_of(shuffle, map_index, 200 if halfway else 60)):
            if index == 100:
                halfway()
            writer.write(partition, record)
    return writer.won


def written(app, maps=3, partitions=12):
    shuffle = app.shuffle(maps=maps, partitions=partitions)
    assert all(run_map(shuffle, map_index) for map_index in range(maps))
    return shuffle


def everything(shuffle, maps, count=60):
    return Counter(record for one in maps for _, record in records_of(shuffle, one, count))


def read_all(shuffle, **options):
    return Counter(shuffle.read(range(shuffle.partitions), **options))
