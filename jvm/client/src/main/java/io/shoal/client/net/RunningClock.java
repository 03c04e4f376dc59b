package io.shoal.client.net;

import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/**
 * The clock for every deadline. It leaves out time for which this process stood still, as in a long garbage collection,
 * because a peer's answer may have been waiting all that time.
 */
public final class RunningClock {
    private static final long TICK_MS = 100;
    /** The clock is read at every tick, so a longer gap between two readings is a pause. */
    private static final long MAX_GAP_NANOS = TimeUnit.MILLISECONDS.toNanos(3 * TICK_MS);

    private static long readAt = System.nanoTime();
    private static long runningNanos;
    private static long pausedNanos;

    private RunningClock() {}

    /** Keeps the clock going until the executor is shut down. */
    public static void tickOn(ScheduledExecutorService executor) {
        executor.scheduleWithFixedDelay(RunningClock::now, 0, TICK_MS, TimeUnit.MILLISECONDS);
    }

    /** Gives milliseconds that only rise, from above 0. */
    public static synchronized long now() {
        long time = System.nanoTime();
        runningNanos += Math.min(time - readAt, MAX_GAP_NANOS);
        pausedNanos += Math.max(time - readAt - MAX_GAP_NANOS, 0);
        readAt = time;
        return TimeUnit.NANOSECONDS.toMillis(runningNanos) + 1;
    }

    /** Gives the milliseconds that it has left out. */
    static synchronized long paused() {
        now();
        return TimeUnit.NANOSECONDS.toMillis(pausedNanos);
    }
}
