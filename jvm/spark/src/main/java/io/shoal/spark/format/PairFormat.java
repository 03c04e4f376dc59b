package io.shoal.spark.format;

import io.shoal.client.Reader;
import java.io.InputStream;
import java.util.function.Supplier;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.serializer.Serializer;
import scala.Tuple2;
import scala.collection.Iterator;

/** Serves serializers, such as Kryo, whose objects may be reordered: a record is one pair, and all read as one stream. */
record PairFormat(Serializer serializer) implements Format {
    @Override
    public Encoder encoder(Target target) {
        var buffer = new RecordBuffer();
        SerializationStream stream = serializer.newInstance().serializeStream(buffer);
        return new Encoder() {
            @Override
            public void write(int partition, Object key, Object value) {
                stream.writeKey(key, ANY).writeValue(value, ANY).flush();
                buffer.moveTo(target.writer(), partition);
            }

            @Override
            public void close() {
                stream.close();
            }
        };
    }

    @Override
    public Iterator<Tuple2<Object, Object>> decode(Supplier<Reader> records) {
        return serializer.newInstance().deserializeStream(new Joined(records)).asKeyValueIterator();
    }

    private static final class Joined extends InputStream {
        private final Supplier<Reader> records;
        private byte[] array;
        private int at;
        private int end;

        Joined(Supplier<Reader> records) {
            this.records = records;
        }

        @Override
        public int read() {
            return hasMore() ? array[at++] & 0xff : -1;
        }

        @Override
        public int read(byte[] target, int offset, int length) {
            int done = 0;
            while (done < length && hasMore()) {
                int count = Math.min(length - done, end - at);
                System.arraycopy(array, at, target, offset + done, count);
                at += count;
                done += count;
            }
            return done == 0 && length > 0 ? -1 : done;
        }

        private boolean hasMore() {
            while (at == end) {
                Reader record = records.get();
                if (record == null) return false;
                array = record.array();
                at = record.offset();
                end = at + record.length();
            }
            return true;
        }
    }
}
