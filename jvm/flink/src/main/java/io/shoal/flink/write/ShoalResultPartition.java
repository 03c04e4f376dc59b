package io.shoal.flink.write;

import io.shoal.flink.common.BlockingPartition;
import io.shoal.flink.common.Connection;
import io.shoal.flink.common.Layout;
import io.shoal.flink.common.ShoalDescriptor;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.ByteBuffer;
import java.util.LinkedList;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.runtime.deployment.ResultPartitionDeploymentDescriptor;
import org.apache.flink.runtime.event.AbstractEvent;
import org.apache.flink.runtime.execution.CancelTaskException;
import org.apache.flink.runtime.io.network.NettyShuffleEnvironment;
import org.apache.flink.runtime.io.network.api.EndOfData;
import org.apache.flink.runtime.io.network.api.EndOfPartitionEvent;
import org.apache.flink.runtime.io.network.api.StopMode;
import org.apache.flink.runtime.io.network.api.serialization.EventSerializer;
import org.apache.flink.runtime.io.network.buffer.Buffer.DataType;

/** One producer's output. It is not registered with the TaskManager, which may therefore go once the task has finished. */
public final class ShoalResultPartition extends BlockingPartition {
    private final ShoalDescriptor descriptor;
    private final Layout layout;
    private final NettyShuffleEnvironment netty;
    private final Connection connection;
    private PieceWriter pieces;
    private Gatherer gatherer;
    private boolean dataHasEnded;
    private volatile boolean failed;

    public ShoalResultPartition(
            String task,
            int index,
            ResultPartitionDeploymentDescriptor output,
            NettyShuffleEnvironment netty,
            Connection connection) {
        super(
                task,
                index,
                output.getShuffleDescriptor().getResultPartitionID(),
                output.getNumberOfSubpartitions(),
                output.getMaxParallelism(),
                netty.getResultPartitionManager());
        this.netty = netty;
        this.connection = connection;
        descriptor = (ShoalDescriptor) output.getShuffleDescriptor();
        layout = descriptor.shuffle().layout();
        // The record writer then numbers its watermarks, for consumers that read several subpartitions.
        isNumberOfPartitionConsumerUndefined(output.isNumberOfPartitionConsumerUndefined());
    }

    /** It takes no more buffers than Flink's own partition would, so Flink's sums of network memory still hold. */
    @Override
    public void setup() throws IOException {
        int stored = layout.storedSubpartitions();
        int buffers = Math.min(stored, netty.getConfiguration().sortShuffleMinBuffers());
        int segmentBytes = netty.getConfiguration().networkBufferSize();
        bufferPool =
                netty.getNetworkBufferPool().createBufferPool(buffers, buffers, numSubpartitions, Integer.MAX_VALUE, 0);
        pieces = new PieceWriter(descriptor, connection, segmentBytes, this::checkWanted, this::count);
        var segments = new LinkedList<MemorySegment>();
        try {
            while (segments.size() < buffers) segments.add(bufferPool.requestMemorySegmentBlocking());
        } catch (InterruptedException cancelled) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("The task was interrupted as it waited for network buffers");
        } finally {
            if (segments.size() < buffers) segments.forEach(bufferPool::recycle);
        }
        gatherer = buffers == stored ? new HashGatherer(segments, pieces) : new SortGatherer(segments, stored, pieces);
    }

    /** On a broadcast edge only latency markers come this way, and they then reach every consumer in place of one. */
    @Override
    public void emitRecord(ByteBuffer record, int subpartition) throws IOException {
        checkInProduceState();
        gatherer.add(record, layout.kind() == Layout.Kind.BROADCAST ? 0 : subpartition);
    }

    @Override
    public void broadcastRecord(ByteBuffer record) throws IOException {
        for (int subpartition = 0; subpartition < layout.storedSubpartitions(); subpartition++)
            emitRecord(record.duplicate(), subpartition);
    }

    @Override
    public void broadcastEvent(AbstractEvent event, boolean isPriority) throws IOException {
        checkInProduceState();
        gatherer.flush();
        ByteBuffer bytes = EventSerializer.toSerializedEvent(event);
        // Nothing can overtake what is stored, so no event has priority.
        DataType type = DataType.getDataType(event, false);
        for (int subpartition = 0; subpartition < layout.storedSubpartitions(); subpartition++)
            pieces.writeEvent(subpartition, type, bytes.duplicate());
    }

    @Override
    public void notifyEndOfData(StopMode mode) throws IOException {
        if (!dataHasEnded) broadcastEvent(new EndOfData(mode), false);
        dataHasEnded = true;
    }

    @Override
    public void finish() throws IOException {
        broadcastEvent(EndOfPartitionEvent.INSTANCE, false);
        pieces.finish(resultPartitionBytes.createSnapshot().getSubpartitionBytes());
        super.finish();
    }

    /** Another thread may call this, so the task's own frees what it holds, in {@link #close}. */
    @Override
    public void fail(Throwable cause) {
        failed = true;
        super.fail(cause);
    }

    @Override
    public void close() {
        if (gatherer != null) gatherer.giveBack(bufferPool);
        gatherer = null;
        super.close();
        if (pieces != null) pieces.close(failed);
    }

    private void checkWanted() {
        if (failed) throw new CancelTaskException("The partition " + partitionId + " has been given up");
    }

    /** The scheduler expects sizes before compression, with a broadcast counted for each subpartition. */
    private void count(int subpartition, int bytes) {
        int times = numSubpartitions / layout.storedSubpartitions();
        if (times > 1) resultPartitionBytes.incAll(bytes);
        else resultPartitionBytes.inc(subpartition, bytes);
        numBytesOut.inc((long) bytes * times);
        numBuffersOut.inc(times);
    }
}
