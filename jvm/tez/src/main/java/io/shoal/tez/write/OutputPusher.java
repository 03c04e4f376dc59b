package io.shoal.tez.write;

import io.shoal.client.ShoalException;
import io.shoal.client.Shuffle;
import io.shoal.client.ShuffleSource;
import io.shoal.client.Writer;
import io.shoal.client.settings.Keys;
import io.shoal.client.wire.Limits;
import io.shoal.hadoop.Outage;
import io.shoal.tez.common.EdgeLink;
import io.shoal.tez.common.OutputFiles;
import io.shoal.tez.common.ShoalCounters;
import io.shoal.tez.common.StoredOutput;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.tez.runtime.api.Event;
import org.apache.tez.runtime.api.OutputContext;
import org.apache.tez.runtime.api.events.CompositeDataMovementEvent;
import org.apache.tez.runtime.library.common.sort.impl.TezIndexRecord;
import org.apache.tez.runtime.library.common.sort.impl.TezSpillRecord;
import org.apache.tez.runtime.library.shuffle.impl.ShuffleUserPayloads.DataMovementEventPayloadProto;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Moves a finished output from its node's disk to Shoal. A partition's first record is its length before Tez's
 * compression, and the others are its bytes as Tez wrote them.
 */
public final class OutputPusher {
    private static final Logger LOG = LoggerFactory.getLogger(OutputPusher.class);
    /** Tez has given the task's memory to others by now, and a file that is read in order needs little. */
    private static final long DEFAULT_MEMORY_BYTES = 16 * Limits.MIB;
    /** This leaves room in a batch for a record's length. */
    private static final int MARGIN_BYTES = 8;

    private final OutputContext context;
    private final EdgeLink link;

    public OutputPusher(OutputContext context) throws IOException {
        this.context = context;
        link = new EdgeLink(context, ShoalCounters.BYTES_PUSHED);
    }

    /** Takes the events with which Tez's own output has closed, and gives those to send in their place. */
    public List<Event> push(List<Event> events) throws IOException {
        if (!link.isOnShoal()) return events;
        List<Event> sent = new ArrayList<>();
        try (link) {
            for (Event event : events)
                sent.add(event instanceof CompositeDataMovementEvent moved ? pushOrKeep(moved) : event);
        }
        return sent;
    }

    private Event pushOrKeep(CompositeDataMovementEvent event) throws IOException {
        DataMovementEventPayloadProto payload = StoredOutput.parse(event.getUserPayload());
        // An empty output has no file, and a tiny one may be in the event itself.
        if (!payload.hasPathComponent() || payload.hasData()) return event;
        var files = new OutputFiles(link.conf(), context.getDagIdentifier(), payload.getPathComponent());
        try {
            StoredOutput stored = push(files);
            files.delete();
            ShoalCounters.add(context.getCounters(), ShoalCounters.OUTPUTS, 1);
            return CompositeDataMovementEvent.create(
                    event.getSourceIndexStart(), event.getCount(), stored.addTo(payload));
        } catch (ShoalException failure) {
            Outage outage = Outage.of(failure)
                    .filter(found -> link.mayFallBack())
                    .orElseThrow(() -> new IOException(Outage.describe(failure), failure));
            LOG.warn(
                    "The output for {} falls back to Tez's own shuffle. {}",
                    context.getDestinationVertexName(),
                    outage);
            ShoalCounters.add(context.getCounters(), ShoalCounters.fallbacks(outage.cause()), 1);
            return event;
        }
    }

    private StoredOutput push(OutputFiles files) throws IOException {
        TezSpillRecord index = files.readIndex();
        Shuffle shuffle = shuffleOf(index.size());
        StoredOutput stored = StoredOutput.next(shuffle.id(), context.getTaskIndex());
        long memoryBytes =
                link.settings().isSet(Keys.PUSH_MEMORY) ? link.settings().get(Keys.PUSH_MEMORY) : DEFAULT_MEMORY_BYTES;
        byte[] piece = new byte[link.settings().get(Keys.BATCH_BYTES).intValue() - MARGIN_BYTES];
        try (var file = new RandomAccessFile(files.findData(), "r");
                Writer writer = shuffle.writer(stored.task(), stored.attempt(), memoryBytes, link)) {
            for (int partition = 0; partition < index.size(); partition++) {
                TezIndexRecord part = index.getIndex(partition);
                if (part.getPartLength() == 0) continue;
                writer.write(
                        partition,
                        ByteBuffer.allocate(Long.BYTES)
                                .putLong(part.getRawLength())
                                .array(),
                        0,
                        Long.BYTES);
                file.seek(part.getStartOffset());
                for (long left = part.getPartLength(); left > 0; left -= piece.length) {
                    int length = (int) Math.min(left, piece.length);
                    file.readFully(piece, 0, length);
                    writer.write(partition, piece, 0, length);
                }
            }
            writer.finish();
        }
        return stored;
    }

    /** The shape is part of the name, since a custom edge's tasks may differ in it, and so may a recovered vertex. */
    private Shuffle shuffleOf(int partitions) {
        String consumer = context.getDestinationVertexName();
        int maps = context.getVertexParallelism();
        String name = maps + " by " + partitions + " from vertex " + context.getTaskVertexIndex() + " to " + consumer;
        var source = new ShuffleSource(context.getTaskVertexName(), "to " + consumer);
        return link.application().namedShuffle(Limits.fitName(name), maps, partitions, link, source);
    }
}
