package io.shoal.flink.common;

import java.nio.ByteBuffer;
import org.apache.flink.runtime.io.network.buffer.Buffer.DataType;

/**
 * The records of Shoal's that a producer writes. A piece is a byte for its type of buffer, and then either one event or
 * a stretch of a subpartition's bytes. Flink's records run across pieces, and Flink puts them together again.
 */
public final class Pieces {
    public static final int HEADER_BYTES = 1;
    /** With room for the header and for Shoal's own framing, pieces of the usual size fill a batch. */
    private static final int SLACK_BYTES = 8;

    private static final DataType[] TYPES = DataType.values();

    private Pieces() {}

    /** Gives how many of a subpartition's bytes a piece holds at most. */
    public static int capacity(int segmentBytes) {
        return segmentBytes - SLACK_BYTES;
    }

    public static byte header(DataType type) {
        return (byte) type.ordinal();
    }

    public static DataType typeOf(byte header) {
        return TYPES[header];
    }

    /** Gives the one record that a producer writes to {@link Layout#sizesPartition}. */
    public static byte[] encodeSizes(long[] sizes) {
        ByteBuffer record = ByteBuffer.allocate(sizes.length * Long.BYTES);
        record.asLongBuffer().put(sizes);
        return record.array();
    }

    public static long[] decodeSizes(byte[] array, int offset, int length) {
        long[] sizes = new long[length / Long.BYTES];
        ByteBuffer.wrap(array, offset, length).asLongBuffer().get(sizes);
        return sizes;
    }
}
