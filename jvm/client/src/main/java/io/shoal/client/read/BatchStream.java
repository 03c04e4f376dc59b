package io.shoal.client.read;

import com.google.common.collect.ImmutableList;
import io.shoal.client.read.CopyWalk.Source;
import io.shoal.client.wire.Batch;
import java.util.HashMap;
import java.util.Map;

/** Each batch of some attempts in some partitions exactly once, from whichever copies have them. */
final class BatchStream implements AutoCloseable {
    /** Each cursor holds a chunk or two. A range with more epochs is read one partition at a time. */
    private static final int MAX_MERGED_EPOCHS = 16;

    private final Reading reading;
    private final int to;
    private final Openings openings;
    /** The first partition whose manifests are not yet known. */
    private int unknown;

    private int range;
    private Counters counters;
    private CopyWalk walk;
    private int walkedPartition;
    private volatile Merge merge;
    /** Each epoch has here the store that last gave something. */
    private final Map<Integer, String> helpful = new HashMap<>();
    // A merge of all epochs that fails at once has fetched ahead for nothing, so it is tried less and less often.
    private int mergedAt = -1;
    private int mergePause = 1;
    private int mergeIn;

    BatchStream(Reading reading, int from, int to) {
        this.reading = reading;
        this.to = to;
        unknown = reading.attempts().size() == 0 ? to : from;
        openings = new Openings(reading, unknown, to);
    }

    /** Gives null only when every counter equals its manifest. The batch before may be overwritten. */
    Batch next() {
        while (true) {
            reading.check().run();
            if (merge != null) {
                Batch batch = merge.next();
                if (batch != null) {
                    reading.task().moved(batch.length(), batch.header().number() == 0);
                    return batch;
                }
                endMerge();
            } else if (counters != null && !counters.isDone()) {
                merge = beginMerge();
            } else if (unknown < to) {
                range = reading.view().rangeOf(unknown);
                int end = Math.min(to, reading.view().endOf(range));
                counters = Manifests.gather(reading, range, unknown, end, openings.get(range));
                if (counters.isDone()) openings.take(range, null);
                unknown = counters.to();
                mergeIn = 0;
            } else {
                return null;
            }
        }
    }

    @Override
    public void close() {
        Merge open = merge;
        if (open != null) open.close();
        openings.close();
    }

    private Merge beginMerge() {
        int partition = counters.partition();
        int epochs = reading.view().locationsOf(range).size();
        // Each partition starts again from the first epoch.
        if (walk == null || walkedPartition != partition) {
            walk = new CopyWalk(reading, range);
            walkedPartition = partition;
            if (epochs > 1 && epochs <= MAX_MERGED_EPOCHS && partition + 1 < counters.to() && mergeIn-- <= 0) {
                mergedAt = partition;
                openings.take(range, null);
                return new Merge(reading, counters, walk, walk.oneOfEach(helpful), counters.to(), null);
            }
        }
        Source source = walk.next();
        // With several epochs, a partition must be finished in all of them before the next begins.
        int end = reading.view().locationsOf(range).size() > 1 ? partition + 1 : counters.to();
        return new Merge(reading, counters, walk, ImmutableList.of(source), end, openings.take(range, source));
    }

    private void endMerge() {
        merge.close();
        merge.recycle();
        if (mergedAt >= 0) {
            mergePause = counters.partition() == mergedAt ? 2 * mergePause : 1;
            mergeIn = mergePause;
            mergedAt = -1;
            walk = null;
        } else {
            for (Source source : merge.helpful())
                helpful.put(source.key().getEpoch(), source.key().getStore());
        }
        merge = null;
    }
}
