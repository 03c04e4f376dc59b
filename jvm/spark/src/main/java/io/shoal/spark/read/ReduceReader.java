package io.shoal.spark.read;

import com.google.common.collect.Iterators;
import io.shoal.spark.common.ShoalHandle;
import io.shoal.spark.common.Slice;
import io.shoal.spark.common.SparkApi;
import io.shoal.spark.driver.DriverLink;
import io.shoal.spark.format.Format;
import org.apache.spark.Aggregator;
import org.apache.spark.InterruptibleIterator;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.BlockStoreShuffleReader;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import scala.Product2;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;

/** One reduce task's input: counted, combined and sorted as its dependency asks. */
public final class ReduceReader<K, C> implements ShuffleReader<K, C> {
    private final ShoalHandle<K, ?, C> handle;
    private final DriverLink link;
    private final Slice slice;
    private final Sources sources;
    private final TaskContext context;
    private final ShuffleReadMetricsReporter metrics;

    public ReduceReader(
            ShoalHandle<K, ?, C> handle,
            DriverLink link,
            Slice slice,
            TaskContext context,
            ShuffleReadMetricsReporter metrics) {
        this.handle = handle;
        this.link = link;
        this.slice = slice;
        this.context = context;
        this.metrics = metrics;
        sources = Sources.of(handle.shuffleId(), slice);
    }

    @Override
    public Iterator<Product2<K, C>> read() {
        if (sources.onExecutors().isEmpty()) return sorted(readShoal());
        if (sources.inShoal().isEmpty()) return readExecutors();
        // Spark's reader cannot be kept from combining its part, so the two parts are combined once more.
        Iterator<Product2<K, C>> pairs =
                SparkApi.toScala(Iterators.concat(SparkApi.toJava(readShoal()), SparkApi.toJava(readExecutors())));
        var aggregator = handle.dependency().aggregator();
        return sorted(
                aggregator.isEmpty() ? pairs : interruptible(aggregator.get().combineCombinersByKey(pairs, context)));
    }

    private Iterator<Product2<K, C>> readShoal() {
        ShuffleDependency<K, ?, C> dependency = handle.dependency();
        var records = FetchedRecords.open(handle.shape(), link, slice, sources.inShoal(), context, metrics);
        Iterator<Product2<K, C>> pairs =
                interruptible(counted(Format.of(dependency.serializer()).decode(records)));
        return dependency.aggregator().isEmpty()
                ? pairs
                : interruptible(combined(pairs, dependency.aggregator().get()));
    }

    private Iterator<Product2<K, C>> readExecutors() {
        SparkEnv env = SparkEnv.get();
        return new BlockStoreShuffleReader<>(
                        handle,
                        SparkApi.toScala(sources.onExecutors().iterator()),
                        context,
                        metrics,
                        env.serializerManager(),
                        env.blockManager(),
                        env.mapOutputTracker(),
                        SortShuffleManager.canUseBatchFetch(slice.fromPartition(), slice.toPartition(), context))
                .read();
    }

    private Iterator<Product2<K, C>> sorted(Iterator<Product2<K, C>> pairs) {
        if (handle.dependency().keyOrdering().isEmpty()) return pairs;
        return interruptible(SparkApi.newSorter(context, handle.dependency()).insertAllAndUpdateMetrics(pairs));
    }

    /** Without a map-side combine, the pairs hold values and not yet combiners. */
    private <V> Iterator<?> combined(Iterator<Product2<K, C>> pairs, Aggregator<K, V, C> aggregator) {
        if (handle.dependency().mapSideCombine()) return aggregator.combineCombinersByKey(pairs, context);
        return aggregator.combineValuesByKey(ReduceReader.<Product2<K, V>>typed(pairs), context);
    }

    private Iterator<Product2<K, C>> interruptible(Iterator<?> pairs) {
        return new InterruptibleIterator<>(context, typed(pairs));
    }

    private <T> Iterator<T> counted(Iterator<T> pairs) {
        return new AbstractIterator<>() {
            private boolean ended;

            @Override
            public boolean hasNext() {
                if (ended) return false;
                if (pairs.hasNext()) return true;
                ended = true;
                context.taskMetrics().mergeShuffleReadMetrics();
                return false;
            }

            @Override
            public T next() {
                metrics.incRecordsRead(1);
                return pairs.next();
            }
        };
    }

    @SuppressWarnings("unchecked") // Serializers give untyped pairs.
    private static <T> Iterator<T> typed(Iterator<?> pairs) {
        return (Iterator<T>) pairs;
    }
}
