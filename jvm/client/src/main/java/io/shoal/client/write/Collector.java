package io.shoal.client.write;

import io.shoal.client.net.SpareArrays;

/** Gathers records until they can be cut into batches, keeping each partition's in order. */
abstract class Collector {
    final BatchEncoder encoder;
    final MemoryBudget memory;
    final SpareArrays spares;

    Collector(BatchEncoder encoder, MemoryBudget memory, SpareArrays spares) {
        this.encoder = encoder;
        this.memory = memory;
        this.spares = spares;
    }

    final void write(int partition, byte[] record, int offset, int length) {
        encoder.count(partition, length);
        if (add(partition, record, offset, length)) return;
        flush();
        if (!add(partition, record, offset, length)) encoder.encodeAlone(partition, record, offset, length);
    }

    /** Gives false, having taken nothing, if there is no memory for it. */
    abstract boolean add(int partition, byte[] record, int offset, int length);

    /** Encodes all that it holds, and frees its memory. */
    abstract void flush();
}
