package io.shoal.spark.format;

import io.shoal.client.Writer;
import java.io.ByteArrayOutputStream;

/** Serialized bytes on their way to becoming a record. */
final class RecordBuffer extends ByteArrayOutputStream {
    RecordBuffer() {
        super(256);
    }

    int capacity() {
        return buf.length;
    }

    void moveTo(Writer writer, int partition) {
        writer.write(partition, buf, 0, count);
        count = 0;
    }
}
