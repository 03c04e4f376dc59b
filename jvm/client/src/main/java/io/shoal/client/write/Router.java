package io.shoal.client.write;

import static com.google.common.collect.ImmutableList.toImmutableList;

import io.shoal.client.Task;
import io.shoal.client.net.RunningClock;
import io.shoal.client.session.ShuffleView;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import io.shoal.client.write.RangeStream.RetryAction;
import io.shoal.protocol.Location;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;

/** Points idle streams at their ranges' newest locations, after a back-off or a revive where they need one. */
final class Router {
    private static final long MAX_BUSY_BACKOFF_MS = 1000;
    private static final long FIRST_REVIVE_BACKOFF_MS = 25;

    private final ShuffleView view;
    private final Settings settings;
    private final Task task;

    Router(ShuffleView view, Task task) {
        this.task = task;
        this.view = view;
        settings = view.session().settings();
    }

    void route(Collection<RangeStream> streams) {
        List<RangeStream> unplaced = streams.stream()
                .filter(stream -> stream.isIdle() && isDue(stream) && !tryToPlace(stream))
                .collect(toImmutableList());
        if (unplaced.isEmpty()) return;
        view.revive(unplaced.stream().collect(Collectors.toMap(RangeStream::range, RangeStream::failedEpoch)), task);
        for (RangeStream stream : unplaced) {
            if (!tryToPlace(stream)) stream.pauseUntil(RunningClock.now() + FIRST_REVIVE_BACKOFF_MS);
        }
    }

    private boolean isDue(RangeStream stream) {
        RetryAction action = stream.rewind();
        int retries = stream.retries(action);
        if (action == RetryAction.BACK_OFF) {
            long firstMs = settings.get(Keys.BUSY_BACKOFF).toMillis();
            backOff(stream, firstMs, Math.max(firstMs, MAX_BUSY_BACKOFF_MS), retries);
        } else if (action == RetryAction.REVIVE && retries > 1) {
            backOff(
                    stream,
                    FIRST_REVIVE_BACKOFF_MS,
                    settings.get(Keys.REVIVE_BACKOFF).toMillis(),
                    retries);
        }
        return stream.pausedUntil() <= RunningClock.now();
    }

    private boolean tryToPlace(RangeStream stream) {
        Location location = view.writable(stream.range(), stream.failedEpoch());
        if (location != null) stream.moveTo(location);
        return location != null;
    }

    private static void backOff(RangeStream stream, long firstMs, long maxMs, int retries) {
        double delayMs = Math.min(firstMs * Math.pow(2, retries - 1), maxMs);
        double jitter = retries > 1 ? ThreadLocalRandom.current().nextDouble(0.5, 1) : 1;
        stream.pauseUntil(RunningClock.now() + (long) (delayMs * jitter));
    }
}
