package io.shoal.mapreduce.write;

import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.util.Progress;

/** Shows a stretch of a sorted buffer to a combiner. */
final class SortedPairs implements RawKeyValueIterator {
    private final DataInputBuffer key = new DataInputBuffer();
    private final DataInputBuffer value = new DataInputBuffer();
    private final Progress progress = new Progress();
    private final SortBuffer buffer;
    private final int to;
    private int position;

    SortedPairs(SortBuffer buffer, int from, int to) {
        this.buffer = buffer;
        this.to = to;
        position = from - 1;
    }

    @Override
    public boolean next() {
        return ++position < to;
    }

    @Override
    public DataInputBuffer getKey() {
        key.reset(buffer.array(position), buffer.offset(position), buffer.keyLength(position));
        return key;
    }

    @Override
    public DataInputBuffer getValue() {
        int keyLength = buffer.keyLength(position);
        value.reset(buffer.array(position), buffer.offset(position) + keyLength, buffer.length(position) - keyLength);
        return value;
    }

    @Override
    public Progress getProgress() {
        return progress;
    }

    @Override
    public void close() {}
}
