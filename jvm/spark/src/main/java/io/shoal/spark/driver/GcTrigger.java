package io.shoal.spark.driver;

import java.util.function.LongSupplier;

/**
 * Spark releases a shuffle only when the driver's collector finds it unused, which can take half an hour. This asks
 * for a collection when a writer has no room, and when many shuffles have piled up, as a stream's do. Where those are
 * really in use, the next one waits until their number has doubled.
 */
final class GcTrigger {
    private static final int LEAST_GROWTH = 100;
    /** Requests may stop the driver for a tenth of its time at most. */
    private static final int REST_FACTOR = 9;

    private static final long LEAST_REST_MS = 1000;

    private final Runnable collect;
    private final LongSupplier nowMs;
    /** The fewest that were alive since the last collection. */
    private int lowWater;

    private long restUntil;
    private volatile boolean requested;

    GcTrigger(Runnable collect, LongSupplier nowMs) {
        this.collect = collect;
        this.nowMs = nowMs;
    }

    /** Any thread may ask. The collection runs in a later {@link #observe}. */
    void request() {
        requested = true;
    }

    void observe(int aliveShuffles) {
        lowWater = Math.min(lowWater, aliveShuffles);
        long start = nowMs.getAsLong();
        boolean piledUp = aliveShuffles >= lowWater + Math.max(lowWater, LEAST_GROWTH);
        if (!piledUp && !(requested && start >= restUntil)) return;
        requested = false;
        lowWater = aliveShuffles;
        collect.run();
        long end = nowMs.getAsLong();
        restUntil = end + Math.max(LEAST_REST_MS, REST_FACTOR * (end - start));
    }
}
