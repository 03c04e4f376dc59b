package io.shoal.client.read;

import com.google.common.collect.ImmutableList;
import io.shoal.client.DataLostException;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.net.RunningClock;
import io.shoal.client.net.Waiting;
import io.shoal.client.session.ShuffleView;
import io.shoal.client.session.ShuffleView.VerifyResult;
import java.time.Duration;
import java.util.Locale;

/** A time in which no copy of a range has added anything. Only the master can say that this is a loss. */
final class Stall {
    private static final long MAX_PAUSE_MS = 1000;
    /** A verification reads the range back, so the next one waits this many times as long as it took. */
    static final int VERIFY_SPACING = 5;

    private final Reading reading;
    private final int range;
    private final long since = RunningClock.now();
    private long deadline;
    private long verifyAt;
    private long pauseMs = 50;

    Stall(Reading reading, int range) {
        this.reading = reading;
        this.range = range;
        deadline = since + reading.timeout().toMillis();
    }

    /** Pauses before the next try, or throws with this code if that cannot help. */
    void pause(String problem, Code code) {
        long started = System.nanoTime();
        if (RunningClock.now() >= Math.min(verifyAt, deadline)) consultMaster(problem, code);
        Waiting.sleep(pauseMs, reading.check());
        pauseMs = Math.min(pauseMs * 2, MAX_PAUSE_MS);
        reading.task().waited(System.nanoTime() - started);
    }

    private void consultMaster(String problem, Code code) {
        ShuffleView view = reading.view();
        long askedAt = RunningClock.now();
        VerifyResult result =
                view.verify(ImmutableList.of(range), reading.attempts().bytes(), reading.check());
        if (!result.lost().isEmpty()) throw new DataLostException(view.id(), result.lost());
        view.tryRefresh(reading.check());
        long tookMs = RunningClock.now() - askedAt;
        if (!result.waitingFor().isEmpty()) {
            // The master waits for a worker until it is lost, and so does the reader.
            long waitedUntil = Math.min(RunningClock.now(), since + result.patienceMs());
            deadline = Math.max(deadline, waitedUntil + reading.timeout().toMillis() + MAX_PAUSE_MS);
        } else if (verifyAt == 0) {
            deadline += tookMs;
        }
        verifyAt = RunningClock.now() + Math.max(MAX_PAUSE_MS, tookMs * VERIFY_SPACING);
        if (askedAt < deadline) return;
        throw new ShoalException(
                code,
                String.format(
                        Locale.ROOT,
                        "a read of shuffle %s has made no progress in %s (rss.fetch.chunk.timeout): %s",
                        view.id(),
                        Waiting.seconds(Duration.ofMillis(askedAt - since)),
                        result.waitingFor().stream().findFirst().orElse(problem)));
    }
}
