package io.shoal.mapreduce;

import io.shoal.mapreduce.common.Route;
import io.shoal.mapreduce.write.CheckedLocalCollector;
import io.shoal.mapreduce.write.PushingCollector;
import java.io.IOException;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.MapTask;

/** The class for {@code mapreduce.job.map.output.collector.class}. */
public final class ShoalMapOutputCollector<K, V> implements MapOutputCollector<K, V> {
    private MapOutputCollector<K, V> collector;

    @Override
    public void init(Context context) throws IOException, ClassNotFoundException {
        collector = switch (Route.ofTask(context.getJobConf())) {
            case SHOAL -> new PushingCollector<>();
            case HADOOP -> new MapTask.MapOutputBuffer<>();
            case HADOOP_AFTER_SHOAL -> new CheckedLocalCollector<>();
        };
        collector.init(context);
    }

    @Override
    public void collect(K key, V value, int partition) throws IOException, InterruptedException {
        collector.collect(key, value, partition);
    }

    @Override
    public void flush() throws IOException, InterruptedException, ClassNotFoundException {
        collector.flush();
    }

    @Override
    public void close() throws IOException, InterruptedException {
        collector.close();
    }
}
