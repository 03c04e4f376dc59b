package io.shoal.spark.format;

import io.shoal.client.Reader;
import io.shoal.client.Task;
import io.shoal.client.Writer;
import io.shoal.spark.common.SparkApi;
import java.util.function.Supplier;
import org.apache.spark.serializer.Serializer;
import scala.Tuple2;
import scala.collection.Iterator;
import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;

/** How one serializer's pairs lie in Shoal's records. */
public interface Format {
    ClassTag<Object> ANY = ClassTag$.MODULE$.Object();

    /** Where an encoder writes, and the memory that it may hold itself. */
    record Target(Writer writer, Task task, long memoryBytes, long batchBytes) {}

    interface Encoder {
        /** Serializes the pair at once, since Spark reuses its objects. */
        void write(int partition, Object key, Object value);

        /** Passes on all that it holds, and gives back its memory. */
        default void flush() {}

        /** Drops all that it holds. */
        default void close() {}
    }

    static Format of(Serializer serializer) {
        if (SparkApi.writesRows(serializer)) return new RowFormat(serializer);
        return serializer.supportsRelocationOfSerializedObjects()
                ? new PairFormat(serializer)
                : new StreamFormat(serializer);
    }

    /** How much of a writer's memory its encoder needs. */
    default long encoderShare(long memoryBytes) {
        return 0;
    }

    Encoder encoder(Target target);

    /** {@code records} gives a reader at its next record, or null at the end. */
    Iterator<Tuple2<Object, Object>> decode(Supplier<Reader> records);
}
