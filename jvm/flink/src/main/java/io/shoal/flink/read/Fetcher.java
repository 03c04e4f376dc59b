package io.shoal.flink.read;

import com.google.common.collect.Maps;
import io.shoal.client.AttemptId;
import io.shoal.client.FallbackPolicy;
import io.shoal.client.Reader;
import io.shoal.client.ShoalException;
import io.shoal.client.Shuffle;
import io.shoal.client.Task;
import io.shoal.client.net.Waiting;
import io.shoal.flink.common.Connection;
import io.shoal.flink.common.FlinkTask;
import io.shoal.flink.common.Layout;
import io.shoal.flink.common.Pieces;
import io.shoal.flink.common.ShoalDescriptor;
import io.shoal.flink.common.ShoalPartitionException;
import io.shoal.flink.common.ShuffleRef;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.runtime.execution.CancelTaskException;
import org.apache.flink.runtime.io.network.buffer.Buffer.DataType;
import org.apache.flink.runtime.io.network.buffer.BufferPool;
import org.apache.flink.runtime.io.network.buffer.NetworkBuffer;
import org.apache.flink.runtime.io.network.partition.consumer.SingleInputGate;
import org.apache.flink.runtime.shuffle.ShuffleIOOwnerContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Fills the channels of one gate, on a thread of its own, since the task's must stay free for its mailbox. It starts
 * when the task first polls the gate, and waits whenever the gate's buffers are all in use.
 */
final class Fetcher {
    private static final Logger LOG = LoggerFactory.getLogger(Fetcher.class);

    /** The channels that want the same span share one read. */
    private record Span(ShuffleRef shuffle, int from, int to) {}

    private final ShuffleIOOwnerContext owner;
    private final SingleInputGate gate;
    private final Connection connection;
    private final Task task;
    private final List<ChannelView> waiting = new ArrayList<>();
    private Thread thread;
    private volatile boolean closed;

    Fetcher(ShuffleIOOwnerContext owner, SingleInputGate gate, Connection connection) {
        this.owner = owner;
        this.gate = gate;
        this.connection = connection;
        task = new FlinkTask(connection.settings().policy(), () -> {
            if (closed) throw new CancelTaskException("The input gate is closed");
        });
    }

    synchronized void add(ChannelView channel) {
        waiting.add(channel);
    }

    synchronized void start() {
        if (thread == null && !closed && !waiting.isEmpty())
            thread = Waiting.startThread("Shoal fetcher for " + owner.getOwnerName(), this::run);
    }

    synchronized void close() {
        closed = true;
        if (thread != null) thread.interrupt();
    }

    private void run() {
        // A thread that the client starts outlives the job, so it must not inherit the job's class loader.
        Thread.currentThread().setContextClassLoader(Fetcher.class.getClassLoader());
        for (List<ChannelView> channels = takeWaiting(); !channels.isEmpty(); channels = takeWaiting()) {
            try {
                Map<Span, List<ChannelView>> reads = channels.stream()
                        .collect(Collectors.groupingBy(Fetcher::spanOf, LinkedHashMap::new, Collectors.toList()));
                for (Map.Entry<Span, List<ChannelView>> read : reads.entrySet()) read(read.getKey(), read.getValue());
            } catch (Throwable failure) {
                if (!closed) channels.forEach(channel -> channel.fail(failure));
                return;
            }
        }
    }

    private synchronized List<ChannelView> takeWaiting() {
        List<ChannelView> taken = new ArrayList<>(waiting);
        waiting.clear();
        if (taken.isEmpty()) thread = null;
        return taken;
    }

    private static Span spanOf(ChannelView channel) {
        ShuffleRef shuffle = channel.partition().shuffle();
        int map = channel.partition().map();
        return new Span(
                shuffle,
                shuffle.layout().partitionOf(map, channel.subpartitions().getStartIndex()),
                shuffle.layout().partitionOf(map, channel.subpartitions().getEndIndex()) + 1);
    }

    private void read(Span span, List<ChannelView> channels) throws IOException, InterruptedException {
        Map<Integer, ChannelView> byMap =
                Maps.uniqueIndex(channels, channel -> channel.partition().map());
        // In one order, the consumers name the same set of attempts, which the workers then need to hear only once.
        List<ShoalDescriptor> partitions = channels.stream()
                .map(ChannelView::partition)
                .sorted(Comparator.comparingInt(ShoalDescriptor::map))
                .collect(Collectors.toList());
        try {
            Shuffle shuffle = connection.open(span.shuffle, task);
            if (readsTheEnd(span, byMap.keySet()))
                reportFinished(shuffle, span.shuffle.layout().maps());
            List<AttemptId> attempts =
                    partitions.stream().map(ShoalDescriptor::attempt).collect(Collectors.toList());
            try (Reader reader = shuffle.reader(attempts, span.from, span.to, task)) {
                while (reader.next()) deliver(reader, byMap.get(reader.map()));
            }
        } catch (ShoalException failure) {
            // The trouble may be this TaskManager's alone, so a consumer runs again before its producers do.
            boolean isFirstTry = owner.getExecutionAttemptID().getAttemptNumber() == 0;
            throw ShoalPartitionException.of(
                    "read from",
                    failure,
                    partitions,
                    isFirstTry ? FallbackPolicy.NEVER : connection.settings().policy());
        }
        if (!channels.stream().allMatch(ChannelView::hasEnded))
            throw new IOException(span.shuffle + " lacks the end of a subpartition");
    }

    private void deliver(Reader reader, ChannelView channel) throws InterruptedException {
        byte[] array = reader.array();
        DataType type = Pieces.typeOf(array[reader.offset()]);
        int end = reader.offset() + reader.length();
        BufferPool pool = gate.getBufferPool();
        for (int at = reader.offset() + Pieces.HEADER_BYTES; at < end; ) {
            MemorySegment segment = pool.requestMemorySegmentBlocking();
            int bytes = type.isEvent() ? end - at : Math.min(end - at, segment.size());
            if (bytes <= segment.size()) {
                segment.put(0, array, at, bytes);
                channel.add(new NetworkBuffer(segment, pool, type, bytes));
            } else {
                // An event must be in one buffer. The segment is held meanwhile, so that it still counts.
                MemorySegment whole = MemorySegmentFactory.wrap(Arrays.copyOfRange(array, at, end));
                channel.add(new NetworkBuffer(whole, unpooled -> pool.recycle(segment), type, bytes));
            }
            at += bytes;
        }
    }

    private boolean readsTheEnd(Span span, Set<Integer> maps) {
        Layout layout = span.shuffle.layout();
        if (layout.kind() == Layout.Kind.BROADCAST
                && owner.getExecutionAttemptID().getSubtaskIndex() > 0) return false;
        return span.to == layout.sizesPartition() && maps.contains(layout.maps() - 1);
    }

    /** The shuffle master never hears that producers have finished, so the consumer of the last one frees their slots. */
    private static void reportFinished(Shuffle shuffle, int maps) {
        Waiting.startThread("Shoal progress", () -> {
            try {
                shuffle.reportProgress(maps);
            } catch (ShoalException failure) {
                LOG.debug("Shoal's master has not heard that a shuffle is written", failure);
            }
        });
    }
}
