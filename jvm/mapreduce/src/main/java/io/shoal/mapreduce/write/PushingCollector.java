package io.shoal.mapreduce.write;

import io.shoal.client.ShoalException;
import io.shoal.client.Writer;
import io.shoal.client.settings.Keys;
import io.shoal.client.wire.Limits;
import io.shoal.hadoop.Outage;
import io.shoal.mapreduce.common.ShoalCounter;
import io.shoal.mapreduce.common.TaskLink;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import org.apache.hadoop.mapred.Counters.Counter;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.Task.CombinerRunner;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.util.IndexedSorter;
import org.apache.hadoop.util.QuickSort;
import org.apache.hadoop.util.ReflectionUtils;

/** Sorts and combines a map's output a buffer at a time, and pushes each as it is. Nothing is merged or written to disk. */
public final class PushingCollector<K, V> implements MapOutputCollector<K, V> {
    private static final int MAX_SORT_MIB = 2047;

    private final OutputChecksum checksum = new OutputChecksum();
    private Context context;
    private TaskLink link;
    private int partitions;
    private long pushBytes;
    private Pair<K, V> pair;
    private Pair<K, V> combined;
    private SortBuffer buffer;
    private CombinerRunner<K, V> combiner;
    private Counter outputRecords;
    private Counter outputBytes;
    private Writer writer;
    private RunWriter runs;
    /** A mapper may swallow an exception, and its output must not pass for whole then. */
    private IOException failure;

    @Override
    public void init(Context context) throws IOException, ClassNotFoundException {
        this.context = context;
        JobConf conf = context.getJobConf();
        int sortMib = conf.getInt(MRJobConfig.IO_SORT_MB, MRJobConfig.DEFAULT_IO_SORT_MB);
        Limits.check(MRJobConfig.IO_SORT_MB, sortMib, 1, MAX_SORT_MIB);
        link = new TaskLink(conf, context.getReporter(), counter(TaskCounter.MAP_OUTPUT_MATERIALIZED_BYTES));
        partitions = conf.getNumReduceTasks();
        pair = new Pair<>(conf);
        combined = new Pair<>(conf);
        long memoryBytes = (long) sortMib * Limits.MIB;
        pushBytes = Math.min(link.settings().get(Keys.PUSH_MEMORY), memoryBytes / 5);
        IndexedSorter sorter = ReflectionUtils.newInstance(
                conf.getClass("map.sort.class", QuickSort.class, IndexedSorter.class), conf);
        buffer = new SortBuffer(memoryBytes - pushBytes, partitions, conf.getOutputKeyComparator(), sorter);
        combiner = CombinerRunner.create(
                conf,
                context.getMapTask().getTaskID(),
                counter(TaskCounter.COMBINE_INPUT_RECORDS),
                context.getReporter(),
                null);
        outputRecords = counter(TaskCounter.MAP_OUTPUT_RECORDS);
        outputBytes = counter(TaskCounter.MAP_OUTPUT_BYTES);
    }

    @Override
    public synchronized void collect(K key, V value, int partition) throws IOException {
        if (failure != null) throw failure;
        if (partition < 0 || partition >= partitions)
            throw new IOException("the partitioner gave " + partition + " for " + key + ", but the job has "
                    + partitions + " reducers");
        context.getReporter().progress();
        pair.set(key, value);
        checksum.add(partition, pair);
        outputRecords.increment(1);
        outputBytes.increment(pair.length());
        if (buffer.add(partition, pair.array(), pair.keyLength(), pair.length())) return;
        pushing(() -> {
            pushBuffer();
            if (buffer.add(partition, pair.array(), pair.keyLength(), pair.length())) return;
            runs.begin(partition);
            runs.append(pair.array(), 0, pair.keyLength(), pair.length());
            counter(TaskCounter.SPILLED_RECORDS).increment(runs.end());
        });
    }

    @Override
    public synchronized void flush() throws IOException {
        if (failure != null) throw failure;
        pushing(() -> {
            pushBuffer();
            writer.finish();
        });
        ShoalCounter.MAPS_IN_SHOAL.set(context.getReporter(), 1);
        ShoalCounter.MAP_OUTPUT_CHECKSUM.set(context.getReporter(), checksum.value());
        context.getMapTask().getSortPhase().complete();
        // Hadoop asks for this file's size at a map's end, and logs a stack trace if there is none.
        var placeholder = new File(context.getMapTask()
                .getMapOutputFile()
                .getOutputFileForWrite(0)
                .toUri()
                .getPath());
        Files.createDirectories(placeholder.toPath().getParent());
        Files.write(placeholder.toPath(), new byte[0]);
    }

    @Override
    public synchronized void close() {
        if (writer != null) writer.close();
        link.close();
    }

    private void pushBuffer() throws IOException, InterruptedException, ClassNotFoundException {
        buffer.sort(context.getReporter());
        if (writer == null) {
            TaskAttemptID attempt = context.getMapTask().getTaskID();
            writer = link.shuffle().writer(attempt.getTaskID().getId(), TaskLink.idOf(attempt), pushBytes, link);
            runs = new RunWriter(writer, link.settings().get(Keys.BATCH_BYTES));
        }
        for (int from = 0, to; from < buffer.size(); from = to) {
            to = buffer.endOfPartition(from);
            runs.begin(buffer.partition(from));
            if (combiner == null) {
                for (int at = from; at < to; at++)
                    runs.append(buffer.array(at), buffer.offset(at), buffer.keyLength(at), buffer.length(at));
            } else {
                combiner.combine(new SortedPairs(buffer, from, to), this::appendCombined);
            }
            long pairs = runs.end();
            counter(TaskCounter.SPILLED_RECORDS).increment(pairs);
            if (combiner != null) counter(TaskCounter.COMBINE_OUTPUT_RECORDS).increment(pairs);
        }
        buffer.clear();
    }

    private void appendCombined(K key, V value) throws IOException {
        context.getReporter().progress();
        combined.set(key, value);
        runs.append(combined.array(), 0, combined.keyLength(), combined.length());
    }

    private void pushing(Step step) throws IOException {
        failure = new IOException("an earlier push of this map's output was cut short");
        try {
            step.run();
            failure = null;
        } catch (ShoalException cause) {
            failure = new IOException(Outage.describe(cause), cause);
        } catch (IOException | InterruptedException | ClassNotFoundException | RuntimeException cause) {
            failure = new IOException("the map's output cannot be sorted, combined and pushed: " + cause, cause);
        }
        if (failure != null) throw failure;
    }

    private Counter counter(TaskCounter name) {
        return context.getReporter().getCounter(name);
    }

    private interface Step {
        void run() throws IOException, InterruptedException, ClassNotFoundException;
    }
}
