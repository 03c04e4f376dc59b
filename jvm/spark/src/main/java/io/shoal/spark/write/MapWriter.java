package io.shoal.spark.write;

import io.shoal.client.ShoalException;
import io.shoal.client.Shuffle;
import io.shoal.client.Writer;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import io.shoal.spark.common.MapOutputs;
import io.shoal.spark.common.ShoalHandle;
import io.shoal.spark.common.SparkApi;
import io.shoal.spark.driver.DriverLink;
import io.shoal.spark.driver.Recovery;
import io.shoal.spark.format.Format;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.api.python.PythonPartitioner;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import scala.Option;
import scala.Product2;
import scala.collection.Iterator;

/** One map task's output. It tells only Spark that it has finished. */
public final class MapWriter<K, V> extends ShuffleWriter<K, V> {
    private final ShoalHandle<K, V, ?> handle;
    private final DriverLink link;
    private final long mapId;
    private final TaskContext context;
    private final ShuffleWriteMetricsReporter metrics;
    private final WriteTask task;
    private final Writer writer;
    private final Format.Encoder encoder;
    private final Object[] rowChecksums;
    /** Only between records can its memory be given up. */
    private boolean awaitingRecord;

    private long[] sizes;
    private boolean stopped;

    public MapWriter(
            ShoalHandle<K, V, ?> handle,
            Shuffle shuffle,
            DriverLink link,
            Settings settings,
            long mapId,
            TaskContext context,
            ShuffleWriteMetricsReporter metrics) {
        this.handle = handle;
        this.link = link;
        this.mapId = mapId;
        this.context = context;
        this.metrics = metrics;
        rowChecksums = SparkApi.rowChecksums(handle.dependency());
        task = new WriteTask(context, metrics, link, this::spill);
        Format format = Format.of(handle.dependency().serializer());
        long memoryBytes = settings.get(Keys.PUSH_MEMORY);
        long encoderBytes = format.encoderShare(memoryBytes);
        writer = shuffle.writer(
                context.partitionId(), MapOutputs.attemptOf(context.taskAttemptId()), memoryBytes - encoderBytes, task);
        encoder = format.encoder(new Format.Target(writer, task, encoderBytes, settings.get(Keys.BATCH_BYTES)));
    }

    @Override
    public void write(Iterator<Product2<K, V>> records) {
        ShuffleDependency<K, V, ?> dependency = handle.dependency();
        try {
            writeAll(
                    dependency.mapSideCombine()
                            ? dependency.aggregator().get().combineValuesByKey(records, context)
                            : records);
            encoder.flush();
            sizes = writer.finish();
        } catch (ShoalException failure) {
            throw new Recovery(link, handle.shape(), task).fromWrite(failure);
        } finally {
            awaitingRecord = false;
            encoder.close();
            writer.close();
        }
    }

    @Override
    public Option<MapStatus> stop(boolean success) {
        if (stopped) return Option.empty();
        stopped = true;
        context.taskMetrics().incPeakExecutionMemory(task.peakBytes());
        if (!success) return Option.empty();
        // Spark's interface lets two attempts share a map id, and readers must tell them apart.
        return Option.apply(
                SparkApi.mapStatus(MapOutputs.locationOf(mapId), sizes, context.taskAttemptId(), rowChecksums));
    }

    @Override
    public long[] getPartitionLengths() {
        return sizes;
    }

    private void writeAll(Iterator<? extends Product2<K, ?>> records) {
        Partitioner partitioner = handle.dependency().partitioner();
        // Spark SQL and PySpark hash the user's keys before a shuffle, and give it only the result.
        boolean hasKeys =
                !SparkApi.writesRows(handle.dependency().serializer()) && !(partitioner instanceof PythonPartitioner);
        for (awaitingRecord = true; records.hasNext(); awaitingRecord = true) {
            Product2<K, ?> record = records.next();
            awaitingRecord = false;
            K key = record._1();
            int partition = partitioner.getPartition(key);
            if (rowChecksums.length > 0) SparkApi.updateChecksum(rowChecksums[partition], key, record._2());
            encoder.write(partition, key, record._2());
            writer.countRow(partition);
            if (hasKeys) writer.countKey(partition, key);
            metrics.incRecordsWritten(1);
        }
        awaitingRecord = false;
    }

    private void spill() {
        if (!awaitingRecord) return;
        encoder.flush();
        writer.spill();
    }
}
