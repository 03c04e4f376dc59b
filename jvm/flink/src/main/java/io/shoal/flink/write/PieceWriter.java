package io.shoal.flink.write;

import com.google.common.collect.ImmutableList;
import io.shoal.client.ShoalException;
import io.shoal.client.Task;
import io.shoal.client.Writer;
import io.shoal.client.settings.Keys;
import io.shoal.flink.common.Connection;
import io.shoal.flink.common.FlinkTask;
import io.shoal.flink.common.Layout;
import io.shoal.flink.common.Pieces;
import io.shoal.flink.common.ShoalDescriptor;
import io.shoal.flink.common.ShoalPartitionException;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.apache.flink.runtime.io.network.buffer.Buffer.DataType;
import org.apache.flink.util.TemporaryClassLoaderContext;

/** Pushes one attempt's {@link Pieces}. Its calls block while the workers are behind, which holds the task back. */
final class PieceWriter {
    interface Counter {
        void count(int subpartition, int bytes);
    }

    private final ShoalDescriptor descriptor;
    private final Layout layout;
    private final Connection connection;
    private final Task task;
    private final Counter counter;
    private final byte[] piece;
    private Writer writer;

    PieceWriter(
            ShoalDescriptor descriptor,
            Connection connection,
            int segmentBytes,
            Runnable cancellation,
            Counter counter) {
        this.descriptor = descriptor;
        this.connection = connection;
        this.counter = counter;
        layout = descriptor.shuffle().layout();
        task = new FlinkTask(connection.settings().policy(), cancellation);
        piece = new byte[Pieces.HEADER_BYTES + Pieces.capacity(segmentBytes)];
    }

    int capacity() {
        return piece.length - Pieces.HEADER_BYTES;
    }

    void writeData(int subpartition, ByteBuffer bytes) throws IOException {
        while (bytes.hasRemaining()) write(subpartition, DataType.DATA_BUFFER, bytes, piece);
    }

    void writeEvent(int subpartition, DataType type, ByteBuffer event) throws IOException {
        write(subpartition, type, event, new byte[Pieces.HEADER_BYTES + event.remaining()]);
    }

    /** Returns when the workers hold everything. */
    void finish(long[] sizes) throws IOException {
        withWriter(() -> {
            if (layout.keepsSizes()) {
                byte[] record = Pieces.encodeSizes(sizes);
                writer.write(layout.sizesPartition(), record, 0, record.length);
            }
            writer.finish();
        });
    }

    /** Flink never releases the partition of a task that has failed or was cancelled, even if it was written in full. */
    void close(boolean failed) {
        if (writer == null) return;
        if (failed) writer.discard();
        else writer.close();
    }

    private void write(int subpartition, DataType type, ByteBuffer bytes, byte[] into) throws IOException {
        int length = Math.min(bytes.remaining(), into.length - Pieces.HEADER_BYTES);
        into[0] = Pieces.header(type);
        bytes.get(into, Pieces.HEADER_BYTES, length);
        withWriter(() -> writer.write(
                layout.partitionOf(descriptor.map(), subpartition), into, 0, Pieces.HEADER_BYTES + length));
        counter.count(subpartition, length);
    }

    private void withWriter(Runnable call) throws IOException {
        task.checkCancelled();
        // A thread that the client starts outlives the job, so it must not inherit the job's class loader.
        var ownLoader = TemporaryClassLoaderContext.of(PieceWriter.class.getClassLoader());
        try (ownLoader) {
            if (writer == null) {
                long heapBytes = connection.settings().client().get(Keys.PUSH_MEMORY);
                writer = connection
                        .open(descriptor.shuffle(), task)
                        .writer(descriptor.map(), descriptor.attempt(), heapBytes, task);
            }
            call.run();
        } catch (ShoalException failure) {
            throw ShoalPartitionException.of(
                    "write to",
                    failure,
                    ImmutableList.of(descriptor),
                    connection.settings().policy());
        }
    }
}
