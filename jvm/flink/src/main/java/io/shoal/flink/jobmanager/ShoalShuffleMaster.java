package io.shoal.flink.jobmanager;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Iterables;
import com.google.common.collect.Sets;
import io.shoal.client.FallbackPolicy;
import io.shoal.flink.common.Connection;
import io.shoal.flink.common.ShoalDescriptor;
import io.shoal.flink.common.ShoalPartitionException;
import io.shoal.flink.settings.FlinkSettings;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.Collectors;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;
import org.apache.flink.runtime.io.network.partition.ResultPartitionType;
import org.apache.flink.runtime.shuffle.EmptyShuffleMasterSnapshot;
import org.apache.flink.runtime.shuffle.JobShuffleContext;
import org.apache.flink.runtime.shuffle.NettyShuffleMaster;
import org.apache.flink.runtime.shuffle.PartitionDescriptor;
import org.apache.flink.runtime.shuffle.PartitionWithMetrics;
import org.apache.flink.runtime.shuffle.ProducerDescriptor;
import org.apache.flink.runtime.shuffle.ShuffleDescriptor;
import org.apache.flink.runtime.shuffle.ShuffleMaster;
import org.apache.flink.runtime.shuffle.ShuffleMasterSnapshot;
import org.apache.flink.runtime.shuffle.ShuffleMasterSnapshotContext;
import org.apache.flink.runtime.shuffle.TaskInputsOutputsDescriptor;
import org.apache.flink.util.ExceptionUtils;
import org.apache.flink.util.concurrent.FutureUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The JobManager's side, for all of its jobs. It decides which partitions go to Shoal. */
public final class ShoalShuffleMaster implements ShuffleMaster<ShuffleDescriptor> {
    private static final Logger LOG = LoggerFactory.getLogger(ShoalShuffleMaster.class);

    private final FlinkSettings settings;
    private final NettyShuffleMaster netty;
    private final NettySnapshots nettySnapshots;
    private final Connection connection;
    private final Map<JobID, Job> jobs = new ConcurrentHashMap<>();
    private final Set<CompletableFuture<Void>> endings = ConcurrentHashMap.newKeySet();
    /** Flink 1.20 restores a snapshot without naming the job, but has just named it on the same thread. */
    private final ThreadLocal<JobID> recovering = new ThreadLocal<>();

    public ShoalShuffleMaster(FlinkSettings settings, NettyShuffleMaster netty) {
        this.settings = settings;
        this.netty = netty;
        nettySnapshots = new NettySnapshots(netty);
        connection = new Connection(settings);
    }

    @Override
    public void start() throws Exception {
        netty.start();
    }

    @Override
    public void registerJob(JobShuffleContext context) {
        netty.registerJob(context);
        var job = new Job(context, connection);
        jobs.put(context.getJobId(), job);
        ShoalPartitionException.listen(context.getJobId(), job::taskFailed);
    }

    @Override
    public void unregisterJob(JobID id) {
        netty.unregisterJob(id);
        ShoalPartitionException.stopListening(id);
        Job job = jobs.remove(id);
        if (job == null) return;
        CompletableFuture<Void> ending = job.end();
        endings.add(ending);
        ending.whenComplete((done, failure) -> endings.remove(ending));
    }

    /**
     * Only plain blocking partitions go to Shoal. A hybrid one is read while it is written, and Flink can find a cached
     * one only on a TaskManager.
     */
    @Override
    public CompletableFuture<ShuffleDescriptor> registerPartitionWithProducer(
            JobID id, PartitionDescriptor partition, ProducerDescriptor producer) {
        // Flink's own master must be called on this thread, so it is asked before a fall-back is certain.
        CompletableFuture<ShuffleDescriptor> flinks =
                netty.registerPartitionWithProducer(id, partition, producer).thenApply(same -> same);
        if (partition.getPartitionType() != ResultPartitionType.BLOCKING || settings.policy() == FallbackPolicy.ALWAYS)
            return flinks;
        return jobs.get(id)
                .register(partition, producer.getProducerExecutionId())
                .thenCombine(flinks, (shoals, own) -> shoals.isPresent() ? shoals.get() : own);
    }

    @Override
    public void releasePartitionExternally(ShuffleDescriptor descriptor) {
        if (descriptor instanceof ShoalDescriptor partition) {
            Job job = jobs.get(partition.shuffle().job());
            if (job != null) job.release(partition);
        } else {
            netty.releasePartitionExternally(descriptor);
        }
    }

    @Override
    public MemorySize computeShuffleMemorySizeForTask(TaskInputsOutputsDescriptor task) {
        return netty.computeShuffleMemorySizeForTask(task);
    }

    @Override
    public boolean supportsBatchSnapshot() {
        return netty.supportsBatchSnapshot();
    }

    @Override
    public void notifyPartitionRecoveryStarted(JobID id) {
        recovering.set(id);
        netty.notifyPartitionRecoveryStarted(id);
    }

    @Override
    public CompletableFuture<Collection<PartitionWithMetrics>> getPartitionWithMetrics(
            JobID id, Duration timeout, Set<ResultPartitionID> expected) {
        Job job = jobs.get(id);
        // Flink would wait out the timeout for TaskManagers to report partitions that they never had.
        Set<ResultPartitionID> flinks =
                Sets.difference(expected, job.restoredPartitions()).immutableCopy();
        return netty.getPartitionWithMetrics(id, timeout, flinks)
                .thenCombine(
                        job.recover(expected, timeout),
                        (own, shoals) -> ImmutableList.copyOf(Iterables.concat(own, shoals)));
    }

    /** Flink 1.20 calls this and the next. It does not say which job asks. */
    @Override
    public void snapshotState(CompletableFuture<ShuffleMasterSnapshot> taken, ShuffleMasterSnapshotContext context) {
        taken.complete(new Snapshot(save(jobs.keySet()), EmptyShuffleMasterSnapshot.getInstance()));
    }

    @Override
    public void restoreState(List<ShuffleMasterSnapshot> snapshots) {
        restore(snapshots, recovering.get());
    }

    /** Flink 2 calls this and the next three. */
    public void snapshotState(
            CompletableFuture<ShuffleMasterSnapshot> taken, ShuffleMasterSnapshotContext context, JobID id) {
        Snapshot.SavedJob[] saved = save(ImmutableSet.of(id));
        FutureUtils.forward(nettySnapshots.ofJob(context, id).thenApply(own -> new Snapshot(saved, own)), taken);
    }

    public void restoreState(List<ShuffleMasterSnapshot> snapshots, JobID id) {
        nettySnapshots.restoreJob(
                snapshots.stream()
                        .map(one -> one instanceof Snapshot both ? both.flinks : one)
                        .collect(Collectors.toList()),
                id);
        restore(snapshots, id);
    }

    public void snapshotState(CompletableFuture<ShuffleMasterSnapshot> taken) {
        nettySnapshots.ofCluster(taken);
    }

    public void restoreState(ShuffleMasterSnapshot snapshot) {
        nettySnapshots.restoreCluster(snapshot);
    }

    /** An application cluster exits right after its job, whose data should still be deleted. */
    @Override
    public void close() {
        try (connection) {
            netty.close();
            FutureUtils.completeAll(new ArrayList<>(endings))
                    .get(settings.registrationDeadline().toMillis(), TimeUnit.MILLISECONDS);
        } catch (TimeoutException late) {
            LOG.warn("Shoal's master will remove the last jobs' data when it expires");
        } catch (Exception failure) {
            ExceptionUtils.checkInterrupted(failure);
            ExceptionUtils.rethrow(failure);
        }
    }

    private Snapshot.SavedJob[] save(Set<JobID> ids) {
        return ids.stream()
                .map(jobs::get)
                .filter(Objects::nonNull)
                .map(Job::save)
                .toArray(Snapshot.SavedJob[]::new);
    }

    /** Each snapshot has all of Shoal's part, so the last one counts. */
    private void restore(List<ShuffleMasterSnapshot> snapshots, JobID id) {
        if (!(Iterables.getLast(snapshots, null) instanceof Snapshot last)) return;
        for (Snapshot.SavedJob saved : last.jobs)
            if (saved.id.equals(id)) jobs.get(id).restore(saved);
    }
}
