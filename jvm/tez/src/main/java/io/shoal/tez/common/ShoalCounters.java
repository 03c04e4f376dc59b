package io.shoal.tez.common;

import com.google.common.collect.Iterables;
import io.shoal.client.FallbackCause;
import org.apache.tez.common.counters.TezCounters;

/** What outputs and inputs count among a DAG's counters. */
public final class ShoalCounters {
    public static final String OUTPUTS = "OUTPUTS_IN_SHOAL";
    public static final String BYTES_PUSHED = "BYTES_PUSHED";
    public static final String BYTES_FETCHED = "BYTES_FETCHED";

    private static final String GROUP = "Shoal";

    private ShoalCounters() {}

    public static String fallbacks(FallbackCause cause) {
        return "FALLBACKS_" + cause.name();
    }

    public static void add(TezCounters counters, String name, long amount) {
        counters.findCounter(GROUP, name).increment(amount);
    }

    public static boolean hasFallbacks(TezCounters counters, FallbackCause cause) {
        return Iterables.contains(counters.getGroupNames(), GROUP)
                && counters.getGroup(GROUP).findCounter(fallbacks(cause), false) != null;
    }
}
