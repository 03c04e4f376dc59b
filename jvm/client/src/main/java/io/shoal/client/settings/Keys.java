package io.shoal.client.settings;

import static io.shoal.client.settings.ValueType.FLAG;
import static io.shoal.client.settings.ValueType.duration;
import static io.shoal.client.settings.ValueType.integer;
import static io.shoal.client.settings.ValueType.oneOf;
import static io.shoal.client.settings.ValueType.size;

import com.google.common.collect.ImmutableList;
import com.google.common.net.HostAndPort;
import io.shoal.client.wire.Codec;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** The client's settings. docs/configuration.md explains them, and shared vectors keep them equal to the SDK's. */
public final class Keys {
    public enum WriterMode {
        AUTO,
        HASH,
        SORT
    }

    private static final int ANY = Integer.MAX_VALUE;
    private static final List<Key<?>> ALL = new ArrayList<>();

    public static final Key<List<HostAndPort>> MASTER_ADDRESS =
            key("master.address", AddressTypes.ADDRESSES, "127.0.0.1:9097");
    public static final Key<List<HostAndPort>> GROUP_HOSTS =
            key("ha.master.hosts", AddressTypes.ADDRESSES, "127.0.0.1");
    public static final Key<String> MASTER_HOST = key("master.host", AddressTypes.HOST, "127.0.0.1");
    public static final Key<Integer> MASTER_PORT = key("master.port", AddressTypes.PORT, "9097");

    public static final Key<Long> BATCH_BYTES = key("push.data.buffer.size", size("1k", "4m"), "64k");
    public static final Key<Integer> QUEUE_CAPACITY = key("push.data.queue.capacity", integer(1, ANY), "512");
    public static final Key<Integer> PUSHES_IN_FLIGHT = key("push.data.maxReqsInFlight", integer(1, 4096), "32");
    public static final Key<Boolean> REPLICATE = key("push.data.replicate", FLAG, "true");
    public static final Key<Integer> MIN_COPIES = key("push.data.minCopies", integer(1, 2), "1");
    public static final Key<Long> PUSH_MEMORY = key("push.memory", size("0", "8192t"), "128m");
    public static final Key<Long> MERGE_BYTES = key("merge.push.data.threshold", size("0", "8m"), "1m");
    public static final Key<WriterMode> WRITER_MODE = key("shuffle.writer.mode", oneOf(WriterMode.values()), "auto");
    public static final Key<Boolean> REPORT_KEYS = key("shuffle.reportKeys", FLAG, "false");
    public static final Key<Codec> CODEC = key("compression.codec", oneOf(Codec.values()), "lz4");
    public static final Key<Integer> ZSTD_LEVEL = key("compression.zstd.level", integer(-131_072, 22), "1");
    public static final Key<Duration> PUSH_TIMEOUT = key("limit.inflight.timeout", duration(1), "240s");
    public static final Key<Duration> BUSY_BACKOFF = key("limit.inflight.sleep.delta", duration(1), "50ms");
    public static final Key<Duration> REVIVE_BACKOFF = key("driver.revive.waitMs", duration(1), "1s");
    public static final Key<Integer> RESENDS_AT_ONCE = key("pushdata.retry.thread.num", integer(1, ANY), "8");

    public static final Key<Duration> FETCH_TIMEOUT = key("fetch.chunk.timeout", duration(1), "120s");
    public static final Key<Integer> FETCHES_IN_FLIGHT = key("fetch.chunk.maxReqsInFlight", integer(1, 64), "3");
    public static final Key<Duration> WINNER_TIMEOUT = key("stage.end.timeout", duration(0), "120s");

    public static final Key<Integer> PLACEMENT_RETRIES = key("register.shuffle.max.retry", integer(0, ANY), "3");
    public static final Key<Duration> AVOID_FOR = key("get.blacklist.delay", duration(0), "30s");
    public static final Key<Duration> REMOVE_DELAY = key("remove.shuffle.delay", duration(0), "0s");
    public static final Key<Duration> RPC_TIMEOUT = key("rpc.timeout", duration(1), "60s");
    public static final Key<Integer> RPC_PARALLELISM = key("rpc.max.parallelism", integer(1, ANY), "1024");
    public static final Key<Integer> CONNECTIONS = key("rpc.io.numConnectionsPerPeer", integer(1, 1024), "1");
    public static final Key<Integer> IO_THREADS = key("data.io.threads", integer(1, 1024), "8");

    public static final Key<String> TOKEN = key("auth.token", ValueType.TEXT, "");
    public static final Key<String> TOKEN_FILE = key("auth.token.file", ValueType.TEXT, "");
    public static final Key<Boolean> TLS = key("tls.enabled", FLAG, "false");
    public static final Key<String> TLS_CERT = key("tls.cert.file", ValueType.TEXT, "");
    public static final Key<String> TLS_KEY = key("tls.key.file", ValueType.TEXT, "");
    public static final Key<String> TLS_CA = key("tls.ca.file", ValueType.TEXT, "");
    public static final Key<String> TLS_SERVER_NAME = key("tls.serverName", AddressTypes.HOST, "localhost");

    public static final Key<String> HOST_ID = key("host.id", ValueType.TEXT, "");
    public static final Key<String> RACK = key("worker.rack", ValueType.TEXT, "");

    private Keys() {}

    static List<Key<?>> all() {
        return ImmutableList.copyOf(ALL);
    }

    private static <T> Key<T> key(String name, ValueType<T> type, String defaultText) {
        var key = new Key<>(name, type, defaultText);
        ALL.add(key);
        return key;
    }
}
