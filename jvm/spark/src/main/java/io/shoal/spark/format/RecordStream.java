package io.shoal.spark.format;

import io.shoal.client.Reader;
import java.io.InputStream;
import java.util.function.Supplier;

/** The bytes of some records, end to end. */
public final class RecordStream extends InputStream {
    private final Supplier<Reader> records;
    private byte[] array;
    private int at;
    private int end;

    /** {@code records} gives a reader at its next record, or null at the end. */
    public RecordStream(Supplier<Reader> records) {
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
