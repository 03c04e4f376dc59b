package io.shoal.spark.read;

import io.shoal.spark.common.SparkTask;
import java.util.concurrent.TimeUnit;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;

/** A reader's metrics, in Spark's accounts. */
final class ReadTask extends SparkTask {
    private final ShuffleReadMetricsReporter metrics;
    /** Spark counts whole milliseconds, and most waits are shorter. */
    private long uncountedNanos;

    ReadTask(TaskContext context, ShuffleReadMetricsReporter metrics) {
        super(context);
        this.metrics = metrics;
    }

    @Override
    public void moved(int bytes, boolean first) {
        metrics.incRemoteBytesRead(bytes);
        if (first) metrics.incRemoteBlocksFetched(1);
    }

    @Override
    public void waited(long nanos) {
        uncountedNanos += nanos;
        long ms = TimeUnit.NANOSECONDS.toMillis(uncountedNanos);
        uncountedNanos -= TimeUnit.MILLISECONDS.toNanos(ms);
        metrics.incFetchWaitTime(ms);
    }
}
