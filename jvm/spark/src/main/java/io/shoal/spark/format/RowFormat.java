package io.shoal.spark.format;

import io.shoal.client.Reader;
import io.shoal.client.Writer;
import io.shoal.spark.common.SparkApi;
import java.io.ByteArrayInputStream;
import java.util.NoSuchElementException;
import java.util.function.Supplier;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.unsafe.Platform;
import scala.Tuple2;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;

/** Serves SQL: a record is an UnsafeRow's bytes. The key is only the partition, and is left out. */
record RowFormat(Serializer serializer) implements Format {
    @Override
    public Encoder encoder(Target target) {
        Writer writer = target.writer();
        SQLMetric dataSize = SparkApi.dataSizeOf(serializer);
        return new Encoder() {
            private byte[] copy = {};

            @Override
            public void write(int partition, Object key, Object value) {
                var row = (UnsafeRow) value;
                int size = row.getSizeInBytes();
                if (dataSize != null) dataSize.add(size);
                if (row.getBaseObject() instanceof byte[] array) {
                    writer.write(partition, array, (int) (row.getBaseOffset() - Platform.BYTE_ARRAY_OFFSET), size);
                } else {
                    if (copy.length < size) copy = new byte[size];
                    row.writeToMemory(copy, Platform.BYTE_ARRAY_OFFSET);
                    writer.write(partition, copy, 0, size);
                }
            }
        };
    }

    @Override
    public Iterator<Tuple2<Object, Object>> decode(Supplier<Reader> records) {
        return new AbstractIterator<>() {
            private final Tuple2<Object, Object> pair = emptyPair();
            private final UnsafeRow row = (UnsafeRow) pair._2();
            /** A row must outlast the call to hasNext that replaces its record. */
            private byte[] copy = new byte[1024];

            private Reader next;

            @Override
            public boolean hasNext() {
                if (next == null) next = records.get();
                return next != null;
            }

            @Override
            public Tuple2<Object, Object> next() {
                if (!hasNext()) throw new NoSuchElementException();
                int size = next.length();
                if (copy.length < size) copy = new byte[size];
                System.arraycopy(next.array(), next.offset(), copy, 0, size);
                row.pointTo(copy, size);
                next = null;
                return pair;
            }
        };
    }

    /** Only the serializer knows the number of fields. It tells by reading a row of no bytes. */
    private Tuple2<Object, Object> emptyPair() {
        var lengthOfZero = new ByteArrayInputStream(new byte[Integer.BYTES]);
        return serializer
                .newInstance()
                .deserializeStream(lengthOfZero)
                .asKeyValueIterator()
                .next();
    }
}
