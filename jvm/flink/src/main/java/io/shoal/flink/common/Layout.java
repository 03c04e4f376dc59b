package io.shoal.flink.common;

import java.io.Serializable;
import java.util.Objects;
import org.apache.flink.runtime.shuffle.PartitionDescriptor;

/** How the subpartitions of one of Flink's results lie in the partitions of a shuffle. A producer is a map. */
public final class Layout implements Serializable {
    private static final long serialVersionUID = 1;
    /** An edge that Flink has made pointwise late keeps all of its subpartitions, and its producers then share them. */
    private static final int MAX_POINTWISE_PARTITIONS = 65_536;

    private final Kind kind;
    private final int maps;
    private final int subpartitions;
    private final boolean keepsSizes;

    private Layout(Kind kind, int maps, int subpartitions, boolean keepsSizes) {
        this.kind = kind;
        this.maps = maps;
        this.subpartitions = subpartitions;
        this.keepsSizes = keepsSizes;
    }

    public Kind kind() {
        return kind;
    }

    public int maps() {
        return maps;
    }

    /** Says whether one more partition holds each producer's subpartition sizes, which job recovery asks for. */
    public boolean keepsSizes() {
        return keepsSizes;
    }

    public enum Kind {
        /** The producers share a partition for each subpartition, so a consumer reads one run of partitions. */
        ALL_TO_ALL,
        /** Each producer has partitions of its own, or else a whole forward edge would lie on one worker. */
        POINTWISE,
        /** All subpartitions are alike, so one partition stands for them. */
        BROADCAST
    }

    public static Layout of(PartitionDescriptor partition, boolean keepsSizes) {
        long apart = (long) partition.getTotalNumberOfPartitions() * partition.getNumberOfSubpartitions();
        Kind spread = partition.isAllToAllDistribution()
                        || (apart > MAX_POINTWISE_PARTITIONS && partition.getNumberOfSubpartitions() > 1)
                ? Kind.ALL_TO_ALL
                : Kind.POINTWISE;
        return new Layout(
                partition.isBroadcast() ? Kind.BROADCAST : spread,
                partition.getTotalNumberOfPartitions(),
                partition.getNumberOfSubpartitions(),
                keepsSizes);
    }

    /** Gives how many of a producer's subpartitions are stored. */
    public int storedSubpartitions() {
        return kind == Kind.BROADCAST ? 1 : subpartitions;
    }

    public int partitionOf(int map, int subpartition) {
        return switch (kind) {
            case ALL_TO_ALL -> subpartition;
            case POINTWISE -> map * subpartitions + subpartition;
            case BROADCAST -> 0;
        };
    }

    public int sizesPartition() {
        return partitionOf(maps - 1, subpartitions - 1) + 1;
    }

    public int partitions() {
        return sizesPartition() + (keepsSizes ? 1 : 0);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Layout that
                && kind == that.kind
                && maps == that.maps
                && subpartitions == that.subpartitions
                && keepsSizes == that.keepsSizes;
    }

    @Override
    public int hashCode() {
        return Objects.hash(kind, maps, subpartitions, keepsSizes);
    }
}
