import pyarrow as pa

import shoal


def skewed(cluster, config):
    """Gives the shuffle's report and its keys."""
    keys = ["herring" if row % 2 else f"fish {row}" for row in range(100_000)]
    with shoal.connect(cluster.address, name="skew", config=config) as app:
        shuffle = app.shuffle(maps=2, partitions=16)
        for index in range(2):
            with shuffle.writer(index) as writer:
                writer.write_table(
                    pa.table({"key": keys, "sea": pa.nulls(len(keys), pa.string())}), by=["key", "sea"]
                )
        path = f"shuffles/{cluster.get('shuffles')['shuffles'][0]['id']}"
        found = cluster.get(path), cluster.get(f"{path}/keys")["keys"]
        app.delete()
        return found


def test_rows_are_counted_and_keys_are_not_reported_by_default(cluster):
    report, keys = skewed(cluster, {})
    assert (report["spreads"][0]["measure"], report["spreads"][0]["total"]) == ("records", 200_000)
    assert report["skew"]["verdict"] == "skewed"
    assert keys == []


def test_the_heaviest_key_is_reported(cluster):
    report, (heaviest,) = skewed(cluster, {"rss.shuffle.reportKeys": True})
    assert (heaviest["key"], heaviest["partition"]) == ("herring, null", report["skew"]["partition"])
    assert 85_000 < heaviest["records"] < 115_000
