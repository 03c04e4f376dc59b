package io.shoal.flink.write;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.LinkedList;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.runtime.io.network.buffer.Buffer.DataType;
import org.apache.flink.runtime.io.network.buffer.BufferPool;
import org.apache.flink.runtime.io.network.partition.BufferWithSubpartition;
import org.apache.flink.runtime.io.network.partition.DataBuffer;
import org.apache.flink.runtime.io.network.partition.SortBasedDataBuffer;

/** For more subpartitions than buffers: Flink's own sort buffer, which is written whenever it is full. */
final class SortGatherer implements Gatherer {
    private final LinkedList<MemorySegment> free;
    private final int subpartitions;
    private final PieceWriter pieces;
    private final MemorySegment transit;
    private DataBuffer sorted;

    SortGatherer(LinkedList<MemorySegment> segments, int subpartitions, PieceWriter pieces) {
        this.subpartitions = subpartitions;
        this.pieces = pieces;
        free = segments;
        transit = MemorySegmentFactory.allocateUnpooledSegment(pieces.capacity());
        sorted = emptyBuffer();
    }

    @Override
    public void add(ByteBuffer record, int subpartition) throws IOException {
        if (tryAdd(record, subpartition)) return;
        flush();
        if (!tryAdd(record, subpartition)) pieces.writeData(subpartition, record);
    }

    @Override
    public void flush() throws IOException {
        if (sorted.hasRemaining()) sorted.finish();
        while (sorted.hasRemaining()) {
            BufferWithSubpartition next = sorted.getNextBuffer(transit);
            pieces.writeData(next.getSubpartitionIndex(), next.getBuffer().getNioBufferReadable());
        }
        sorted.release();
        sorted = emptyBuffer();
    }

    @Override
    public void giveBack(BufferPool pool) {
        sorted.release();
        free.forEach(pool::recycle);
    }

    /** The buffer takes all of a record or none of it. */
    private boolean tryAdd(ByteBuffer record, int subpartition) throws IOException {
        return !sorted.append(record, subpartition, DataType.DATA_BUFFER);
    }

    private DataBuffer emptyBuffer() {
        return new SortBasedDataBuffer(
                free, free::add, subpartitions, free.getFirst().size(), free.size(), null);
    }
}
