package io.shoal.spark.format;

import io.shoal.client.Reader;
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
        return serializer
                .newInstance()
                .deserializeStream(new RecordStream(records))
                .asKeyValueIterator();
    }
}
