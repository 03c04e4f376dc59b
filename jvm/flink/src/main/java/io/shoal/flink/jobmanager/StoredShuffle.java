package io.shoal.flink.jobmanager;

import io.shoal.client.AttemptId;
import io.shoal.client.Shuffle;
import io.shoal.flink.common.Layout;
import io.shoal.flink.common.ShoalDescriptor;
import io.shoal.flink.common.ShuffleRef;
import java.util.HashMap;
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;
import org.apache.flink.runtime.jobgraph.IntermediateDataSetID;

/** A shuffle in Shoal, and the partitions in it that Flink has not released. {@link JobShuffles} guards it. */
final class StoredShuffle {
    /** The producers of a pointwise result may differ in their number of subpartitions, and then need two shuffles. */
    record Purpose(IntermediateDataSetID result, Layout layout) {}

    final Purpose purpose;
    final Shuffle shuffle;
    final ShuffleRef ref;
    final HashMap<ResultPartitionID, AttemptId> attempts = new HashMap<>();

    StoredShuffle(JobID job, Purpose purpose, Shuffle shuffle, String masters) {
        this.purpose = purpose;
        this.shuffle = shuffle;
        ref = new ShuffleRef(job, shuffle.id(), shuffle.handle(), masters, purpose.layout);
    }

    ShoalDescriptor add(ResultPartitionID partition, AttemptId attempt) {
        attempts.put(partition, attempt);
        return new ShoalDescriptor(partition, ref, attempt);
    }
}
