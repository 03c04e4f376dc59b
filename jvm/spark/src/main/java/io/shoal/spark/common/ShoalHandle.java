package io.shoal.spark.common;

import org.apache.spark.ShuffleDependency;
import org.apache.spark.shuffle.BaseShuffleHandle;

/** It names no shuffle of Shoal's: Spark may release a shuffle and then use it again, so tasks ask the driver. */
public final class ShoalHandle<K, V, C> extends BaseShuffleHandle<K, V, C> {
    private static final long serialVersionUID = 1;

    /** The dependency's RDD does not travel to executors. */
    private final Shape shape;

    public ShoalHandle(int shuffleId, ShuffleDependency<K, V, C> dependency) {
        super(shuffleId, dependency);
        shape = new Shape(
                shuffleId,
                dependency.rdd().getNumPartitions(),
                dependency.partitioner().numPartitions());
    }

    public Shape shape() {
        return shape;
    }
}
