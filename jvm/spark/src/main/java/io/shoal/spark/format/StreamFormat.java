package io.shoal.spark.format;

import io.shoal.client.Reader;
import io.shoal.client.write.MemoryBudget;
import java.io.ByteArrayInputStream;
import java.util.HashMap;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.function.Supplier;
import org.apache.spark.serializer.JavaSerializer;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.serializer.SerializerInstance;
import scala.Tuple2;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;

/** Serves serializers, such as Java's, whose objects refer to earlier ones: a record is a whole stream of many pairs. */
record StreamFormat(Serializer serializer) implements Format {
    /** An ObjectOutputStream takes about this much. */
    private static final int JAVA_STREAM_BYTES = 3 * 1024;
    /** This is the estimate for any other stream. Each of Kryo's has a whole Kryo, and a buffer of 64 KiB by default. */
    private static final int OTHER_STREAM_BYTES = 256 * 1024;

    @Override
    public long encoderShare(long memoryBytes) {
        return memoryBytes / 2;
    }

    @Override
    public Encoder encoder(Target target) {
        int streamBytes = serializer instanceof JavaSerializer ? JAVA_STREAM_BYTES : OTHER_STREAM_BYTES;
        return new OpenStreams(serializer.newInstance(), streamBytes, target);
    }

    @Override
    public Iterator<Tuple2<Object, Object>> decode(Supplier<Reader> records) {
        SerializerInstance instance = serializer.newInstance();
        return new AbstractIterator<>() {
            private Iterator<Tuple2<Object, Object>> pairs;

            @Override
            public boolean hasNext() {
                while (pairs == null || !pairs.hasNext()) {
                    Reader record = records.get();
                    if (record == null) return false;
                    var bytes = new ByteArrayInputStream(record.array(), record.offset(), record.length());
                    pairs = instance.deserializeStream(bytes).asKeyValueIterator();
                }
                return true;
            }

            @Override
            public Tuple2<Object, Object> next() {
                if (!hasNext()) throw new NoSuchElementException();
                return pairs.next();
            }
        };
    }

    private static final class OpenStream {
        final RecordBuffer bytes = new RecordBuffer();
        final SerializationStream stream;
        long countedBytes;

        OpenStream(SerializerInstance instance) {
            stream = instance.serializeStream(bytes);
        }
    }

    /** Keeps a stream open for each partition, until it nearly fills a batch. */
    private static final class OpenStreams implements Encoder {
        private final SerializerInstance instance;
        private final int streamBytes;
        private final Target target;
        private final MemoryBudget memory;
        private final Map<Integer, OpenStream> streams = new HashMap<>();

        OpenStreams(SerializerInstance instance, int streamBytes, Target target) {
            this.instance = instance;
            this.streamBytes = streamBytes;
            this.target = target;
            memory = new MemoryBudget(target.task(), target.memoryBytes());
        }

        @Override
        public void write(int partition, Object key, Object value) {
            OpenStream open = streams.computeIfAbsent(partition, absent -> new OpenStream(instance));
            open.stream.writeKey(key, ANY).writeValue(value, ANY);
            long growth = streamBytes + open.bytes.capacity() - open.countedBytes;
            if (open.bytes.size() >= target.batchBytes() * 7 / 8) end(partition, streams.remove(partition));
            else if (memory.tryUse(growth)) open.countedBytes += growth;
            else flush();
        }

        @Override
        public void flush() {
            streams.forEach(this::end);
            close();
        }

        @Override
        public void close() {
            streams.clear();
            memory.release();
        }

        private void end(int partition, OpenStream open) {
            open.stream.close();
            open.bytes.moveTo(target.writer(), partition);
            memory.free(open.countedBytes);
        }
    }
}
