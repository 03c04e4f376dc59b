package io.shoal.spark.common;

import java.io.Serializable;

/** One of Spark's shuffles, with what it takes to create Shoal's. */
public final class Shape implements Serializable {
    private static final long serialVersionUID = 1;

    private final int shuffleId;
    private final int maps;
    private final int partitions;

    public Shape(int shuffleId, int maps, int partitions) {
        this.shuffleId = shuffleId;
        this.maps = maps;
        this.partitions = partitions;
    }

    public int shuffleId() {
        return shuffleId;
    }

    public int maps() {
        return maps;
    }

    public int partitions() {
        return partitions;
    }
}
