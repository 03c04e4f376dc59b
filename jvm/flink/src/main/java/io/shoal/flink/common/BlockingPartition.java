package io.shoal.flink.common;

import java.util.concurrent.CompletableFuture;
import org.apache.flink.runtime.checkpoint.CheckpointException;
import org.apache.flink.runtime.io.network.partition.BufferAvailabilityListener;
import org.apache.flink.runtime.io.network.partition.ResultPartition;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;
import org.apache.flink.runtime.io.network.partition.ResultPartitionManager;
import org.apache.flink.runtime.io.network.partition.ResultPartitionType;
import org.apache.flink.runtime.io.network.partition.ResultSubpartitionView;

/** A partition that queues no buffers for consumers, and so has nothing to flush and no part in checkpoints. */
public abstract class BlockingPartition extends ResultPartition {
    protected BlockingPartition(
            String task,
            int index,
            ResultPartitionID id,
            int subpartitions,
            int keyGroups,
            ResultPartitionManager manager) {
        super(task, index, id, ResultPartitionType.BLOCKING, subpartitions, keyGroups, manager, null, null);
    }

    @Override
    protected final void setupInternal() {}

    @Override
    protected final void releaseInternal() {}

    @Override
    protected final ResultSubpartitionView createSubpartitionView(int index, BufferAvailabilityListener listener) {
        throw new UnsupportedOperationException("its subpartitions are in Shoal");
    }

    @Override
    public final int getNumberOfQueuedBuffers() {
        return 0;
    }

    @Override
    public final int getNumberOfQueuedBuffers(int subpartition) {
        return 0;
    }

    @Override
    public final long getSizeOfQueuedBuffersUnsafe() {
        return 0;
    }

    @Override
    public final CompletableFuture<?> getAvailableFuture() {
        return AVAILABLE;
    }

    @Override
    public final void flushAll() {}

    @Override
    public final void flush(int subpartition) {}

    @Override
    public final void alignedBarrierTimeout(long checkpoint) {}

    @Override
    public final void abortCheckpoint(long checkpoint, CheckpointException cause) {}
}
