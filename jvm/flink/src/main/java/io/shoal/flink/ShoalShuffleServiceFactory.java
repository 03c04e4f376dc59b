package io.shoal.flink;

import io.shoal.flink.jobmanager.ShoalShuffleMaster;
import io.shoal.flink.settings.FlinkSettings;
import io.shoal.flink.taskmanager.ShoalShuffleEnvironment;
import org.apache.flink.runtime.io.network.NettyShuffleServiceFactory;
import org.apache.flink.runtime.io.network.partition.ResultPartition;
import org.apache.flink.runtime.io.network.partition.consumer.SingleInputGate;
import org.apache.flink.runtime.shuffle.ShuffleDescriptor;
import org.apache.flink.runtime.shuffle.ShuffleEnvironment;
import org.apache.flink.runtime.shuffle.ShuffleEnvironmentContext;
import org.apache.flink.runtime.shuffle.ShuffleMaster;
import org.apache.flink.runtime.shuffle.ShuffleMasterContext;
import org.apache.flink.runtime.shuffle.ShuffleServiceFactory;

/** The value of {@code shuffle-service-factory.class}. It adds Shoal to Flink's own service, for blocking partitions. */
public final class ShoalShuffleServiceFactory
        implements ShuffleServiceFactory<ShuffleDescriptor, ResultPartition, SingleInputGate> {
    private final NettyShuffleServiceFactory netty = new NettyShuffleServiceFactory();

    @Override
    public ShuffleMaster<ShuffleDescriptor> createShuffleMaster(ShuffleMasterContext context) {
        FlinkSettings settings = FlinkSettings.forJobManager(context.getConfiguration());
        return new ShoalShuffleMaster(settings, netty.createShuffleMaster(context));
    }

    @Override
    public ShuffleEnvironment<ResultPartition, SingleInputGate> createShuffleEnvironment(
            ShuffleEnvironmentContext context) {
        FlinkSettings settings = FlinkSettings.forTaskManager(context.getConfiguration());
        return new ShoalShuffleEnvironment(
                settings, netty.createShuffleEnvironment(context), context.getTaskExecutorResourceId());
    }
}
