package io.shoal.spark;

import io.shoal.client.ShoalClient;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import io.shoal.spark.common.ShoalHandle;
import io.shoal.spark.common.Slice;
import io.shoal.spark.driver.DriverLink;
import io.shoal.spark.driver.DriverService;
import io.shoal.spark.read.ReduceReader;
import io.shoal.spark.write.MapWriter;
import java.util.Optional;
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
 * The class for {@code spark.shuffle.manager}. Every shuffle goes through Shoal.
 *
 * <p>It extends Spark's own manager for three things: the interface that each Spark version demands, which differs; a
 * block resolver; and SQL's not copying rows first, which is safe because each is serialized at once.
 */
public final class ShoalShuffleManager extends SortShuffleManager {
    private final Settings settings;
    private final ShoalClient client;
    private final Optional<DriverService> driver;
    private final DriverLink link;

    public ShoalShuffleManager(SparkConf conf, boolean isDriver) {
        super(conf);
        if (isDriver) SparkSettings.prepare(conf);
        settings = SparkSettings.forClient(conf, isDriver);
        client = new ShoalClient(settings);
        link = new DriverLink(client, settings.get(Keys.RPC_TIMEOUT));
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
        driver.orElseThrow().start();
        return new ShoalHandle<>(shuffleId, dependency);
    }

    @Override
    @SuppressWarnings("unchecked") // Spark passes back what registerShuffle gave it.
    public <K, V> ShuffleWriter<K, V> getWriter(
            ShuffleHandle handle, long mapId, TaskContext context, ShuffleWriteMetricsReporter metrics) {
        return new MapWriter<>((ShoalHandle<K, V, ?>) handle, link, settings, mapId, context, metrics);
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
        var slice = new Slice(fromMap, toMap, fromPartition, toPartition);
        return new ReduceReader<>((ShoalHandle<K, ?, C>) handle, link, slice, context, metrics);
    }

    @Override
    public boolean unregisterShuffle(int shuffleId) {
        link.forget(shuffleId);
        driver.ifPresent(service -> service.release(shuffleId));
        return true;
    }

    @Override
    public void stop() {
        driver.ifPresent(DriverService::stop);
        client.close();
        super.stop();
    }
}
