package io.shoal.flink.read;

import io.shoal.flink.common.ShoalDescriptor;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Queue;
import org.apache.flink.runtime.io.network.buffer.Buffer;
import org.apache.flink.runtime.io.network.buffer.Buffer.DataType;
import org.apache.flink.runtime.io.network.partition.BufferAvailabilityListener;
import org.apache.flink.runtime.io.network.partition.ResultSubpartition.BufferAndBacklog;
import org.apache.flink.runtime.io.network.partition.ResultSubpartitionIndexSet;
import org.apache.flink.runtime.io.network.partition.ResultSubpartitionView;
import org.apache.flink.util.ExceptionUtils;

/** The buffers that have been fetched for one channel. The gate's pool bounds their number. */
final class ChannelView implements ResultSubpartitionView {
    private final ShoalDescriptor partition;
    private final ResultSubpartitionIndexSet subpartitions;
    private final BufferAvailabilityListener channel;
    private final Queue<Buffer> buffers = new ArrayDeque<>();
    private Runnable onFirstPoll;
    private int sequenceNumber;
    private int ends;
    private Throwable failure;
    private boolean released;

    ChannelView(
            ShoalDescriptor partition,
            ResultSubpartitionIndexSet subpartitions,
            BufferAvailabilityListener channel,
            Runnable onFirstPoll) {
        this.partition = partition;
        this.subpartitions = subpartitions;
        this.channel = channel;
        this.onFirstPoll = onFirstPoll;
    }

    ShoalDescriptor partition() {
        return partition;
    }

    ResultSubpartitionIndexSet subpartitions() {
        return subpartitions;
    }

    void add(Buffer buffer) {
        synchronized (this) {
            if (buffer.getDataType() == DataType.END_OF_PARTITION) ends++;
            if (released) {
                buffer.recycleBuffer();
                return;
            }
            buffers.add(buffer);
            if (buffers.size() > 1) return;
        }
        notifyDataAvailable();
    }

    synchronized boolean hasEnded() {
        return ends == subpartitions.size();
    }

    void fail(Throwable cause) {
        synchronized (this) {
            failure = cause;
        }
        notifyDataAvailable();
    }

    @Override
    public synchronized BufferAndBacklog getNextBuffer() throws IOException {
        if (failure != null) ExceptionUtils.rethrowIOException(failure);
        if (onFirstPoll != null) onFirstPoll.run();
        onFirstPoll = null;
        Buffer buffer = buffers.poll();
        if (buffer == null) return null;
        DataType next = buffers.isEmpty() ? DataType.NONE : buffers.element().getDataType();
        return new BufferAndBacklog(buffer, buffers.size(), next, sequenceNumber++);
    }

    @Override
    public void notifyDataAvailable() {
        channel.notifyDataAvailable(this);
    }

    @Override
    public synchronized void releaseAllResources() {
        released = true;
        while (!buffers.isEmpty()) buffers.remove().recycleBuffer();
    }

    @Override
    public synchronized boolean isReleased() {
        return released;
    }

    @Override
    public synchronized Throwable getFailureCause() {
        return failure;
    }

    @Override
    public synchronized AvailabilityWithBacklog getAvailabilityAndBacklog(boolean hasCredit) {
        return new AvailabilityWithBacklog(!buffers.isEmpty(), buffers.size());
    }

    @Override
    public int unsynchronizedGetNumberOfQueuedBuffers() {
        return buffers.size();
    }

    @Override
    public synchronized int getNumberOfQueuedBuffers() {
        return buffers.size();
    }

    @Override
    public int peekNextBufferSubpartitionId() {
        throw new UnsupportedOperationException("only a hybrid partition is asked for that");
    }

    @Override
    public void resumeConsumption() {}

    @Override
    public void acknowledgeAllDataProcessed() {}

    @Override
    public void notifyNewBufferSize(int bytes) {}
}
