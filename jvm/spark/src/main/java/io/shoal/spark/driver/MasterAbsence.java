package io.shoal.spark.driver;

import io.shoal.client.ShoalException;
import io.shoal.client.net.RunningClock;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Supplier;

/** Knows when the master has been waited for long enough, so that each further shuffle can fall back at once. */
final class MasterAbsence {
    private static final long NEVER = Long.MAX_VALUE;

    private final Supplier<Optional<ShoalException>> outage;
    private final Duration patience;
    private long waitUntil = NEVER;

    /** {@code outage} gives why the latest try to reach the master failed, if it did. */
    MasterAbsence(Supplier<Optional<ShoalException>> outage, Duration patience) {
        this.outage = outage;
        this.patience = patience;
    }

    /** Someone has waited in vain. That counts for as long as the outage lasts. */
    synchronized void waitedOut() {
        waitUntil = RunningClock.now();
    }

    /** Gives nothing while the master answers or is worth waiting for. Frequent calls tell when an outage began. */
    synchronized Optional<ShoalException> check() {
        Optional<ShoalException> failure = outage.get();
        if (!failure.isPresent()) waitUntil = NEVER;
        else if (waitUntil == NEVER) waitUntil = RunningClock.now() + patience.toMillis();
        return failure.filter(present -> RunningClock.now() >= waitUntil);
    }
}
