package io.shoal.spark.comet;

import io.shoal.client.Reader;
import java.io.InputStream;
import java.util.function.Supplier;

/** The bytes of some records, end to end. */
final class RecordStream extends InputStream {
    private final Supplier<Reader> records;
    private byte[] array;
    private int at;
    private int end;

    /** {@code records} gives a reader at its next record, or null at the end. */
    RecordStream(Supplier<Reader> records) {
        this.records = records;
    }

    @Override
    public int read() {
        return hasBytes() ? array[at++] & 0xff : -1;
    }

    @Override
    public int read(byte[] target, int offset, int length) {
        if (length == 0) return 0;
        if (!hasBytes()) return -1;
        int count = Math.min(length, end - at);
        System.arraycopy(array, at, target, offset, count);
        at += count;
        return count;
    }

    private boolean hasBytes() {
        while (at == end) {
            array = null;
            Reader record = records.get();
            if (record == null) return false;
            array = record.array();
            at = record.offset();
            end = at + record.length();
        }
        return true;
    }
}
