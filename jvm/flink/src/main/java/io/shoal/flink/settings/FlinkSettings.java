package io.shoal.flink.settings;

import com.google.common.base.Joiner;
import io.shoal.client.FallbackPolicy;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.settings.EngineSettings;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import java.time.Duration;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import org.apache.flink.configuration.BatchExecutionOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.RpcOptions;
import org.apache.flink.configuration.SecurityOptions;

/** The client's settings, from the configuration of a Flink cluster. */
public final class FlinkSettings {
    private static final String COMPRESS = "taskmanager.network.batch-shuffle.compression.enabled";
    private static final String OLD_COMPRESS = "taskmanager.network.blocking-shuffle.compression.enabled";
    static final String CODEC = "taskmanager.network.compression.codec";
    private static final long HEAP_BYTES = 16 << 20;
    private static final long BATCH_BYTES = 512 << 10;

    private final Configuration config;
    private final Settings settings;

    private FlinkSettings(Configuration config) {
        this.config = config;
        settings = parse(config.toMap());
        // Whoever has Flink encrypt its traffic must not lose that unawares.
        if (SecurityOptions.isInternalSSLEnabled(config)
                && !settings.usesTls()
                && !settings.isSet(Keys.TLS)
                && policy() != FallbackPolicy.ALWAYS) {
            throw new ShoalException(
                    Code.INVALID_CONFIG,
                    "Flink encrypts its internal traffic, but shuffles would go to Shoal in plain text: set shoal.tls.ca.file, or shoal.tls.enabled to true or false");
        }
    }

    public static FlinkSettings forTaskManager(Configuration config) {
        return new FlinkSettings(config);
    }

    public static FlinkSettings forJobManager(Configuration config) {
        var made = new FlinkSettings(config);
        // The client then gives up, with its reason, before a registration's deadline.
        long patienceMs = Math.min(
                made.registrationDeadline().toMillis() * 7 / 8,
                made.settings.get(Keys.RPC_TIMEOUT).toMillis());
        made.settings.setIfMissing(Keys.RPC_TIMEOUT, RpcOptions.ASK_TIMEOUT_DURATION.key(), patienceMs + "ms");
        UnusedSettings.report(config.toMap(), made.settings);
        return made;
    }

    public Settings client() {
        return settings;
    }

    /** Gives the settings of a client that knows these masters too from its start. */
    public Settings client(String masters) {
        Map<String, String> entries = new HashMap<>(config.toMap());
        entries.keySet().removeIf(key -> key.equalsIgnoreCase(EngineSettings.PREFIX + Keys.MASTER_ADDRESS.name()));
        entries.put(EngineSettings.MASTER, Joiner.on(',').join(settings.masters()) + "," + masters);
        return parse(entries);
    }

    public FallbackPolicy policy() {
        return settings.get(FallbackPolicy.KEY);
    }

    public boolean recoversJobs() {
        return config.get(BatchExecutionOptions.JOB_RECOVERY_ENABLED);
    }

    /** Flink fails a task whose partitions are not registered within its timeout for calls. */
    public Duration registrationDeadline() {
        return config.get(RpcOptions.ASK_TIMEOUT_DURATION).multipliedBy(9).dividedBy(10);
    }

    /** Gives nothing for a codec that Shoal does not have. */
    static Optional<String> flinksCodec(Map<String, String> entries) {
        if (entries.getOrDefault(COMPRESS, entries.getOrDefault(OLD_COMPRESS, "true"))
                .equalsIgnoreCase("false")) return Optional.of("none");
        return Optional.of(entries.getOrDefault(CODEC, "lz4").toLowerCase(Locale.ROOT))
                .filter(name -> name.matches("lz4|zstd|none"));
    }

    private static Settings parse(Map<String, String> entries) {
        Settings parsed = EngineSettings.parse(entries.entrySet(), FallbackPolicy.KEY);
        parsed.setIfMissing(Keys.CODEC, CODEC, flinksCodec(entries).orElse("lz4"));
        // Records gather in Flink's network buffers, so the heap holds only what is on its way.
        long heapBytes = parsed.isSet(Keys.PUSH_MEMORY)
                ? parsed.get(Keys.PUSH_MEMORY)
                : Math.max(HEAP_BYTES, 8 * parsed.get(Keys.BATCH_BYTES));
        parsed.setIfMissing(Keys.PUSH_MEMORY, Keys.PUSH_MEMORY.name(), heapBytes / 1024 + "k");
        // Flink hands over whole buffers, and both sides spend less on batches that hold many of them.
        long batchBytes = Math.min(BATCH_BYTES, heapBytes / 8);
        parsed.setIfMissing(Keys.BATCH_BYTES, Keys.BATCH_BYTES.name(), batchBytes / 1024 + "k");
        return parsed;
    }
}
