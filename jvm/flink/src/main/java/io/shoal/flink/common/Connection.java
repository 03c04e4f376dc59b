package io.shoal.flink.common;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import io.shoal.client.ShoalClient;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.Shuffle;
import io.shoal.client.Task;
import io.shoal.client.settings.Settings;
import io.shoal.flink.settings.FlinkSettings;
import java.time.Duration;
import java.util.function.Supplier;

/** One process's client. It is made when a job first needs it, so a cluster with no blocking partitions never calls Shoal. */
public final class Connection implements AutoCloseable {
    private final FlinkSettings settings;
    private final Cache<String, Shuffle> opened = CacheBuilder.newBuilder()
            .maximumSize(256)
            .expireAfterAccess(Duration.ofMinutes(1))
            .build();
    private ShoalClient client;
    private boolean closed;

    public Connection(FlinkSettings settings) {
        this.settings = settings;
    }

    public FlinkSettings settings() {
        return settings;
    }

    public ShoalClient client() {
        return client(settings::client);
    }

    public Shuffle open(ShuffleRef shuffle, Task task) {
        Shuffle known = opened.getIfPresent(shuffle.id());
        if (known != null) return known;
        // No lock is held meanwhile, so that each task's wait ends with its own cancellation.
        Shuffle fresh = client(() -> settings.client(shuffle.masters())).openShuffle(shuffle.handle(), task);
        opened.put(shuffle.id(), fresh);
        return fresh;
    }

    @Override
    public synchronized void close() {
        closed = true;
        if (client != null) client.close();
    }

    private synchronized ShoalClient client(Supplier<Settings> source) {
        if (closed) throw new ShoalException(Code.CLOSED, "the shuffle service is closed");
        if (client == null) client = new ShoalClient(source.get());
        return client;
    }
}
