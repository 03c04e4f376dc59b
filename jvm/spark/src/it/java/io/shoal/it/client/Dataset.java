package io.shoal.it.client;

import io.shoal.client.Reader;
import io.shoal.client.Writer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/** The same records as test/support/dataset.ts makes. */
public record Dataset(int maps, int partitions, int records, int recordBytes, int seed) {
    private static final byte[] NOISE = noise();

    void write(Writer writer, int map, int from, int to) {
        for (int index = from; index < to; index++) {
            writer.write(index % partitions, NOISE, start(map, index), length(map, index));
        }
    }

    /** Checks each record as it is read. */
    final class Check {
        private final Reader reader;
        private final Map<Integer, Integer> taken = new HashMap<>();
        private int partition;

        Check(Reader reader) {
            this.reader = reader;
        }

        /** Gives how many there were, up to the limit. */
        int read(int limit) {
            int count = 0;
            for (; count < limit && reader.next(); count++) {
                if (reader.partition() < partition) throw new AssertionError("a partition came after a later one");
                if (reader.partition() > partition) taken.clear();
                partition = reader.partition();
                int map = reader.map();
                int index = (taken.merge(map, 1, Integer::sum) - 1) * partitions + partition;
                int start = start(map, index);
                int end = reader.offset() + reader.length();
                if (index >= records
                        || !Arrays.equals(
                                reader.array(), reader.offset(), end, NOISE, start, start + length(map, index))) {
                    throw new AssertionError("record " + index + " of map " + map + " is wrong");
                }
            }
            return count;
        }
    }

    private int start(int map, int index) {
        return Integer.remainderUnsigned(mix(seed, map, index), NOISE.length / 2);
    }

    private int length(int map, int index) {
        return Integer.remainderUnsigned(mix(index, map, seed, 1), 2 * recordBytes + 1);
    }

    private static int mix(int... numbers) {
        int hash = 0x9e3779b9;
        for (int number : numbers) {
            hash = (hash ^ number) * 0x85ebca6b;
            hash = (hash ^ (hash >>> 15)) * 0xc2b2ae35;
            hash ^= hash >>> 16;
        }
        return hash;
    }

    private static byte[] noise() {
        ByteBuffer bytes = ByteBuffer.allocate(1 << 21).order(ByteOrder.nativeOrder());
        for (int word = 0; bytes.hasRemaining(); word++) bytes.putInt(mix((word & 1024) == 0 ? word : word >>> 3));
        return bytes.array();
    }
}
