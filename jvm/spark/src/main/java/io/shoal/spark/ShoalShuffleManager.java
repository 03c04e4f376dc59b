package io.shoal.spark;

import io.shoal.client.ShoalClient;
import io.shoal.client.Shuffle;
import io.shoal.client.settings.Settings;
import io.shoal.spark.common.ShoalHandle;
import io.shoal.spark.common.Slice;
import io.shoal.spark.common.SparkTask;
import io.shoal.spark.driver.DriverLink;
import io.shoal.spark.driver.DriverService;
import io.shoal.spark.read.ReduceReader;
import io.shoal.spark.settings.SparkSettings;
import io.shoal.spark.settings.SparkVersions;
import io.shoal.spark.write.DeferredWriter;
import io.shoal.spark.write.MapWriter;
import java.util.Optional;
import java.util.function.Function;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.shuffle.sort.SortShuffleManager;

/**
 * The class for {@code spark.shuffle.manager}. Shuffles go through Shoal, or else fall back to Spark's own manager,
 * which this extends. That also gives it the interface that each Spark version demands, and SQL's not copying rows
 * first, which is safe because each is serialized at once.
 */
public final class ShoalShuffleManager extends SortShuffleManager implements ShoalManager {
    private final Settings settings;
    private final ShoalClient client;
    private final Optional<DriverService> driver;
    private final DriverLink link;

    public ShoalShuffleManager(SparkConf conf, boolean isDriver) {
        super(conf);
        SparkVersions.requireSupported();
        settings = isDriver ? SparkSettings.prepare(conf) : SparkSettings.forClient(conf);
        client = new ShoalClient(settings);
        link = new DriverLink(client, settings);
        try {
            driver = isDriver ? Optional.of(new DriverService(client, settings, conf)) : Optional.empty();
        } catch (RuntimeException failure) {
            client.close();
            throw failure;
        }
        if (isDriver) SparkSettings.tellExecutors(conf, client.masterAddresses());
    }

    @Override
    public <K, V, C> ShuffleHandle registerShuffle(int shuffleId, ShuffleDependency<K, V, C> dependency) {
        return register(dependency, super.registerShuffle(shuffleId, dependency));
    }

    /** {@code builtIn} is the handle by which the shuffle is written if it falls back. */
    public <K, V, C> ShuffleHandle register(ShuffleDependency<K, V, C> dependency, ShuffleHandle builtIn) {
        int shuffleId = builtIn.shuffleId();
        boolean toShoal = driver.get().register(shuffleId, dependency.rdd().context());
        return toShoal ? new ShoalHandle<>(shuffleId, dependency, builtIn) : builtIn;
    }

    @Override
    @SuppressWarnings("unchecked") // Spark passes back what registerShuffle gave it.
    public <K, V> ShuffleWriter<K, V> getWriter(
            ShuffleHandle handle, long mapId, TaskContext context, ShuffleWriteMetricsReporter metrics) {
        if (!(handle instanceof ShoalHandle)) return super.getWriter(handle, mapId, context, metrics);
        var ours = (ShoalHandle<K, V, ?>) handle;
        var task = new SparkTask(context);
        Function<Optional<Shuffle>, ShuffleWriter<K, V>> writerFor = shuffle -> shuffle.isPresent()
                ? new MapWriter<>(ours, shuffle.get(), link, settings, mapId, context, metrics)
                : super.getWriter(ours.builtIn(), mapId, context, metrics);
        return link.knowsWhereToWrite(ours.shape(), task)
                ? writerFor.apply(link.shuffleToWrite(ours.shape(), task))
                : new DeferredWriter<>(() -> link.shuffleToWrite(ours.shape(), task), writerFor);
    }

    @Override
    @SuppressWarnings("unchecked")
    public <K, C> ShuffleReader<K, C> getReader(
            ShuffleHandle handle,
            int fromMap,
            int toMap,
            int fromPartition,
            int toPartition,
            TaskContext context,
            ShuffleReadMetricsReporter metrics) {
        if (!(handle instanceof ShoalHandle))
            return super.getReader(handle, fromMap, toMap, fromPartition, toPartition, context, metrics);
        var slice = new Slice(fromMap, toMap, fromPartition, toPartition);
        return new ReduceReader<>((ShoalHandle<K, ?, C>) handle, link, slice, context, metrics);
    }

    @Override
    public boolean unregisterShuffle(int shuffleId) {
        link.release(shuffleId);
        driver.ifPresent(service -> service.release(shuffleId));
        return super.unregisterShuffle(shuffleId);
    }

    @Override
    public void stop() {
        driver.ifPresent(DriverService::stop);
        client.close();
        super.stop();
    }

    @Override
    public boolean allOutputIsInShoal() {
        return driver.filter(DriverService::allOutputIsInShoal).isPresent();
    }

    public Settings settings() {
        return settings;
    }

    public DriverLink link() {
        return link;
    }
}
