"""The client's keys. Shared vectors keep them equal to the other clients'."""

from typing import Any, Generic, TypeVar

from shoal.settings.values import (
    ADDRESSES,
    FLAG,
    HOST,
    PATH,
    PORT,
    TEXT,
    ValueType,
    duration,
    integer,
    one_of,
    size,
)

T = TypeVar("T")


class Key(Generic[T]):
    def __init__(self, name: str, value_type: ValueType[T], default: str) -> None:
        self.name = name
        self.type = value_type
        self.default = value_type.parse(default)
        ALL.append(self)


ALL: list[Key[Any]] = []

MASTER_ADDRESS = Key("master.address", ADDRESSES, "127.0.0.1")
GROUP_HOSTS = Key("ha.master.hosts", ADDRESSES, "127.0.0.1")
MASTER_HOST = Key("master.host", HOST, "127.0.0.1")
MASTER_PORT = Key("master.port", PORT, "9097")
ABOUT_MASTER: tuple[Key[Any], ...] = (MASTER_ADDRESS, GROUP_HOSTS, MASTER_HOST, MASTER_PORT)

BATCH_BYTES = Key("push.data.buffer.size", size("1k", "4m"), "64k")
QUEUE_CAPACITY = Key("push.data.queue.capacity", integer(1), "512")
PUSHES_IN_FLIGHT = Key("push.data.maxReqsInFlight", integer(1, 4096), "32")
REPLICATE = Key("push.data.replicate", FLAG, "true")
MIN_COPIES = Key("push.data.minCopies", integer(1, 2), "1")
PUSH_MEMORY = Key("push.memory", size("0", "8192t"), "128m")
MERGE_BYTES = Key("merge.push.data.threshold", size("0", "8m"), "1m")
REPORT_KEYS = Key("shuffle.reportKeys", FLAG, "false")
CODEC = Key("compression.codec", one_of("lz4", "zstd", "none"), "lz4")
ZSTD_LEVEL = Key("compression.zstd.level", integer(-131_072, 22), "1")
PUSH_TIMEOUT = Key("limit.inflight.timeout", duration(1), "240s")
BUSY_BACKOFF = Key("limit.inflight.sleep.delta", duration(1), "50ms")
REVIVE_BACKOFF = Key("driver.revive.waitMs", duration(1), "1s")
RESENDS_AT_ONCE = Key("pushdata.retry.thread.num", integer(1), "8")

FETCH_TIMEOUT = Key("fetch.chunk.timeout", duration(1), "120s")
FETCHES_IN_FLIGHT = Key("fetch.chunk.maxReqsInFlight", integer(1, 64), "3")
WINNER_TIMEOUT = Key("stage.end.timeout", duration(0), "120s")

PLACEMENT_RETRIES = Key("register.shuffle.max.retry", integer(0), "3")
AVOID_FOR = Key("get.blacklist.delay", duration(0), "30s")
RPC_TIMEOUT = Key("rpc.timeout", duration(1), "60s")
FLUSH_TIMEOUT = Key("flush.timeout", duration(1), "240s")

TOKEN = Key("auth.token", TEXT, "")
TOKEN_FILE = Key("auth.token.file", PATH, "")
TLS = Key("tls.enabled", FLAG, "false")
TLS_CERT = Key("tls.cert.file", PATH, "")
TLS_KEY = Key("tls.key.file", PATH, "")
TLS_CA = Key("tls.ca.file", PATH, "")
TLS_SERVER_NAME = Key("tls.serverName", HOST, "localhost")

HOST_ID = Key("host.id", TEXT, "")
RACK = Key("worker.rack", TEXT, "")

# Other clients use these. They are checked here as they are there, and then said to have no effect.
UNUSED: tuple[Key[Any], ...] = (
    Key("shuffle.writer.mode", one_of("auto", "hash", "sort"), "auto"),
    Key("remove.shuffle.delay", duration(0), "0s"),
    Key("rpc.max.parallelism", integer(1), "1024"),
    Key("rpc.io.numConnectionsPerPeer", integer(1, 1024), "1"),
    Key("data.io.threads", integer(1, 1024), "8"),
)
