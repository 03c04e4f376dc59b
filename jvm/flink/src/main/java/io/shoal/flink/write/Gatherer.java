package io.shoal.flink.write;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.apache.flink.runtime.io.network.buffer.BufferPool;

/** Gathers records in Flink's network buffers, and writes them as pieces, each subpartition's in order. */
interface Gatherer {
    void add(ByteBuffer record, int subpartition) throws IOException;

    void flush() throws IOException;

    /** Drops what it holds. It cannot be used afterwards. */
    void giveBack(BufferPool pool);
}
