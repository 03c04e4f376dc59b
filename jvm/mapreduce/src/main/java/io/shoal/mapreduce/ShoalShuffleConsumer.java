package io.shoal.mapreduce;

import io.shoal.mapreduce.common.Route;
import io.shoal.mapreduce.read.FetchingConsumer;
import java.io.IOException;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;

/** The class for {@code mapreduce.job.reduce.shuffle.consumer.plugin.class}. */
public final class ShoalShuffleConsumer<K, V> implements ShuffleConsumerPlugin<K, V> {
    private ShuffleConsumerPlugin<K, V> consumer;

    @Override
    public void init(Context<K, V> context) {
        consumer = Route.ofTask(context.getJobConf()) == Route.SHOAL
                ? new FetchingConsumer<>()
                : new org.apache.hadoop.mapreduce.task.reduce.Shuffle<>();
        consumer.init(context);
    }

    @Override
    public RawKeyValueIterator run() throws IOException, InterruptedException {
        return consumer.run();
    }

    @Override
    public void close() {
        consumer.close();
    }
}
