package io.shoal.tez.read;

import io.shoal.client.Reader;
import io.shoal.tez.common.OutputFiles;
import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import org.apache.tez.runtime.library.common.sort.impl.TezIndexRecord;
import org.apache.tez.runtime.library.common.sort.impl.TezSpillRecord;

/** Writes the partitions of one delivery as the files of an output on this node. With no partition, it writes none. */
final class LocalCopy implements Closeable {
    private final OutputFiles files;
    private final TezSpillRecord index;
    private OutputStream data;
    private int partition = -1;
    private long rawLength;
    private long start;
    private long end;

    LocalCopy(OutputFiles files, int partitions) {
        this.files = files;
        index = new TezSpillRecord(partitions);
    }

    void add(Reader record) throws IOException {
        if (record.partition() == partition) {
            data.write(record.array(), record.offset(), record.length());
            end += record.length();
            index.putIndex(new TezIndexRecord(start, rawLength, end - start), partition);
            return;
        }
        if (data == null) data = files.createData();
        partition = record.partition();
        rawLength = ByteBuffer.wrap(record.array()).getLong(record.offset());
        start = end;
    }

    @Override
    public void close() throws IOException {
        if (data == null) return;
        data.close();
        files.writeIndex(index);
    }
}
