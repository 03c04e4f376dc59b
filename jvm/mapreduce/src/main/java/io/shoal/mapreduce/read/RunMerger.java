package io.shoal.mapreduce.read;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.SequenceInputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.zip.CRC32;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.TaskID;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.task.reduce.MapHost;
import org.apache.hadoop.mapreduce.task.reduce.MapOutput;
import org.apache.hadoop.mapreduce.task.reduce.MergeManagerImpl;
import org.apache.hadoop.mapreduce.task.reduce.ShuffleClientMetrics;

/** Gives each run to Hadoop's own merger as if it were a map's output. That spills, combines and encrypts as the job says. */
final class RunMerger<K, V> {
    private static final byte[] END_OF_PAIRS = {-1, -1};
    private static final MapHost HOST = new MapHost("Shoal", "");

    private final AtomicReference<Throwable> failure = new AtomicReference<>();
    private final ShuffleConsumerPlugin.Context<K, V> context;
    private final MergeManagerImpl<K, V> merger;
    private final ShuffleClientMetrics metrics;
    private int runs;

    RunMerger(ShuffleConsumerPlugin.Context<K, V> context) {
        this.context = context;
        metrics = ShuffleClientMetrics.create(context.getReduceId(), context.getJobConf());
        merger = new MergeManagerImpl<>(
                context.getReduceId(),
                context.getJobConf(),
                context.getLocalFS(),
                context.getLocalDirAllocator(),
                context.getReporter(),
                // With a codec, it would expect the runs to be compressed too.
                null,
                context.getCombinerClass(),
                context.getCombineCollector(),
                context.getSpilledRecordsCounter(),
                context.getReduceCombineInputCounter(),
                // It would count runs as maps.
                new Counters.Counter(),
                cause -> failure.compareAndSet(null, cause),
                context.getMergePhase(),
                context.getMapOutputFile());
    }

    void add(List<byte[]> pieces, long bytes) throws IOException, InterruptedException {
        long rawBytes = bytes + END_OF_PAIRS.length;
        // The merger names its files by these ids.
        var id = new TaskAttemptID(new TaskID(context.getReduceId().getJobID(), TaskType.MAP, runs++), 0);
        MapOutput<K, V> output;
        do {
            merger.waitForResource();
            check();
            output = merger.reserve(id, rawBytes, 0);
        } while (output == null);
        output.shuffle(HOST, asIFile(pieces), rawBytes + Integer.BYTES, rawBytes, metrics, context.getReporter());
        output.commit();
    }

    RawKeyValueIterator finish() throws IOException {
        RawKeyValueIterator merged = null;
        try {
            merged = merger.close();
        } catch (Throwable cause) {
            failure.compareAndSet(null, cause);
        }
        check();
        return merged;
    }

    private void check() throws IOException {
        Throwable cause = failure.get();
        if (cause != null) throw new IOException("the reducer's input cannot be merged: " + cause, cause);
    }

    private static InputStream asIFile(List<byte[]> pieces) {
        var crc = new CRC32();
        List<InputStream> parts = new ArrayList<>();
        for (byte[] piece : Iterables.concat(pieces, ImmutableList.of(END_OF_PAIRS))) {
            crc.update(piece, 0, piece.length);
            parts.add(new ByteArrayInputStream(piece));
        }
        parts.add(new ByteArrayInputStream(
                ByteBuffer.allocate(Integer.BYTES).putInt((int) crc.getValue()).array()));
        return new SequenceInputStream(Collections.enumeration(parts));
    }
}
