package io.shoal.flink.read;

import io.shoal.flink.common.Connection;
import io.shoal.flink.common.ShoalDescriptor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.executiongraph.ExecutionAttemptID;
import org.apache.flink.runtime.executiongraph.ExecutionGraphID;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;
import org.apache.flink.runtime.io.network.partition.ResultPartitionManager;
import org.apache.flink.runtime.io.network.partition.consumer.SingleInputGate;
import org.apache.flink.runtime.jobgraph.JobVertexID;
import org.apache.flink.runtime.scheduler.strategy.ExecutionVertexID;
import org.apache.flink.runtime.shuffle.NettyShuffleDescriptor;
import org.apache.flink.runtime.shuffle.NettyShuffleDescriptor.LocalExecutionPartitionConnectionInfo;
import org.apache.flink.runtime.shuffle.ShuffleIOOwnerContext;

/**
 * Shoal's part in one of Flink's own input gates. Each partition in Shoal appears to the gate as a local one, so a gate
 * can mix them with partitions that fell back, and Flink itself counts their ends and merges their watermarks.
 */
public final class ShoalInput {
    private static final JobVertexID STAND_IN = new JobVertexID();

    private final ShuffleIOOwnerContext owner;
    private final ResourceID taskManager;
    private final ResultPartitionManager manager;
    private final Connection connection;
    /** A stand-in's id must differ from those that other gates of this TaskManager have for the same partition. */
    private final ExecutionAttemptID localProducer =
            new ExecutionAttemptID(new ExecutionGraphID(), new ExecutionVertexID(STAND_IN, 0), 0);

    private final Map<ResultPartitionID, ShoalDescriptor> standIns = new HashMap<>();
    private SingleInputGate gate;
    private Fetcher fetcher;
    private boolean closed;

    public ShoalInput(
            ShuffleIOOwnerContext owner,
            ResourceID taskManager,
            ResultPartitionManager manager,
            Connection connection) {
        this.owner = owner;
        this.taskManager = taskManager;
        this.manager = manager;
        this.connection = connection;
    }

    public static boolean isStandIn(ResultPartitionID partition) {
        return partition.getProducerId().getJobVertexId().equals(STAND_IN);
    }

    /** Gives what the gate should be told in place of this partition. */
    public synchronized NettyShuffleDescriptor standIn(ShoalDescriptor partition) {
        var id = new ResultPartitionID(partition.getResultPartitionID().getPartitionId(), localProducer);
        if (!closed && standIns.put(id, partition) == null && fetcher != null) register(id, partition);
        return new NettyShuffleDescriptor(taskManager, LocalExecutionPartitionConnectionInfo.INSTANCE, id);
    }

    public synchronized void attach(SingleInputGate made) {
        gate = made;
        fetcher = new Fetcher(owner, gate, connection);
        standIns.forEach(this::register);
        gate.getCloseFuture().thenRun(this::close);
    }

    /** A consumer that shares a pipelined region with its producer starts before that has finished. */
    public void addLate(ShoalDescriptor partition) throws IOException, InterruptedException {
        gate.updateInputChannel(taskManager, standIn(partition));
    }

    private void register(ResultPartitionID id, ShoalDescriptor partition) {
        try {
            manager.registerResultPartition(new StandInPartition(id, partition, manager, fetcher));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private synchronized void close() {
        closed = true;
        fetcher.close();
        for (ResultPartitionID id : standIns.keySet()) manager.releasePartition(id, null);
    }
}
