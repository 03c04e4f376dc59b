package io.shoal.flink.write;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.runtime.io.network.buffer.BufferPool;

/** One buffer for each subpartition, which is written as soon as it is full. */
final class HashGatherer implements Gatherer {
    private final MemorySegment[] segments;
    private final int[] filled;
    private final PieceWriter pieces;

    HashGatherer(List<MemorySegment> segments, PieceWriter pieces) {
        this.segments = segments.toArray(new MemorySegment[0]);
        this.pieces = pieces;
        filled = new int[segments.size()];
    }

    @Override
    public void add(ByteBuffer record, int subpartition) throws IOException {
        while (record.hasRemaining()) {
            int bytes = Math.min(record.remaining(), pieces.capacity() - filled[subpartition]);
            segments[subpartition].put(filled[subpartition], record, bytes);
            filled[subpartition] += bytes;
            if (filled[subpartition] == pieces.capacity()) write(subpartition);
        }
    }

    @Override
    public void flush() throws IOException {
        for (int subpartition = 0; subpartition < filled.length; subpartition++)
            if (filled[subpartition] > 0) write(subpartition);
    }

    @Override
    public void giveBack(BufferPool pool) {
        for (MemorySegment segment : segments) pool.recycle(segment);
    }

    private void write(int subpartition) throws IOException {
        pieces.writeData(subpartition, segments[subpartition].wrap(0, filled[subpartition]));
        filled[subpartition] = 0;
    }
}
