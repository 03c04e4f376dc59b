package io.shoal.spark.comet;

import io.shoal.spark.ShoalManager;
import io.shoal.spark.ShoalShuffleManager;
import io.shoal.spark.common.ShoalHandle;
import io.shoal.spark.common.Slice;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.sql.comet.execution.shuffle.CometShuffleDependency;
import org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager;

/**
 * The class for {@code spark.shuffle.manager} in a job with Apache DataFusion Comet, which plans its columnar shuffles
 * only under a subclass of its own manager. Comet writes and decodes those, Shoal stores them, and they fall back to
 * Comet's own files. Every other shuffle is left to the plain manager.
 */
public final class ShoalCometShuffleManager extends CometShuffleManager implements ShoalManager {
    private final CometApi comet = new CometApi();
    private final ShoalShuffleManager shoal;

    public ShoalCometShuffleManager(SparkConf conf, boolean isDriver) {
        super(conf);
        shoal = new ShoalShuffleManager(conf, isDriver);
    }

    @Override
    public <K, V, C> ShuffleHandle registerShuffle(int shuffleId, ShuffleDependency<K, V, C> dependency) {
        if (!(dependency instanceof CometShuffleDependency)) return shoal.registerShuffle(shuffleId, dependency);
        return shoal.register(dependency, super.registerShuffle(shuffleId, dependency));
    }

    @Override
    public <K, V> ShuffleWriter<K, V> getWriter(
            ShuffleHandle handle, long mapId, TaskContext context, ShuffleWriteMetricsReporter metrics) {
        if (!isColumnar(handle)) return shoal.getWriter(handle, mapId, context, metrics);
        if (!(handle instanceof ShoalHandle<?, ?, ?> ours)) return super.getWriter(handle, mapId, context, metrics);
        ShuffleWriter<K, V> toFile = super.getWriter(ours.builtIn(), mapId, context, metrics);
        return new BatchWriter<>(ours, toFile, shuffleBlockResolver(), shoal, context, metrics);
    }

    @Override
    public <K, C> ShuffleReader<K, C> getReader(
            ShuffleHandle handle,
            int fromMap,
            int toMap,
            int fromPartition,
            int toPartition,
            TaskContext context,
            ShuffleReadMetricsReporter metrics) {
        if (!isColumnar(handle)) {
            return shoal.getReader(handle, fromMap, toMap, fromPartition, toPartition, context, metrics);
        }
        if (!(handle instanceof ShoalHandle<?, ?, ?> ours)) {
            return super.getReader(handle, fromMap, toMap, fromPartition, toPartition, context, metrics);
        }
        var slice = new Slice(fromMap, toMap, fromPartition, toPartition);
        @SuppressWarnings("unchecked") // Comet asks for batches.
        var reader = (ShuffleReader<K, C>) new BatchReader(comet, ours, shoal.link(), slice, context, metrics);
        return reader;
    }

    @Override
    public boolean unregisterShuffle(int shuffleId) {
        shoal.unregisterShuffle(shuffleId);
        return super.unregisterShuffle(shuffleId);
    }

    @Override
    public void stop() {
        try {
            shoal.stop();
        } finally {
            super.stop();
        }
    }

    @Override
    public boolean allOutputIsInShoal() {
        return shoal.allOutputIsInShoal();
    }

    private static boolean isColumnar(ShuffleHandle handle) {
        return ((BaseShuffleHandle<?, ?, ?>) handle).dependency() instanceof CometShuffleDependency;
    }
}
