package io.shoal.flink.settings;

import com.google.common.collect.ImmutableList;
import io.shoal.client.settings.EngineSettings;
import io.shoal.client.settings.Key;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Warns of settings that someone has chosen, and that a partition in Shoal does not heed. */
final class UnusedSettings {
    private static final Logger LOG = LoggerFactory.getLogger(UnusedSettings.class);
    private static final List<String> FLINKS = ImmutableList.of(
            "taskmanager.memory.framework.off-heap.batch-shuffle.size",
            "taskmanager.network.blocking-shuffle.type",
            "taskmanager.network.sort-shuffle.min-parallelism");
    private static final List<Key<?>> CLIENTS =
            ImmutableList.of(Keys.REMOVE_DELAY, Keys.RPC_PARALLELISM, Keys.WINNER_TIMEOUT);

    private UnusedSettings() {}

    static void report(Map<String, String> entries, Settings settings) {
        for (String key : FLINKS) {
            if (entries.containsKey(key)) LOG.warn("{} has no effect on partitions that go through Shoal", key);
        }
        for (Key<?> key : CLIENTS) {
            if (settings.isSet(key)) LOG.warn("{}{} has no effect in Flink", EngineSettings.PREFIX, key.name());
        }
        String used = settings.get(Keys.CODEC).name().toLowerCase(Locale.ROOT);
        Optional<String> flinks = FlinkSettings.flinksCodec(entries);
        boolean chosen = entries.containsKey(FlinkSettings.CODEC) || flinks.equals(Optional.of("none"));
        if (chosen && !flinks.equals(Optional.of(used))) {
            LOG.warn(
                    "Flink's choice of compression has no effect on partitions that go through Shoal. Their codec is {}, and shoal.compression.codec may choose lz4, zstd or none",
                    used);
        }
    }
}
