package io.shoal.mapreduce.write;

import io.shoal.mapreduce.common.ShoalCounter;
import java.io.IOException;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.MapTask;
import org.apache.hadoop.mapred.Reporter;

/** Hadoop's own collector, with the checksum that a map which pushes to Shoal would have. */
public final class CheckedLocalCollector<K, V> extends MapTask.MapOutputBuffer<K, V> {
    private final OutputChecksum checksum = new OutputChecksum();
    private Reporter reporter;
    private Pair<K, V> pair;

    @Override
    public void init(MapOutputCollector.Context context) throws IOException, ClassNotFoundException {
        super.init(context);
        reporter = context.getReporter();
        pair = new Pair<>(context.getJobConf());
    }

    @Override
    public synchronized void collect(K key, V value, int partition) throws IOException {
        super.collect(key, value, partition);
        pair.set(key, value);
        checksum.add(partition, pair);
    }

    @Override
    public void flush() throws IOException, ClassNotFoundException, InterruptedException {
        super.flush();
        ShoalCounter.MAP_OUTPUT_CHECKSUM.set(reporter, checksum.value());
    }
}
