package io.shoal.client.write;

/** Gathers records until they can be cut into batches, keeping each partition's in order. */
interface Collector {
    /** Gives false, having taken nothing, if there is no memory for it. */
    boolean add(int partition, byte[] record, int offset, int length);

    /** Seals all that it holds, and frees its memory. */
    void flush();
}
