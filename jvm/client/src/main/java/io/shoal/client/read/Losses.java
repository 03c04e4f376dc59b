package io.shoal.client.read;

import com.google.common.collect.ImmutableList;
import io.shoal.client.AttemptId;
import io.shoal.client.Task;
import io.shoal.client.net.RunningClock;
import io.shoal.client.net.Waiting;
import io.shoal.client.session.ShuffleView;
import io.shoal.client.session.ShuffleView.VerifyResult;
import java.util.List;

/** Asks the master about a whole shuffle, until it can tell or has had the time to. */
public final class Losses {
    private static final long PAUSE_MS = 500;

    private Losses() {}

    public static List<AttemptId> find(ShuffleView view, Attempts attempts, Task task) {
        long since = RunningClock.now();
        while (true) {
            long askedAt = RunningClock.now();
            VerifyResult result = view.verify(ImmutableList.of(), attempts.bytes(), task::checkCancelled);
            if (result.waitingFor().isEmpty() || askedAt > since + result.patienceMs()) return result.lost();
            long pauseMs = Math.max(PAUSE_MS, (RunningClock.now() - askedAt) * Stall.VERIFY_SPACING);
            Waiting.sleep(pauseMs, task::checkCancelled);
        }
    }
}
