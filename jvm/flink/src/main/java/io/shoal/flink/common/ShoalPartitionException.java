package io.shoal.flink.common;

import io.shoal.client.AttemptId;
import io.shoal.client.DataLostException;
import io.shoal.client.FallbackCause;
import io.shoal.client.FallbackPolicy;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.settings.EngineSettings;
import java.io.IOException;
import java.io.Serializable;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.io.network.partition.PartitionException;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;

/**
 * A task's failure that calls for other partitions than the ones it has used.
 *
 * <p>Flink has no channel from a task to the shuffle master, and its own exception names only one partition. So this
 * one carries a report, and hands it over when the scheduler asks for that partition. The scheduler does so on the
 * job's main thread, just before it picks the tasks to restart, and therefore restarts all lost producers at once.
 */
public final class ShoalPartitionException extends PartitionException {
    private static final long serialVersionUID = 1;
    private static final Map<JobID, Consumer<Report>> LISTENERS = new ConcurrentHashMap<>();

    /*     */
    public static final class Report implements Serializable {
        private static final long serialVersionUID = 1;

        private final String shuffle;
        private final ResultPartitionID[] partitions;
        private final FallbackCause fallback;
        private final boolean shuffleIsGone;
        private final String reason;

        private Report(
                String shuffle,
                ResultPartitionID[] partitions,
                FallbackCause fallback,
                boolean shuffleIsGone,
                String reason) {
            this.shuffle = shuffle;
            this.partitions = partitions;
            this.fallback = fallback;
            this.shuffleIsGone = shuffleIsGone;
            this.reason = reason;
        }

        public String shuffle() {
            return shuffle;
        }

        /** Gives those that must be produced again. */
        public ResultPartitionID[] partitions() {
            return partitions;
        }

        /** Gives why Flink's own shuffle should take them, or null if Shoal should. */
        public FallbackCause fallback() {
            return fallback;
        }

        /** Says whether Shoal's master no longer knows the shuffle. */
        public boolean shuffleIsGone() {
            return shuffleIsGone;
        }

        public String reason() {
            return reason;
        }
    }

    private final JobID job;
    private final Report report;

    /** It has no cause, since Flink would lose this exception's type if a cause could not be serialized. */
    private ShoalPartitionException(String message, JobID job, Report report) {
        super(message, report.partitions[0]);
        this.job = job;
        this.report = report;
    }

    /** Gives a plain exception if producing these partitions of one shuffle again would not help. */
    public static IOException of(
            String doing, ShoalException failure, List<ShoalDescriptor> used, FallbackPolicy policy) {
        ShuffleRef shuffle = used.get(0).shuffle();
        String reason = EngineSettings.respell(failure.getMessage());
        String message = "Cannot " + doing + " " + shuffle + ": " + reason;
        FallbackCause fallback = policy.causeFor(failure).orElse(null);
        boolean gone = failure.code() == Code.NOT_FOUND;
        Stream<ShoalDescriptor> affected = used.stream();
        if (failure instanceof DataLostException loss) {
            Set<AttemptId> lost = new HashSet<>(loss.attempts());
            affected = affected.filter(one -> lost.contains(one.attempt()));
        } else if (fallback == null && !gone) {
            return new IOException(message, failure);
        }
        ResultPartitionID[] partitions =
                affected.map(ShoalDescriptor::getResultPartitionID).toArray(ResultPartitionID[]::new);
        return new ShoalPartitionException(
                message, shuffle.job(), new Report(shuffle.id(), partitions, fallback, gone, reason));
    }

    public static void listen(JobID job, Consumer<Report> listener) {
        LISTENERS.put(job, listener);
    }

    public static void stopListening(JobID job) {
        LISTENERS.remove(job);
    }

    @Override
    public ResultPartitionID getPartitionId() {
        Consumer<Report> listener = LISTENERS.get(job);
        if (listener != null) listener.accept(report);
        return super.getPartitionId();
    }
}
