package io.shoal.spark.comet;

import io.shoal.spark.common.ShoalHandle;
import io.shoal.spark.common.Slice;
import io.shoal.spark.common.SparkApi;
import io.shoal.spark.driver.DriverLink;
import io.shoal.spark.format.RecordStream;
import io.shoal.spark.read.FetchedRecords;
import io.shoal.spark.read.Sources;
import java.io.InputStream;
import java.io.SequenceInputStream;
import org.apache.comet.vector.NativeUtil;
import org.apache.spark.InterruptibleIterator;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.apache.spark.sql.comet.execution.shuffle.CometBlockStoreShuffleReader;
import org.apache.spark.sql.comet.execution.shuffle.CometShuffleDependency;
import org.apache.spark.sql.comet.execution.shuffle.CometShuffleReader;
import org.apache.spark.sql.comet.execution.shuffle.NativeBatchDecoderIterator;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.util.TaskCompletionListener;
import scala.Product2;
import scala.Tuple2;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;

/** One reduce task's input, in the two forms that Comet asks for: blocks for native code, and batches for the JVM. */
final class BatchReader implements CometShuffleReader<Integer, ColumnarBatch> {
    private final CometApi comet;
    private final ShoalHandle<?, ?, ?> handle;
    private final DriverLink link;
    private final Slice slice;
    private final TaskContext context;
    private final ShuffleReadMetricsReporter metrics;

    BatchReader(
            CometApi comet,
            ShoalHandle<?, ?, ?> handle,
            DriverLink link,
            Slice slice,
            TaskContext context,
            ShuffleReadMetricsReporter metrics) {
        this.comet = comet;
        this.handle = handle;
        this.link = link;
        this.slice = slice;
        this.context = context;
        this.metrics = metrics;
    }

    /** Gives the blocks in Shoal, and then those of any maps that fell back. Comet counts their rows itself. */
    @Override
    public InputStream readAsRawStream() {
        Sources sources = Sources.of(handle.shuffleId(), slice);
        InputStream inShoal =
                new RecordStream(FetchedRecords.open(handle.shape(), link, slice, sources.inShoal(), context, metrics));
        return sources.onExecutors().isEmpty() ? inShoal : new SequenceInputStream(inShoal, readExecutors(sources));
    }

    @Override
    public Iterator<Product2<Integer, ColumnarBatch>> read() {
        var vectors = new NativeUtil();
        context.addTaskCompletionListener((TaskCompletionListener) ended -> vectors.close());
        var dependency = (CometShuffleDependency<?, ?, ?>) handle.dependency();
        NativeBatchDecoderIterator batches = comet.newDecoder(readAsRawStream(), dependency.decodeTime(), vectors);
        // Spark calls the listeners from the last to the first.
        context.addTaskCompletionListener((TaskCompletionListener) ended -> batches.close());
        return new InterruptibleIterator<>(context, new AbstractIterator<Product2<Integer, ColumnarBatch>>() {
            @Override
            public boolean hasNext() {
                if (batches.hasNext()) return true;
                context.taskMetrics().mergeShuffleReadMetrics();
                return false;
            }

            @Override
            public Product2<Integer, ColumnarBatch> next() {
                ColumnarBatch batch = batches.next();
                metrics.incRecordsRead(batch.numRows());
                return new Tuple2<>(0, batch);
            }
        });
    }

    private InputStream readExecutors(Sources sources) {
        SparkEnv env = SparkEnv.get();
        return new CometBlockStoreShuffleReader<>(
                        handle,
                        SparkApi.toScala(sources.onExecutors().iterator()),
                        context,
                        metrics,
                        env.serializerManager(),
                        env.blockManager(),
                        env.mapOutputTracker(),
                        SortShuffleManager.canUseBatchFetch(slice.fromPartition(), slice.toPartition(), context))
                .readAsRawStream();
    }
}
