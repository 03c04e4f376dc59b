import pickle
import shutil
from pathlib import Path

import pytest

import shoal
from daemons import Cluster
from records import everything, read_all, written

QUICK = {"rss.rpc.timeout": "1s"}


@pytest.fixture(scope="module")
def keys(host, tmp_path_factory):
    return host.call("credentials", str(tmp_path_factory.mktemp("keys")))


@pytest.fixture(scope="module")
def secure(host, keys):
    cluster = Cluster(host, config={**keys["daemon"], "tls.mutual": True, "auth.secret.file": keys["secret"]})
    yield cluster
    cluster.call("stop")


def test_a_handle_carries_its_applications_credential_and_never_the_token(secure, keys):
    token = keys["tokens"]["ann"]
    with shoal.connect(secure.address, token=token, config=keys["client"]) as app:
        shuffle = written(app)
        pickled = pickle.dumps((app, shuffle))
        assert token.encode() not in pickled
        assert shuffle.handle["credential"] not in repr((app, shuffle, vars(shuffle)))
        app_copy, copy = pickle.loads(pickled)
        assert [one.id for one in app_copy.shuffles()] == [shuffle.id]
        assert read_all(copy) == everything(shuffle, range(3))
        java_handle = f"{shuffle.id}#{shuffle.handle['credential']}"
        for handle in (shuffle.handle, java_handle):
            assert (
                shoal.open_shuffle(handle, master=secure.address, config=keys["client"]).sizes()
                == copy.sizes()
            )

        as_bob = {**keys["client"], "rss.auth.token": keys["tokens"]["bob"]}
        with pytest.raises(shoal.ShoalError) as caught:
            shoal.open_shuffle(shuffle.id, master=secure.address, config=as_bob)
        assert caught.value.code == "PERMISSION_DENIED"


@pytest.mark.parametrize(
    "save",
    [lambda text: text, lambda text: "\ufeff" + text, lambda text: text.replace("\n", " \r\n") + "\r\n"],
)
def test_files_are_read_as_people_save_them(secure, keys, tmp_path, save):
    texts = {key: Path(file).read_text() for key, file in keys["client"].items()}
    texts["auth.token.file"] = keys["tokens"]["ann"] + "\n"
    for key, text in texts.items():
        (tmp_path / key).write_bytes(save(text).encode())
    with shoal.connect(secure.address, config={key: tmp_path / key for key in texts}) as app:
        assert app.shuffles() == []


def test_a_refusal_names_its_cause(secure, cluster, keys):
    token, client = keys["tokens"]["ann"], keys["client"]
    stranger = {**keys["stranger"], "tls.ca.file": client["tls.ca.file"]}
    for address, options, code, words in [
        (secure.address, {"config": client}, "UNAUTHENTICATED", "token"),
        (secure.address, {"config": client, "token": token[:-4] + "AAAA"}, "UNAUTHENTICATED", "token"),
        (secure.address, {"config": client, "token": f"Bearer {token}"}, "INVALID_CONFIG", "shoal token"),
        (secure.address, {"config": keys["stranger"]}, "UNAUTHENTICATED", "certificate verify failed"),
        (secure.address, {"config": stranger, "token": token}, "UNAUTHENTICATED", "certificate"),
        (secure.address, {"config": {**client, "tls.serverName": "other"}}, "UNAUTHENTICATED", "'other'"),
        (secure.address, {"config": {}}, "INVALID_CONFIG", "the master uses TLS"),
        (cluster.address, {"config": client}, "UNAUTHENTICATED", "it does not use TLS"),
        (secure.address, {"config": {"tls.ca.file": keys["secret"]}}, "INVALID_CONFIG", "rss.tls.ca.file"),
    ]:
        with pytest.raises(shoal.ShoalError, match=words) as caught:
            shoal.connect(address, **{**options, "config": {**options["config"], **QUICK}})
        assert caught.value.code == code, words
        assert token not in str(caught.value)


def test_new_connections_use_renewed_files(secure, keys, tmp_path):
    config = {key: shutil.copy(file, tmp_path) for key, file in keys["stranger"].items()}
    options = {"token": keys["tokens"]["ann"], "config": {**config, "rss.rpc.timeout": "2s"}}
    with pytest.raises(shoal.ShoalError):
        shoal.connect(secure.address, **options)
    for key, file in keys["client"].items():
        shutil.copy(file, config[key])
    with shoal.connect(secure.address, **options) as app:
        assert app.shuffles() == []
