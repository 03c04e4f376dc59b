package io.shoal.mapreduce.write;

import java.util.zip.CRC32;

/** Tells whether two runs of a map sent the same pairs to the same partitions, in whatever order. */
final class OutputChecksum {
    /** Hadoop adds the counters of all maps up, and that sum must not overflow. */
    private static final int BITS = 42;

    private final CRC32 crc = new CRC32();
    private long sum;

    void add(int partition, Pair<?, ?> pair) {
        crc.reset();
        crc.update(pair.array(), 0, pair.length());
        // A sum of bare checksums would stay the same if two pairs swapped partitions.
        long mixed = (crc.getValue() << 32 | partition) * 0x9E3779B97F4A7C15L + pair.keyLength() + 1;
        mixed = (mixed ^ mixed >>> 32) * 0xD6E8FEB86659FD93L;
        sum += mixed ^ mixed >>> 32;
    }

    long value() {
        return sum & (1L << BITS) - 1;
    }
}
