package io.shoal.client.read;

import io.shoal.client.Reader;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.Task;
import io.shoal.client.session.ShuffleView;
import io.shoal.client.wire.Batch;
import io.shoal.client.wire.Limits;

/** Assembles one read's path: batches, then records, and at the end the master's word on its winners. */
public final class RecordReader implements Reader {
    private final Reading reading;
    private final Replacements replacements;
    private final BatchStream batches;
    private final RecordDecoder records;
    private boolean confirmed;
    private volatile boolean closed;

    public RecordReader(ShuffleView view, Replacements replacements, Attempts attempts, int from, int to, Task task) {
        Limits.check("from", from, 0, view.shape().getPartitions());
        Limits.check("to", to, from, view.shape().getPartitions());
        this.replacements = replacements;
        reading = new Reading(view, attempts, task, this::checkWanted);
        batches = new BatchStream(reading, from, to);
        confirmed = task.choosesWinners() || attempts.size() == 0;
        records = new RecordDecoder(task.envelope(), view.session().zstd());
    }

    @Override
    public boolean next() {
        try {
            while (!records.next()) {
                Batch batch = batches.next();
                if (batch == null) {
                    if (!confirmed) replacements.confirmNone(reading.attempts(), reading.check());
                    confirmed = true;
                    return false;
                }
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
        closed = true;
        batches.close();
    }

    private void checkWanted() {
        reading.task().checkCancelled();
        if (closed) throw new ShoalException(Code.CLOSED, "the reader is closed");
    }
}
