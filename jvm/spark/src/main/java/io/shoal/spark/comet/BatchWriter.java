package io.shoal.spark.comet;

import io.shoal.client.AttemptId;
import io.shoal.client.ShoalException;
import io.shoal.client.Shuffle;
import io.shoal.client.Writer;
import io.shoal.client.settings.Keys;
import io.shoal.spark.ShoalShuffleManager;
import io.shoal.spark.common.MapOutputs;
import io.shoal.spark.common.ShoalHandle;
import io.shoal.spark.common.SparkApi;
import io.shoal.spark.driver.Recovery;
import io.shoal.spark.write.WriteTask;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.Optional;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.sql.comet.execution.shuffle.CometColumnarShuffle$;
import org.apache.spark.sql.comet.execution.shuffle.CometShuffleDependency;
import org.apache.spark.storage.ShuffleBlockId;
import scala.Option;
import scala.Product2;
import scala.collection.Iterator;

/**
 * One map task's columnar output. Comet writes it to a file, which this then moves to Shoal. To fall back is just to
 * keep the file, so no work is done twice.
 */
final class BatchWriter<K, V> extends ShuffleWriter<K, V> {
    private final ShoalHandle<?, ?, ?> handle;
    private final ShuffleWriter<K, V> toFile;
    private final IndexShuffleBlockResolver files;
    private final ShoalShuffleManager shoal;
    private final TaskContext context;
    private final ShuffleWriteMetricsReporter metrics;
    private final WriteTask task;

    /** This is null until Comet has finished its file. */
    private MapStatus status;

    private long[] sizes;

    BatchWriter(
            ShoalHandle<?, ?, ?> handle,
            ShuffleWriter<K, V> toFile,
            IndexShuffleBlockResolver files,
            ShoalShuffleManager shoal,
            TaskContext context,
            ShuffleWriteMetricsReporter metrics) {
        this.handle = handle;
        this.toFile = toFile;
        this.files = files;
        this.shoal = shoal;
        this.context = context;
        this.metrics = metrics;
        // By the time of the push, no other part of the task asks for memory.
        task = new WriteTask(context, metrics, shoal.link(), () -> {});
    }

    @Override
    public void write(Iterator<Product2<K, V>> records) throws IOException {
        toFile.write(records);
        status = toFile.stop(true).get();
        sizes = toFile.getPartitionLengths();
        Optional<Shuffle> shuffle = shoal.link().shuffleToWrite(handle.shape(), task);
        if (shuffle.isPresent()) moveTo(shuffle.get());
    }

    @Override
    public Option<MapStatus> stop(boolean success) {
        if (status == null) return toFile.stop(false);
        if (!success) removeFile();
        return success ? Option.apply(status) : Option.empty();
    }

    @Override
    public long[] getPartitionLengths() {
        return sizes;
    }

    /** Spark's figure for the bytes written ends up counting only the place where they stay. */
    private void moveTo(Shuffle shuffle) throws IOException {
        long fileBytes = bytesWritten();
        try {
            sizes = push(shuffle);
        } catch (ShoalException failure) {
            metrics.decBytesWritten(bytesWritten() - fileBytes);
            new Recovery(shoal.link(), handle.shape(), task).fallBackInPlace(failure);
            return;
        } finally {
            context.taskMetrics().incPeakExecutionMemory(task.peakBytes());
        }
        metrics.decBytesWritten(fileBytes);
        removeFile();
        long mapId = status.mapId();
        status = SparkApi.mapStatus(
                MapOutputs.locationOf(mapId), sizes, mapId, SparkApi.rowChecksums(handle.dependency()));
    }

    /** It finds the partitions as Comet's reader would. One of Comet's writers does not report their lengths. */
    private long[] push(Shuffle shuffle) throws IOException {
        long memoryBytes = shoal.settings().get(Keys.PUSH_MEMORY);
        AttemptId attempt = MapOutputs.attemptOf(status.mapId());
        var blocks = new BlockInput();
        try (Writer writer = shuffle.writer(context.partitionId(), attempt, memoryBytes, task)) {
            for (int partition = 0; partition < handle.shape().partitions(); partition++) {
                if (status.getSizeForBlock(partition) == 0) continue;
                try (InputStream bytes = open(partition)) {
                    for (ByteBuffer block = blocks.next(bytes); block != null; block = blocks.next(bytes)) {
                        task.checkCancelled();
                        writer.write(partition, block.array(), 0, block.limit());
                    }
                }
            }
            return writer.finish();
        }
    }

    /** Of Comet's writers, only those in the JVM heed I/O encryption. Shoal's writer encrypts the blocks of all. */
    private InputStream open(int partition) throws IOException {
        var id = new ShuffleBlockId(handle.shuffleId(), status.mapId(), partition);
        InputStream stored = files.getBlockData(id, Option.empty()).createInputStream();
        var dependency = (CometShuffleDependency<?, ?, ?>) handle.dependency();
        if (!CometColumnarShuffle$.MODULE$.equals(dependency.shuffleType())) return stored;
        return SparkEnv.get().serializerManager().wrapForEncryption(stored);
    }

    private void removeFile() {
        files.removeDataByMap(handle.shuffleId(), status.mapId());
    }

    private long bytesWritten() {
        return context.taskMetrics().shuffleWriteMetrics().bytesWritten();
    }
}
