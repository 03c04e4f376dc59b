package io.shoal.client.read;

import io.shoal.client.ShoalException;
import io.shoal.client.read.CopyWalk.Source;
import io.shoal.client.session.ShuffleView;
import io.shoal.client.wire.Batch;
import io.shoal.protocol.Fetch;

/** Each batch of some attempts in some partitions exactly once, from whichever copies have them. */
final class BatchStream implements AutoCloseable {
    private final Reading reading;
    private final int to;
    /** The first partition whose manifests are not yet known. */
    private int unknown;

    private int range;
    private Counters counters;
    private CopyWalk walk;
    private int walkedPartition;
    private volatile Cursor cursor;

    BatchStream(Reading reading, int from, int to) {
        this.reading = reading;
        this.to = to;
        unknown = reading.attempts().size() == 0 ? to : from;
    }

    /** Gives null only when every counter equals its manifest. The batch before may be overwritten. */
    Batch next() {
        while (true) {
            reading.check().run();
            if (cursor != null) {
                Batch batch = takeFromCursor();
                if (batch != null) return batch;
                cursor.close();
                cursor.recycle();
                cursor = null;
            } else if (counters != null && !counters.isDone()) {
                cursor = openCursor();
            } else if (unknown < to) {
                range = reading.view().rangeOf(unknown);
                counters = Manifests.gather(
                        reading, range, unknown, Math.min(to, reading.view().endOf(range)));
                unknown = counters.to();
            } else {
                return null;
            }
        }
    }

    @Override
    public void close() {
        Cursor open = cursor;
        if (open != null) open.close();
    }

    private Cursor openCursor() {
        ShuffleView view = reading.view();
        int partition = counters.partition();
        // Each partition starts again from the first epoch.
        if (walk == null || walkedPartition != partition) walk = new CopyWalk(reading, range);
        walkedPartition = partition;
        Source source = walk.next();
        // With several epochs, a partition must be finished in all of them before the next begins.
        int end = view.locationsOf(range).size() > 1 ? partition + 1 : counters.to();
        Fetch.Builder fetch = Fetch.newBuilder()
                .setKey(source.key())
                .setAttempts(reading.attempts().nameFor(source.endpoint()))
                .setPartitions(Manifests.span(partition, end));
        counters.addStarts(fetch);
        return new Cursor(reading, source.connection(), fetch);
    }

    /** Gives null when this copy can add no more: at its end, or past a partition that it cannot finish. */
    private Batch takeFromCursor() {
        try {
            while (!counters.isDone()) {
                Batch batch = cursor.next();
                if (batch == null || batch.header().partition() > counters.partition()) break;
                if (counters.take(reading.attempts().indexOf(batch.header().attempt()), batch.header())) {
                    walk.advanced();
                    reading.task().moved(batch.sizeBytes(), batch.header().number() == 0);
                    return batch;
                }
            }
        } catch (ShoalException error) {
            walk.failed(error);
        }
        return null;
    }
}
