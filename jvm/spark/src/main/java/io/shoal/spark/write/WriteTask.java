package io.shoal.spark.write;

import io.shoal.spark.common.SparkTask;
import io.shoal.spark.driver.DriverLink;
import org.apache.spark.TaskContext;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.MemoryMode;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;

/** A writer's memory and metrics, in Spark's accounts. */
public final class WriteTask extends SparkTask {
    private final ShuffleWriteMetricsReporter metrics;
    private final DriverLink link;
    private final MemoryConsumer consumer;
    private long peakBytes;
    private boolean spilling;

    /** {@code spill} runs when another part of the task needs memory. It may do nothing. */
    public WriteTask(TaskContext context, ShuffleWriteMetricsReporter metrics, DriverLink link, Runnable spill) {
        super(context);
        this.metrics = metrics;
        this.link = link;
        Thread owner = Thread.currentThread();
        consumer = new MemoryConsumer(context.taskMemoryManager(), MemoryMode.ON_HEAP) {
            @Override
            public long spill(long size, MemoryConsumer trigger) {
                // PySpark feeds Python from a second thread, which must not touch the writer.
                if (trigger == this || Thread.currentThread() != owner || spilling) return 0;
                long before = getUsed();
                spilling = true;
                try {
                    spill.run();
                } finally {
                    spilling = false;
                }
                return before - getUsed();
            }
        };
    }

    public long peakBytes() {
        return peakBytes;
    }

    @Override
    public long acquireMemory(long bytes) {
        // To ask now could make the part that is waiting for memory spill in turn.
        long granted = spilling ? 0 : consumer.acquireMemory(bytes);
        peakBytes = Math.max(peakBytes, consumer.getUsed());
        return granted;
    }

    @Override
    public void releaseMemory(long bytes) {
        if (bytes > 0) consumer.freeMemory(bytes);
    }

    @Override
    public void makeRoom() {
        link.makeRoom(this);
    }

    @Override
    public void moved(int bytes, boolean first) {
        metrics.incBytesWritten(bytes);
    }

    @Override
    public void waited(long nanos) {
        metrics.incWriteTime(nanos);
    }
}
