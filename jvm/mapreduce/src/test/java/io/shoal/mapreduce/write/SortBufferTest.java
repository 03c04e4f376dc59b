package io.shoal.mapreduce.write;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.function.Supplier;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.util.QuickSort;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SortBufferTest {
    private static final int LIMIT_BYTES = 1 << 20;

    private final Random random = new Random(1);

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 7, 1 << 20})
    void sortsAsTheComparatorDoes(int partitions) throws IOException {
        check(partitions, new Text.Comparator(), () -> new Text(bytes()));
        check(partitions, new BytesWritable.Comparator(), () -> new BytesWritable(bytes()));
        check(partitions, new IntWritable.Comparator(), () -> new IntWritable(random.nextInt() >> random.nextInt(32)));
        check(partitions, new LongWritable.Comparator(), this::number);
        check(partitions, new LongWritable.DecreasingComparator(), this::number);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, (1 << 18) - 1, 1 << 18, LIMIT_BYTES / 2})
    void keepsPairsOfAnySizeWithinItsLimit(int length) {
        var buffer = new SortBuffer(LIMIT_BYTES, 1, new NullWritable.Comparator(), new QuickSort());
        assertFalse(buffer.add(0, new byte[LIMIT_BYTES], 0, LIMIT_BYTES));
        byte[] pair = new byte[length];
        random.nextBytes(pair);
        while (buffer.add(0, pair, 0, length)) assertTrue(buffer.size() * (length + 20L) <= LIMIT_BYTES);
        assertTrue(buffer.size() * (length + 20L) > LIMIT_BYTES / 3);
        for (int at = 0; at < buffer.size(); at++)
            assertEquals(
                    ByteBuffer.wrap(pair), ByteBuffer.wrap(buffer.array(at), buffer.offset(at), buffer.length(at)));
    }

    private void check(int partitions, RawComparator<?> comparator, Supplier<Writable> keys) throws IOException {
        record Row(int partition, ByteBuffer key) {}
        var buffer = new SortBuffer(LIMIT_BYTES, partitions, comparator, new QuickSort());
        List<Row> expected = new ArrayList<>();
        while (true) {
            var out = new ByteArrayOutputStream();
            keys.get().write(new DataOutputStream(out));
            var row = new Row(
                    partitions - 1 - random.nextInt(Math.min(partitions, 7)), ByteBuffer.wrap(out.toByteArray()));
            if (!buffer.add(row.partition, row.key.array(), out.size(), out.size())) break;
            expected.add(row);
        }
        expected.sort(Comparator.comparing(Row::partition)
                .thenComparing(
                        Row::key, (a, b) -> comparator.compare(a.array(), 0, a.limit(), b.array(), 0, b.limit())));
        buffer.sort(() -> {});
        assertTrue(expected.size() > 1000);
        for (int at = 0; at < expected.size(); at++)
            assertEquals(
                    expected.get(at),
                    new Row(
                            buffer.partition(at),
                            ByteBuffer.wrap(buffer.array(at), buffer.offset(at), buffer.keyLength(at))));
    }

    private LongWritable number() {
        return new LongWritable(random.nextLong() >> random.nextInt(64));
    }

    /** Few values make many ties, and some keys are long enough for a length of two bytes. */
    private byte[] bytes() {
        byte[] bytes = new byte[random.nextInt(20) == 0 ? 200 : random.nextInt(11)];
        for (int at = 0; at < bytes.length; at++) bytes[at] = new byte[] {0, 127, -128, -1}[random.nextInt(4)];
        return bytes;
    }
}
