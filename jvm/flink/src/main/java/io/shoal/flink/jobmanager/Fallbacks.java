package io.shoal.flink.jobmanager;

import io.shoal.client.Application;
import io.shoal.client.FallbackCause;
import java.util.ArrayDeque;
import java.util.Locale;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.jobgraph.IntermediateDataSetID;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Which results of one job go through Flink's own shuffle. A result that has fallen back stays there. */
final class Fallbacks {
    private static final Logger LOG = LoggerFactory.getLogger(Fallbacks.class);

    private final JobID job;
    private final Set<IntermediateDataSetID> results = ConcurrentHashMap.newKeySet();
    private final Queue<FallbackCause> uncounted = new ArrayDeque<>();

    Fallbacks(JobID job) {
        this.job = job;
    }

    boolean has(IntermediateDataSetID result) {
        return results.contains(result);
    }

    synchronized void add(IntermediateDataSetID result, FallbackCause cause, String reason) {
        if (!results.add(result)) return;
        uncounted.add(cause);
        LOG.warn(
                "The result {} of job {} falls back to Flink's own shuffle ({}): {}",
                result,
                job,
                cause.name().toLowerCase(Locale.ROOT),
                reason);
    }

    synchronized boolean hasUncounted() {
        return !uncounted.isEmpty();
    }

    synchronized void countIn(Application application) {
        while (!uncounted.isEmpty()) application.countFallback(uncounted.remove());
    }
}
