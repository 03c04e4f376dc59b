package io.shoal.flink.taskmanager;

import io.shoal.flink.common.Connection;
import io.shoal.flink.common.ShoalDescriptor;
import io.shoal.flink.read.ShoalInput;
import io.shoal.flink.settings.FlinkSettings;
import io.shoal.flink.write.ShoalResultPartition;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.deployment.InputGateDeploymentDescriptor;
import org.apache.flink.runtime.deployment.ResultPartitionDeploymentDescriptor;
import org.apache.flink.runtime.executiongraph.ExecutionAttemptID;
import org.apache.flink.runtime.executiongraph.PartitionInfo;
import org.apache.flink.runtime.io.network.NettyShuffleEnvironment;
import org.apache.flink.runtime.io.network.partition.PartitionProducerStateProvider;
import org.apache.flink.runtime.io.network.partition.ResultPartition;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;
import org.apache.flink.runtime.io.network.partition.ResultPartitionType;
import org.apache.flink.runtime.io.network.partition.consumer.InputGateID;
import org.apache.flink.runtime.io.network.partition.consumer.SingleInputGate;
import org.apache.flink.runtime.shuffle.ShuffleDescriptor;
import org.apache.flink.runtime.shuffle.ShuffleEnvironment;
import org.apache.flink.runtime.shuffle.ShuffleIOOwnerContext;
import org.apache.flink.runtime.shuffle.ShuffleMetrics;

/** A TaskManager's side. Whatever has no {@link ShoalDescriptor} is left to Flink's own network stack. */
public final class ShoalShuffleEnvironment implements ShuffleEnvironment<ResultPartition, SingleInputGate> {
    private final NettyShuffleEnvironment netty;
    private final ResourceID taskManager;
    private final Connection connection;
    /** The gates of blocking results, some of whose partitions a task may learn of only later. */
    private final Map<InputGateID, List<ShoalInput>> inputs = new ConcurrentHashMap<>();

    public ShoalShuffleEnvironment(FlinkSettings settings, NettyShuffleEnvironment netty, ResourceID taskManager) {
        this.netty = netty;
        this.taskManager = taskManager;
        connection = new Connection(settings);
    }

    @Override
    public int start() throws IOException {
        return netty.start();
    }

    @Override
    public ShuffleIOOwnerContext createShuffleIOOwnerContext(
            String name, ExecutionAttemptID attempt, MetricGroup metrics) {
        return netty.createShuffleIOOwnerContext(name, attempt, metrics);
    }

    @Override
    public List<ResultPartition> createResultPartitionWriters(
            ShuffleIOOwnerContext owner, List<ResultPartitionDeploymentDescriptor> outputs) {
        Predicate<ResultPartitionDeploymentDescriptor> isShoals =
                output -> output.getShuffleDescriptor() instanceof ShoalDescriptor;
        Iterator<ResultPartition> flinks = netty.createResultPartitionWriters(
                        owner, outputs.stream().filter(isShoals.negate()).collect(Collectors.toList()))
                .iterator();
        List<ResultPartition> writers = new ArrayList<>();
        for (ResultPartitionDeploymentDescriptor output : outputs) {
            writers.add(
                    isShoals.test(output)
                            ? new ShoalResultPartition(owner.getOwnerName(), writers.size(), output, netty, connection)
                            : flinks.next());
        }
        return writers;
    }

    @Override
    public List<SingleInputGate> createInputGates(
            ShuffleIOOwnerContext owner,
            PartitionProducerStateProvider producers,
            List<InputGateDeploymentDescriptor> gates) {
        Map<Integer, ShoalInput> blocking = new HashMap<>();
        for (int index = 0; index < gates.size(); index++) {
            if (gates.get(index).getConsumedPartitionType() != ResultPartitionType.BLOCKING) continue;
            var input = new ShoalInput(owner, taskManager, netty.getResultPartitionManager(), connection);
            // This is the array that Flink makes the gate's channels from, and no other task has it.
            ShuffleDescriptor[] channels = gates.get(index).getShuffleDescriptors();
            Arrays.setAll(
                    channels,
                    at -> channels[at] instanceof ShoalDescriptor shoals ? input.standIn(shoals) : channels[at]);
            blocking.put(index, input);
        }
        List<SingleInputGate> made = netty.createInputGates(owner, producers, gates);
        blocking.forEach((index, input) -> {
            var id = new InputGateID(gates.get(index).getConsumedResultId(), owner.getExecutionAttemptID());
            inputs.computeIfAbsent(id, absent -> new ArrayList<>()).add(input);
            input.attach(made.get(index));
            made.get(index).getCloseFuture().thenRun(() -> inputs.remove(id));
        });
        return made;
    }

    @Override
    public boolean updatePartitionInfo(ExecutionAttemptID consumer, PartitionInfo info)
            throws IOException, InterruptedException {
        if (!(info.getShuffleDescriptor() instanceof ShoalDescriptor partition))
            return netty.updatePartitionInfo(consumer, info);
        List<ShoalInput> waiting = inputs.get(new InputGateID(info.getIntermediateDataSetID(), consumer));
        if (waiting == null) return false;
        for (ShoalInput input : waiting) input.addLate(partition);
        return true;
    }

    @Override
    public void releasePartitionsLocally(Collection<ResultPartitionID> partitions) {
        netty.releasePartitionsLocally(partitions);
    }

    /** Flink keeps an idle TaskManager for as long as this gives any. */
    @Override
    public Collection<ResultPartitionID> getPartitionsOccupyingLocalResources() {
        return netty.getPartitionsOccupyingLocalResources().stream()
                .filter(partition -> !ShoalInput.isStandIn(partition))
                .collect(Collectors.toList());
    }

    @Override
    public Optional<ShuffleMetrics> getMetricsIfPartitionOccupyingLocalResource(ResultPartitionID partition) {
        return netty.getMetricsIfPartitionOccupyingLocalResource(partition);
    }

    @Override
    public void close() {
        netty.close();
        connection.close();
    }
}
