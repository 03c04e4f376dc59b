package io.shoal.spark.common;

import org.apache.spark.ShuffleDependency;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.shuffle.ShuffleHandle;

/** It names no shuffle of Shoal's: Spark may release a shuffle and then use it again, so tasks ask the driver. */
public final class ShoalHandle<K, V, C> extends BaseShuffleHandle<K, V, C> {
    private static final long serialVersionUID = 1;

    /** The dependency's RDD does not travel to executors. */
    private final Shape shape;

    private final ShuffleHandle builtIn;

    public ShoalHandle(int shuffleId, ShuffleDependency<K, V, C> dependency, ShuffleHandle builtIn) {
        super(shuffleId, dependency);
        this.builtIn = builtIn;
        shape = new Shape(
                shuffleId,
                dependency.rdd().getNumPartitions(),
                dependency.partitioner().numPartitions());
    }

    /** Gives the handle by which Spark's own shuffle would write it. */
    public ShuffleHandle builtIn() {
        return builtIn;
    }

    public Shape shape() {
        return shape;
    }
}
