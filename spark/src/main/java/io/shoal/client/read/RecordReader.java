package io.shoal.client.read;

import io.shoal.client.Reader;
import io.shoal.client.Task;
import io.shoal.client.session.ShuffleView;
import io.shoal.client.wire.Batch;
import io.shoal.client.wire.Limits;

/** Assembles one read's path: batches, then records. */
public final class RecordReader implements Reader {
    private final BatchStream batches;
    private final RecordDecoder records;

    public RecordReader(ShuffleView view, Attempts attempts, int from, int to, Task task) {
        Limits.check("from", from, 0, view.shape().getPartitions());
        Limits.check("to", to, from, view.shape().getPartitions());
        batches = new BatchStream(new Reading(view, attempts, task), from, to);
        records = new RecordDecoder(task.envelope());
    }

    @Override
    public boolean next() {
        try {
            while (!records.next()) {
                Batch batch = batches.next();
                if (batch == null) return false;
                records.load(batch);
            }
            return true;
        } catch (RuntimeException failure) {
            // Going on could pass over the batch that failed.
            close();
            throw failure;
        }
    }

    @Override
    public int partition() {
        return records.header().partition();
    }

    @Override
    public int map() {
        return records.header().map();
    }

    @Override
    public byte[] array() {
        return records.array();
    }

    @Override
    public int offset() {
        return records.offset();
    }

    @Override
    public int length() {
        return records.length();
    }

    @Override
    public void close() {
        batches.close();
    }
}
