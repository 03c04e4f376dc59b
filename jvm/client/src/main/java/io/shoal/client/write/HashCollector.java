package io.shoal.client.write;

import io.shoal.client.net.SpareArrays;
import io.shoal.client.wire.RecordLength;
import java.util.Arrays;

/** An open batch for each partition. Buffers start small, since many maps write little to each. */
final class HashCollector extends Collector {
    private static final byte[] NONE = {};
    private static final int FIRST_BYTES = 1024;
    private static final int GROWTH = 4;

    private final int batchBytes;
    private final byte[][] buffers;
    private final int[] filled;
    private final int[] records;

    HashCollector(BatchEncoder encoder, MemoryBudget memory, SpareArrays spares) {
        super(encoder, memory, spares);
        batchBytes = encoder.batchBytes();
        buffers = new byte[encoder.partitions()][];
        filled = new int[buffers.length];
        records = new int[buffers.length];
        Arrays.fill(buffers, NONE);
    }

    @Override
    boolean add(int partition, byte[] record, int offset, int length) {
        int size = RecordLength.size(length) + length;
        if (filled[partition] + size > batchBytes) {
            encode(partition);
            if (size > batchBytes) {
                encoder.encodeAlone(partition, record, offset, length);
                return true;
            }
        }
        int end = filled[partition] + size;
        if (end > buffers[partition].length && !grow(partition, end)) return false;
        byte[] buffer = buffers[partition];
        System.arraycopy(record, offset, buffer, RecordLength.write(buffer, filled[partition], length), length);
        filled[partition] = end;
        records[partition]++;
        return true;
    }

    @Override
    void flush() {
        for (int partition = 0; partition < buffers.length; partition++) {
            encode(partition);
            replace(partition, NONE);
        }
    }

    private boolean grow(int partition, int neededBytes) {
        int size = FIRST_BYTES;
        while (size < neededBytes) size *= GROWTH;
        size = SpareArrays.sizeFor(Math.min(size, batchBytes));
        if (!memory.tryUse(size)) return false;
        byte[] larger = spares.take(size);
        System.arraycopy(buffers[partition], 0, larger, 0, filled[partition]);
        replace(partition, larger);
        return true;
    }

    private void replace(int partition, byte[] buffer) {
        memory.free(buffers[partition].length);
        spares.give(buffers[partition]);
        buffers[partition] = buffer;
    }

    private void encode(int partition) {
        if (records[partition] == 0) return;
        encoder.encode(partition, buffers[partition], filled[partition], records[partition]);
        filled[partition] = 0;
        records[partition] = 0;
    }
}
