package io.shoal.client.read;

import io.shoal.client.AttemptId;
import io.shoal.client.Task;
import io.shoal.client.net.Waiting;
import io.shoal.client.session.ShuffleView;
import io.shoal.client.session.ShuffleView.Verdict;
import java.util.List;

/** Asks the master about a whole shuffle, until it can tell or has had the time to. */
public final class Losses {
    private static final long PAUSE_MS = 500;

    private Losses() {}

    public static List<AttemptId> find(ShuffleView view, Attempts attempts, Task task) {
        long since = Waiting.now();
        while (true) {
            long askedAt = Waiting.now();
            Verdict verdict = view.verify(List.of(), attempts.bytes(), task);
            if (verdict.waitingFor().isEmpty() || askedAt > since + verdict.patienceMs()) return verdict.lost();
            long verifyAt = Waiting.now() + (Waiting.now() - askedAt) * Stall.VERIFY_SPACING;
            do {
                task.checkCancelled();
                Waiting.sleep(PAUSE_MS);
            } while (Waiting.now() < verifyAt);
        }
    }
}
