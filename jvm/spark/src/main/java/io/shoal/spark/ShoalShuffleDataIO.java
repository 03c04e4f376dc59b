package io.shoal.spark;

import io.shoal.spark.common.MapOutputs;
import io.shoal.spark.fallback.ShuffleTracking;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.shuffle.api.ShuffleDriverComponents;
import org.apache.spark.shuffle.sort.io.LocalDiskShuffleDataIO;
import org.apache.spark.shuffle.sort.io.LocalDiskShuffleDriverComponents;

/**
 * The class for {@code spark.shuffle.sort.io.plugin.class}. It tells Spark when map output outlives executors. In all
 * else it is Spark's own, and so it also serves a job that chooses another shuffle manager.
 */
public final class ShoalShuffleDataIO extends LocalDiskShuffleDataIO {
    public ShoalShuffleDataIO(SparkConf conf) {
        super(conf);
    }

    @Override
    public ShuffleDriverComponents driver() {
        SparkConf conf = SparkEnv.get().conf();
        // Defaults that were written for Shoal may turn it off, and under another manager Spark would then not start.
        if (ShuffleTracking.isNeeded(conf)) conf.set(ShuffleTracking.ENABLED, "true");
        return new DriverComponents();
    }

    public static final class DriverComponents extends LocalDiskShuffleDriverComponents {
        @Override
        public void removeShuffle(int shuffleId, boolean blocking) {
            // Spark would ask an external shuffle service to delete them, at a host that does not exist.
            if (SparkEnv.get().blockManager().externalShuffleServiceEnabled())
                MapOutputs.unregisterAllInShoal(shuffleId);
            super.removeShuffle(shuffleId, blocking);
        }

        /** Spark asks from 3.5 on, whenever it loses an executor. */
        public boolean supportsReliableStorage() {
            Object manager = SparkEnv.get().shuffleManager();
            return manager instanceof ShoalManager shoal && shoal.allOutputIsInShoal();
        }
    }
}
