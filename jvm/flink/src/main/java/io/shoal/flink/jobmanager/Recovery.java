package io.shoal.flink.jobmanager;

import com.google.common.collect.ImmutableList;
import io.shoal.client.AttemptId;
import io.shoal.client.DataLostException;
import io.shoal.client.FallbackPolicy;
import io.shoal.client.Reader;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.Task;
import io.shoal.client.settings.EngineSettings;
import io.shoal.flink.common.FlinkTask;
import io.shoal.flink.common.Pieces;
import io.shoal.flink.common.ShoalDescriptor;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.flink.configuration.BatchExecutionOptions;
import org.apache.flink.runtime.executiongraph.ResultPartitionBytes;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;
import org.apache.flink.runtime.shuffle.DefaultPartitionWithMetrics;
import org.apache.flink.runtime.shuffle.DefaultShuffleMetrics;
import org.apache.flink.runtime.shuffle.PartitionWithMetrics;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Finds, after a JobManager's failover, which of a job's finished partitions Shoal still has. */
final class Recovery {
    private static final Logger LOG = LoggerFactory.getLogger(Recovery.class);

    private final JobApplication application;
    private final JobShuffles shuffles;
    private volatile List<Snapshot.SavedShuffle> saved = ImmutableList.of();

    Recovery(JobApplication application, JobShuffles shuffles) {
        this.application = application;
        this.shuffles = shuffles;
    }

    void restore(Snapshot.SavedJob job) {
        application.resume(job.application);
        saved = Arrays.asList(job.shuffles);
    }

    Set<ResultPartitionID> partitions() {
        return saved.stream()
                .flatMap(shuffle -> shuffle.attempts.keySet().stream())
                .collect(Collectors.toSet());
    }

    /** Flink runs the producers of the expected partitions that this leaves out. */
    List<PartitionWithMetrics> find(Set<ResultPartitionID> expected, Duration timeout) {
        long deadline = System.nanoTime() + timeout.toNanos();
        Task task = new FlinkTask(FallbackPolicy.NEVER, () -> {
            if (System.nanoTime() - deadline > 0)
                throw new ShoalException(
                        Code.TIMEOUT,
                        "it took longer than "
                                + BatchExecutionOptions.JOB_RECOVERY_PREVIOUS_WORKER_RECOVERY_TIMEOUT.key());
        });
        List<PartitionWithMetrics> found = new ArrayList<>();
        for (Snapshot.SavedShuffle shuffle : saved) {
            try {
                task.checkCancelled();
                found.addAll(find(shuffle, expected, task));
            } catch (ShoalException failure) {
                if (Collections.disjoint(expected, shuffle.attempts.keySet())) continue;
                LOG.warn(
                        "Shoal's shuffle {} cannot be recovered, so its producers run again: {}",
                        shuffle.id,
                        EngineSettings.respell(failure.getMessage()));
            }
        }
        saved = ImmutableList.of();
        return found;
    }

    private List<PartitionWithMetrics> find(Snapshot.SavedShuffle shuffle, Set<ResultPartitionID> expected, Task task) {
        StoredShuffle stored = application.openShuffle(shuffle, task);
        Map<Integer, ShoalDescriptor> wanted = new HashMap<>();
        shuffle.attempts.forEach((partition, attempt) -> {
            ShoalDescriptor descriptor = stored.add(partition, attempt);
            if (expected.contains(partition) && stored.ref.layout().keepsSizes())
                wanted.put(descriptor.map(), descriptor);
        });
        shuffles.adopt(stored);
        Set<ResultPartitionID> unused = new HashSet<>(shuffle.attempts.keySet());
        try {
            List<PartitionWithMetrics> found = readSizes(stored, wanted, task);
            for (PartitionWithMetrics one : found)
                unused.remove(one.getPartition().getResultPartitionID());
            return found;
        } finally {
            for (ResultPartitionID partition : unused) shuffles.release(shuffle.id, partition);
        }
    }

    /** A loss elsewhere in the shuffle shows when a consumer reads it, as at any other time. */
    private static List<PartitionWithMetrics> readSizes(
            StoredShuffle stored, Map<Integer, ShoalDescriptor> byMap, Task task) {
        int partition = stored.ref.layout().sizesPartition();
        while (!byMap.isEmpty()) {
            List<AttemptId> attempts =
                    byMap.values().stream().map(ShoalDescriptor::attempt).collect(Collectors.toList());
            try (Reader reader = stored.shuffle.reader(attempts, partition, partition + 1, task)) {
                List<PartitionWithMetrics> found = new ArrayList<>();
                while (reader.next()) {
                    var sizes = new ResultPartitionBytes(
                            Pieces.decodeSizes(reader.array(), reader.offset(), reader.length()));
                    found.add(
                            new DefaultPartitionWithMetrics(byMap.get(reader.map()), new DefaultShuffleMetrics(sizes)));
                }
                return found;
            } catch (DataLostException loss) {
                Set<AttemptId> lost = new HashSet<>(loss.attempts());
                if (!byMap.values().removeIf(one -> lost.contains(one.attempt()))) throw loss;
            }
        }
        return ImmutableList.of();
    }
}
