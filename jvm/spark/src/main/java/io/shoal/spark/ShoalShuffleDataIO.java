package io.shoal.spark;

import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.shuffle.api.ShuffleDataIO;
import org.apache.spark.shuffle.api.ShuffleDriverComponents;
import org.apache.spark.shuffle.api.ShuffleExecutorComponents;

/** The class for {@code spark.shuffle.sort.io.plugin.class}. It tells Spark that map output outlives executors. */
public final class ShoalShuffleDataIO implements ShuffleDataIO {
    public ShoalShuffleDataIO(SparkConf conf) {
        SparkSettings.requireManager(conf);
    }

    @Override
    public ShuffleDriverComponents driver() {
        return new ShuffleDriverComponents() {
            @Override
            public Map<String, String> initializeApplication() {
                return Map.of();
            }

            @Override
            public void cleanupApplication() {
                // The manager deletes the application when it stops.
            }

            @Override
            public void removeShuffle(int shuffleId, boolean blocking) {
                // This is what makes Spark call unregisterShuffle on the driver and on every executor.
                SparkEnv.get().blockManager().master().removeShuffle(shuffleId, blocking);
            }

            @Override
            public boolean supportsReliableStorage() {
                return true;
            }
        };
    }

    @Override
    public ShuffleExecutorComponents executor() {
        throw new UnsupportedOperationException("only Spark's own shuffle writers use these, and Shoal replaces them");
    }
}
