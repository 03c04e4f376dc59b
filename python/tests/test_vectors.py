"""The SDK's and the Java client's tests read the same two files, which keeps the three identical."""

import io
import json
import random

import pytest

from daemons import ROOT
from shoal import ShoalError
from shoal.read.decoder import Decoder
from shoal.settings import keys, sources
from shoal.settings.settings import Settings
from shoal.wire import bundle, codecs, frame, varint
from shoal.wire.batch import DamagedBatchError, split_batches
from shoal.wire.digest import digest_of
from shoal.wire.messages import Hello, StreamLength
from shoal.write.encoder import Encoder, EncoderOptions

CODECS = json.loads((ROOT / "test/vectors/codecs.json").read_text())
SETTINGS = json.loads((ROOT / "test/vectors/settings.json").read_text())
ATTEMPT = CODECS["attempt"]
KEYS = {key.name: key for key in keys.ALL}


def batches_in(*hexes):
    return list(split_batches(memoryview(bytes.fromhex("".join(hexes)))))


def hex_of(batch):
    return (batch.header() + batch.payload).hex()


def decoded(*hexes):
    decoder = Decoder()
    return [record.decode() for batch in batches_in(*hexes) for record in decoder.records(batch)]


def frames_in(data):
    return list(iter(frame.FrameReader(io.BytesIO(data).readinto).read, None))


@pytest.mark.parametrize("case", CODECS["lengths"], ids=lambda case: case["bytes"])
def test_record_length(case):
    encoded = bytes.fromhex(case["bytes"])
    assert varint.encode(case["length"]) == encoded
    assert varint.decode(encoded, 0) == (case["length"], len(encoded))


def test_an_attempts_batches_manifest_and_fingerprint():
    batches = []
    plain = codecs.Compressor(codecs.NONE, 1)
    options = EncoderOptions(bytes.fromhex(ATTEMPT["id"]), ATTEMPT["map"], plain, ATTEMPT["batchBytes"], 1024)
    encoder = Encoder(options, batches.append)
    for record in ATTEMPT["records"]:
        encoder.add(record["partition"], record["text"].encode())
    encoder.flush()
    assert [hex_of(one) for one in sorted(batches, key=lambda one: one.partition)] == ATTEMPT["batches"]
    manifest = encoder.manifest(encoder.written(), [StreamLength(epoch=1, length=len(batches))])
    assert hex_of(manifest) == ATTEMPT["manifest"]
    assert encoder.fingerprint() == ATTEMPT["fingerprint"]


def test_records_from_batches():
    by_partition = sorted(ATTEMPT["records"], key=lambda record: record["partition"])
    assert decoded(*ATTEMPT["batches"]) == [record["text"] for record in by_partition]
    assert decoded(CODECS["lz4"]["batch"]) == [CODECS["lz4"]["text"]]


@pytest.mark.parametrize("case", CODECS["zstd"]["accepted"], ids=lambda case: case["what"])
def test_records_from_zstd(case):
    assert decoded(case["batch"]) == [case["text"] * case["times"]]


@pytest.mark.parametrize("case", CODECS["zstd"]["refused"], ids=lambda case: case["what"])
def test_no_records_from_zstd(case):
    with pytest.raises(ShoalError, match=r"^cannot decode batch 0 of map 7"):
        decoded(case["batch"])


def test_bundles():
    bundles = CODECS["bundles"]
    pushed = [*ATTEMPT["batches"], CODECS["lz4"]["batch"], ATTEMPT["manifest"]]
    assert bundle.pack((batch.header(), batch) for batch in batches_in(*pushed)).hex() == bundles["pushed"]
    for packed, attempts, batches in (
        (bundles["pushed"], ATTEMPT["id"], pushed),
        (bundles["fetched"], "".join(CODECS["attemptSet"]["attempts"]), bundles["fetchedBatches"]),
    ):
        unpacked = bundle.unpack(memoryview(bytes.fromhex(packed)), bytes.fromhex(attempts))
        assert [hex_of(batch) for batch in unpacked] == batches


def test_damage_never_gives_another_batch():
    dice, attempt = random.Random(1), bytes.fromhex(ATTEMPT["id"])
    genuine = {*ATTEMPT["batches"], CODECS["lz4"]["batch"], ATTEMPT["manifest"]}
    for source, read in (
        (CODECS["bundles"]["pushed"], lambda data: bundle.unpack(data, attempt)),
        ("".join(ATTEMPT["batches"]), split_batches),
    ):
        refused = 0
        for _ in range(3000):
            data = bytearray.fromhex(source)
            data[dice.randrange(len(data))] ^= dice.randrange(1, 256)
            try:
                for batch in read(memoryview(data)[: dice.choice([len(data), dice.randrange(len(data))])]):
                    assert hex_of(batch) in genuine
            except DamagedBatchError:
                refused += 1
        assert refused > 2500


def test_a_sets_digest():
    attempts = CODECS["attemptSet"]
    assert digest_of(bytes.fromhex("".join(attempts["attempts"]))) == attempts["digest"]


def test_frames():
    one, checksummed = CODECS["frame"], CODECS["checksummed"]
    message, payload = bytes.fromhex(one["message"]), bytes.fromhex(one["payload"])
    assert (frame.encode_head(one["type"], one["id"], message, len(payload)) + payload).hex() == checksummed[
        "frame"
    ]
    hello = Hello(version=1, features=[frame.CHECKSUM_FEATURE]).SerializeToString()
    assert frame.encode_head(frame.HELLO, 0, hello, 0).hex() == checksummed["hello"]
    for stream in (checksummed["hello"] + checksummed["frame"], CODECS["hello"] + one["bytes"]):
        assert frames_in(bytes.fromhex(stream))[1] == (one["type"], one["id"], message, payload)
    with pytest.raises(ValueError, match="checksum"):
        frames_in(bytes.fromhex(checksummed["hello"] + checksummed["frame"].replace("0a0173", "0a0174")))


def load(name, text):
    return Settings(sources.from_arguments(None, {f"spark.rss.{name}": text}))


def in_the_sdks_units(key, value):
    return round(1000 * value) if "duration" in key.type.expected else value


def test_settings_have_the_same_defaults():
    defaults = {name: in_the_sdks_units(KEYS[name], KEYS[name].default) for name in SETTINGS["defaults"]}
    assert defaults == SETTINGS["defaults"]


@pytest.mark.parametrize(("name", "text", "value"), SETTINGS["accepted"])
def test_setting_is_accepted(name, text, value):
    assert in_the_sdks_units(KEYS[name], load(name, text)[KEYS[name]]) == value


@pytest.mark.parametrize(("name", "text"), SETTINGS["refused"])
def test_setting_is_refused(name, text):
    with pytest.raises(ShoalError, match=f"rss.{name}"):
        load(name, text)


@pytest.mark.parametrize(("text", "meant"), SETTINGS["addresses"])
def test_address(text, meant):
    assert ",".join(map(str, load("master.address", text).masters)) == meant
