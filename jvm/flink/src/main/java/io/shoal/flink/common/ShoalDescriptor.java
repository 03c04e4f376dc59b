package io.shoal.flink.common;

import io.shoal.client.AttemptId;
import java.util.Optional;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;
import org.apache.flink.runtime.shuffle.ShuffleDescriptor;

/** One attempt's result partition in Shoal. Flink gives a consumer those of the attempts that it has let win. */
public final class ShoalDescriptor implements ShuffleDescriptor {
    private static final long serialVersionUID = 1;

    private final ResultPartitionID partition;
    private final ShuffleRef shuffle;
    private final AttemptId attempt;

    public ShoalDescriptor(ResultPartitionID partition, ShuffleRef shuffle, AttemptId attempt) {
        this.partition = partition;
        this.shuffle = shuffle;
        this.attempt = attempt;
    }

    public ShuffleRef shuffle() {
        return shuffle;
    }

    public AttemptId attempt() {
        return attempt;
    }

    public int map() {
        return partition.getPartitionId().getPartitionNumber();
    }

    @Override
    public ResultPartitionID getResultPartitionID() {
        return partition;
    }

    /** With no TaskManager named, Flink keeps the partition when its producer's TaskManager goes. */
    @Override
    public Optional<ResourceID> storesLocalResourcesOn() {
        return Optional.empty();
    }
}
