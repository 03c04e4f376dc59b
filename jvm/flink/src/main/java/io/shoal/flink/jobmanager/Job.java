package io.shoal.flink.jobmanager;

import io.shoal.client.FallbackCause;
import io.shoal.client.FallbackPolicy;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.settings.EngineSettings;
import io.shoal.flink.common.Connection;
import io.shoal.flink.common.Layout;
import io.shoal.flink.common.ShoalDescriptor;
import io.shoal.flink.common.ShoalPartitionException;
import io.shoal.flink.settings.FlinkSettings;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.flink.configuration.RpcOptions;
import org.apache.flink.runtime.executiongraph.ExecutionAttemptID;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;
import org.apache.flink.runtime.jobgraph.IntermediateDataSetID;
import org.apache.flink.runtime.shuffle.JobShuffleContext;
import org.apache.flink.runtime.shuffle.PartitionDescriptor;
import org.apache.flink.runtime.shuffle.PartitionWithMetrics;
import org.apache.flink.util.concurrent.FutureUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One job's dealings with Shoal. Flink calls it on the job's main thread, which must never wait, so every call to
 * Shoal's master is made on a thread of the job's own.
 */
final class Job {
    private static final Logger LOG = LoggerFactory.getLogger(Job.class);
    /** Flink releases a result's partitions one by one, and after this pause one deletion does for all of them. */
    private static final long UPKEEP_PAUSE_MS = 200;

    private final JobShuffleContext context;
    private final FlinkSettings settings;
    private final JobApplication application;
    private final JobShuffles shuffles = new JobShuffles();
    private final Fallbacks fallbacks;
    private final Recovery recovery;
    /** It has at most one task for each of the job's partitions, and one for upkeep. */
    private final ScheduledThreadPoolExecutor caller;

    private final AtomicBoolean upkeepIsDue = new AtomicBoolean();
    /** Why the master was last waited for in vain. It is null while the master answers. */
    private volatile ShoalException outage;

    Job(JobShuffleContext context, Connection connection) {
        this.context = context;
        settings = connection.settings();
        application = new JobApplication(context.getJobId(), connection);
        fallbacks = new Fallbacks(context.getJobId());
        recovery = new Recovery(application, shuffles);
        caller = new ScheduledThreadPoolExecutor(
                1,
                work -> {
                    var thread = new Thread(work, "Shoal calls of job " + context.getJobId());
                    thread.setDaemon(true);
                    thread.setContextClassLoader(Job.class.getClassLoader());
                    return thread;
                },
                new ThreadPoolExecutor.DiscardPolicy());
        caller.setExecuteExistingDelayedTasksAfterShutdownPolicy(false);
    }

    /** Gives nothing if the partition falls back. */
    CompletableFuture<Optional<ShoalDescriptor>> register(PartitionDescriptor partition, ExecutionAttemptID producer) {
        IntermediateDataSetID result = partition.getResultId();
        var purpose = new StoredShuffle.Purpose(result, Layout.of(partition, settings.recoversJobs()));
        var id = new ResultPartitionID(partition.getPartitionId(), producer);
        if (fallsBackAtOnce(result)) return CompletableFuture.completedFuture(Optional.empty());
        Optional<ShoalDescriptor> added = shuffles.add(purpose, id);
        if (added.isPresent()) return CompletableFuture.completedFuture(added);

        var placed = new CompletableFuture<Optional<ShoalDescriptor>>();
        caller.execute(() -> place(purpose, id, placed));
        return FutureUtils.orTimeout(placed, settings.registrationDeadline().toMillis(), TimeUnit.MILLISECONDS, null)
                .exceptionally(failure -> fallBack(result, failure));
    }

    void release(ShoalDescriptor partition) {
        shuffles.release(partition.shuffle().id(), partition.getResultPartitionID());
        planUpkeep();
    }

    /** It may be given the same report again. */
    void taskFailed(ShoalPartitionException.Report report) {
        Set<ResultPartitionID> gone = new HashSet<>(Arrays.asList(report.partitions()));
        if (report.shuffleIsGone()) gone.addAll(shuffles.forget(report.shuffle()));
        if (report.fallback() != null)
            fallbacks.add(
                    report.partitions()[0].getPartitionId().getIntermediateDataSetID(),
                    report.fallback(),
                    report.reason());
        context.stopTrackingAndReleasePartitions(gone);
        for (ResultPartitionID partition : gone) shuffles.release(report.shuffle(), partition);
        planUpkeep();
    }

    Snapshot.SavedJob save() {
        return new Snapshot.SavedJob(context.getJobId(), application.id(), shuffles.save());
    }

    void restore(Snapshot.SavedJob saved) {
        recovery.restore(saved);
    }

    Set<ResultPartitionID> restoredPartitions() {
        return recovery.partitions();
    }

    CompletableFuture<List<PartitionWithMetrics>> recover(Set<ResultPartitionID> expected, Duration timeout) {
        return CompletableFuture.supplyAsync(() -> recovery.find(expected, timeout), caller)
                .whenComplete((found, failure) -> planUpkeep());
    }

    /** Flink does not say whether the job is over. Partitions that it has not released may be for the next JobManager. */
    CompletableFuture<Void> end() {
        boolean mayGoOn = settings.recoversJobs() && !shuffles.isEmpty();
        return CompletableFuture.runAsync(
                () -> {
                    caller.shutdown();
                    try {
                        if (outage == null) tidy();
                        if (outage == null && !mayGoOn) application.delete();
                    } catch (ShoalException failure) {
                        LOG.warn(
                                "Shoal's master will remove the data of job {} when it expires: {}",
                                context.getJobId(),
                                failure.getMessage());
                    } finally {
                        application.leave();
                    }
                },
                caller);
    }

    private boolean fallsBackAtOnce(IntermediateDataSetID result) {
        ShoalException known = outage;
        if (known != null && settings.policy() == FallbackPolicy.AUTO) fallBack(result, known);
        return fallbacks.has(result);
    }

    private void place(
            StoredShuffle.Purpose purpose, ResultPartitionID id, CompletableFuture<Optional<ShoalDescriptor>> placed) {
        try {
            if (placed.isDone() || fallsBackAtOnce(purpose.result())) {
                placed.complete(Optional.empty());
                return;
            }
            ShoalDescriptor added = shuffles.add(purpose, id)
                    .orElseGet(() -> shuffles.add(
                            application.createShuffle(
                                    purpose, id.getProducerId().getJobVertexId()),
                            id));
            if (!placed.complete(Optional.of(added))) release(added);
        } catch (RuntimeException | LinkageError failure) {
            if (failure instanceof ShoalException known) noteOutage(known);
            placed.completeExceptionally(failure);
        }
    }

    /** Throws if the failure must stay an error. */
    private Optional<ShoalDescriptor> fallBack(IntermediateDataSetID result, Throwable thrown) {
        Throwable failure = thrown instanceof TimeoutException
                ? new ShoalException(
                        Code.TIMEOUT,
                        "the master at " + settings.client().masters() + " has made no shuffle within "
                                + RpcOptions.ASK_TIMEOUT_DURATION.key())
                : thrown;
        if (!(failure instanceof ShoalException known)) throw new CompletionException(failure);
        String reason = EngineSettings.respell(known.getMessage());
        FallbackCause cause = settings.policy()
                .causeFor(known)
                .orElseThrow(() -> new ShoalException(known.code(), "Cannot use Shoal: " + reason + adviceFor(known)));
        fallbacks.add(result, cause, reason);
        planUpkeep();
        return Optional.empty();
    }

    private static String adviceFor(ShoalException failure) {
        return switch (failure.code()) {
            case UNAUTHENTICATED ->
                ". In Flink, credentials are set by shoal.auth.token, shoal.auth.token.file and shoal.tls.*";
            case UNAVAILABLE, TIMEOUT -> ". Start Shoal's master, or correct shoal.master";
            default -> "";
        };
    }

    /** Gives false if the master has answered. */
    private boolean noteOutage(ShoalException failure) {
        if (FallbackCause.of(failure).orElse(null) != FallbackCause.UNREACHABLE) return false;
        outage = failure;
        planUpkeep();
        return true;
    }

    private void planUpkeep() {
        if (upkeepIsDue.compareAndSet(false, true))
            caller.schedule(this::upkeep, UPKEEP_PAUSE_MS, TimeUnit.MILLISECONDS);
    }

    /** It is repeated for as long as the master is away, and so finds out when that is over. */
    private void upkeep() {
        upkeepIsDue.set(false);
        try {
            if (outage != null) application.probe();
            outage = null;
            tidy();
        } catch (ShoalException failure) {
            LOG.debug("A call to Shoal's master failed", failure);
            if (!noteOutage(failure)) outage = null;
        }
    }

    private void tidy() {
        if (fallbacks.hasUncounted()) fallbacks.countIn(application.join());
        shuffles.collect(garbage -> {
            try {
                if (garbage.isWhole()) garbage.shuffle().delete();
                else garbage.shuffle().discard(garbage.attempts());
            } catch (ShoalException failure) {
                if (failure.code() != Code.NOT_FOUND) throw failure;
            }
        });
    }
}
