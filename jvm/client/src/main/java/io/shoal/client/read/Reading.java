package io.shoal.client.read;

import io.shoal.client.Task;
import io.shoal.client.net.Waiting;
import io.shoal.client.session.ShuffleView;
import io.shoal.client.settings.Keys;
import java.time.Duration;
import java.util.concurrent.Future;

/** What the parts of one read share. {@code check} throws once the read is cancelled or closed. */
record Reading(ShuffleView view, Attempts attempts, Task task, Runnable check) {
    Duration timeout() {
        return view.session().settings().get(Keys.FETCH_TIMEOUT);
    }

    <T> T await(Future<T> reply) {
        long started = System.nanoTime();
        try {
            return Waiting.join(reply, check);
        } finally {
            task.waited(System.nanoTime() - started);
        }
    }
}
