package io.shoal.flink.read;

import io.shoal.flink.common.BlockingPartition;
import io.shoal.flink.common.ShoalDescriptor;
import java.nio.ByteBuffer;
import org.apache.flink.runtime.event.AbstractEvent;
import org.apache.flink.runtime.io.network.partition.BufferAvailabilityListener;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;
import org.apache.flink.runtime.io.network.partition.ResultPartitionManager;
import org.apache.flink.runtime.io.network.partition.ResultSubpartitionIndexSet;
import org.apache.flink.runtime.io.network.partition.ResultSubpartitionView;

/** What a local channel finds when it asks its TaskManager for a partition that is in Shoal. */
final class StandInPartition extends BlockingPartition {
    private final ShoalDescriptor partition;
    private final Fetcher fetcher;

    StandInPartition(ResultPartitionID id, ShoalDescriptor partition, ResultPartitionManager manager, Fetcher fetcher) {
        super("Shoal", 0, id, 0, 0, manager);
        this.partition = partition;
        this.fetcher = fetcher;
    }

    @Override
    public ResultSubpartitionView createSubpartitionView(
            ResultSubpartitionIndexSet subpartitions, BufferAvailabilityListener channel) {
        var view = new ChannelView(partition, subpartitions, channel, fetcher::start);
        fetcher.add(view);
        return view;
    }

    @Override
    public void emitRecord(ByteBuffer record, int subpartition) {
        throw readOnly();
    }

    @Override
    public void broadcastRecord(ByteBuffer record) {
        throw readOnly();
    }

    @Override
    public void broadcastEvent(AbstractEvent event, boolean isPriority) {
        throw readOnly();
    }

    private static UnsupportedOperationException readOnly() {
        return new UnsupportedOperationException("a finished partition takes no more");
    }
}
