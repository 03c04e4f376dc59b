package io.shoal.spark.fallback;

import com.codahale.metrics.MetricRegistry;
import io.shoal.client.FallbackCause;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.metrics.source.Source;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The driver's record of the shuffles that have fallen back, with their counts among Spark's metrics. */
public final class Fallbacks implements Source {
    private static final Logger LOG = LoggerFactory.getLogger(Fallbacks.class);
    private static final String TOTAL = "fallbacks";
    private static final String BY_POLICY = TOTAL + ".policy";

    private final Set<Integer> unreleased = ConcurrentHashMap.newKeySet();
    private final MetricRegistry counts = new MetricRegistry();

    public Fallbacks() {
        counts.counter(TOTAL);
        counts.counter(BY_POLICY);
        for (FallbackCause cause : FallbackCause.values()) counts.counter(counterOf(cause));
    }

    /** Gives false if the shuffle had fallen back already. */
    public boolean add(int shuffleId, FallbackCause cause, String detail) {
        if (!add(shuffleId, counterOf(cause))) return false;
        LOG.warn(
                "Shuffle {} falls back to Spark's own shuffle ({}, fall-back {} of this application): {}",
                shuffleId,
                nameOf(cause),
                counts.counter(TOTAL).getCount(),
                detail);
        return true;
    }

    public void addByPolicy(int shuffleId) {
        add(shuffleId, BY_POLICY);
        LOG.info("Shuffle {} falls back to Spark's own shuffle: spark.rss.fallback.policy is always", shuffleId);
    }

    public boolean contains(int shuffleId) {
        return unreleased.contains(shuffleId);
    }

    public boolean isEmpty() {
        return unreleased.isEmpty();
    }

    public void release(int shuffleId) {
        unreleased.remove(shuffleId);
    }

    @Override
    public String sourceName() {
        return "shoal";
    }

    @Override
    public MetricRegistry metricRegistry() {
        return counts;
    }

    private boolean add(int shuffleId, String counter) {
        if (!unreleased.add(shuffleId)) return false;
        counts.counter(TOTAL).inc();
        counts.counter(counter).inc();
        return true;
    }

    private static String counterOf(FallbackCause cause) {
        return TOTAL + "." + nameOf(cause);
    }

    private static String nameOf(FallbackCause cause) {
        return cause.name().toLowerCase(Locale.ROOT);
    }
}
