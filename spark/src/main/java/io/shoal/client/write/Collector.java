package io.shoal.client.write;

import io.shoal.client.net.Spares;

/** Gathers records until they can be cut into batches, keeping each partition's in order. */
abstract class Collector {
    final BatchSealer sealer;
    final Allowance memory;
    final Spares spares;

    Collector(BatchSealer sealer, Allowance memory, Spares spares) {
        this.sealer = sealer;
        this.memory = memory;
        this.spares = spares;
    }

    final void write(int partition, byte[] record, int offset, int length) {
        sealer.count(partition, length);
        if (add(partition, record, offset, length)) return;
        flush();
        if (!add(partition, record, offset, length)) sealer.sealAlone(partition, record, offset, length);
    }

    /** Gives false, having taken nothing, if there is no memory for it. */
    abstract boolean add(int partition, byte[] record, int offset, int length);

    /** Seals all that it holds, and frees its memory. */
    abstract void flush();
}
