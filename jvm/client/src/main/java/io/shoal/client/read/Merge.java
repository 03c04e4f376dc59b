package io.shoal.client.read;

import static com.google.common.collect.ImmutableList.toImmutableList;

import io.shoal.client.ShoalException;
import io.shoal.client.read.CopyWalk.Source;
import io.shoal.client.wire.Batch;
import io.shoal.protocol.Fetch;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;

/** Takes all that some copies can add, each partition from one after another, up to the first that they cannot finish. */
final class Merge implements AutoCloseable {
    private final Reading reading;
    private final Counters counters;
    private final CopyWalk walk;
    private final List<Source> sources;
    private final int to;
    private final List<Cursor> cursors = new ArrayList<>();
    private final BitSet advanced = new BitSet();
    private final BitSet failed = new BitSet();
    private int at;

    /** {@code opened}, if there is one, is the cursor of the only source. */
    Merge(Reading reading, Counters counters, CopyWalk walk, List<Source> sources, int to, Cursor opened) {
        this.reading = reading;
        this.counters = counters;
        this.walk = walk;
        this.sources = sources;
        this.to = to;
        if (opened != null) cursors.add(opened);
        for (Source source : sources.subList(cursors.size(), sources.size())) {
            Fetch.Builder starts = Fetch.newBuilder();
            counters.addStarts(starts);
            cursors.add(new Cursor(reading, source, starts, counters.partition(), to, sources.size()));
        }
    }

    /** Gives null when these copies can add no more. The batch before may be overwritten. */
    Batch next() {
        while (at < cursors.size() && counters.partition() < to) {
            int due = counters.partition();
            Batch batch = peek();
            if (batch == null || batch.header().partition() > due) {
                at++;
                continue;
            }
            cursors.get(at).skip();
            if (!counters.take(reading.attempts().indexOf(batch.header().attempt()), batch.header())) continue;
            if (!advanced.get(at)) walk.advanced(sources.get(at));
            advanced.set(at);
            if (counters.partition() != due) at = 0;
            return batch;
        }
        return null;
    }

    /** Gives the sources that have added something. */
    List<Source> helpful() {
        return advanced.stream().mapToObj(sources::get).collect(toImmutableList());
    }

    /** Only the reading thread may call this. */
    void recycle() {
        cursors.forEach(Cursor::recycle);
    }

    @Override
    public void close() {
        cursors.forEach(Cursor::close);
    }

    private Batch peek() {
        try {
            return failed.get(at) ? null : cursors.get(at).peek();
        } catch (ShoalException error) {
            failed.set(at);
            walk.failed(sources.get(at), error);
            return null;
        }
    }
}
