package io.shoal.client.net;

import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/**
 * Waits that end with {@code ABORTED} when the thread is interrupted. Each runs its {@code check} now and then, which
 * may end the wait by throwing: an engine can cancel a task without interrupting it.
 */
public final class Waiting {
    public static final long CHECK_MS = 100;
    public static final Runnable NO_CHECK = () -> {};

    private Waiting() {}

    public static void sleep(long ms, Runnable check) {
        long end = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(ms);
        for (long left = end - System.nanoTime(); left > 0; left = end - System.nanoTime()) {
            check.run();
            try {
                TimeUnit.NANOSECONDS.sleep(Math.min(left, TimeUnit.MILLISECONDS.toNanos(CHECK_MS)));
            } catch (InterruptedException interruption) {
                throw interrupted(interruption);
            }
        }
    }

    /** Either the work or {@code check} must have a deadline. */
    public static <T> T join(Future<T> reply, Runnable check) {
        while (true) {
            try {
                return reply.get(CHECK_MS, TimeUnit.MILLISECONDS);
            } catch (TimeoutException notYet) {
                check.run();
            } catch (InterruptedException interruption) {
                throw interrupted(interruption);
            } catch (ExecutionException failure) {
                if (failure.getCause() instanceof ShoalException known) throw known;
                throw new ShoalException(Code.INTERNAL, failure.getCause().toString(), failure.getCause());
            }
        }
    }

    public static ShoalException interrupted(Exception cause) {
        Thread.currentThread().interrupt();
        return new ShoalException(Code.ABORTED, "the thread was interrupted", cause);
    }

    /** Runs a task on a thread that does not keep the process alive. */
    public static Thread startThread(String name, Runnable task) {
        var thread = new Thread(task, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    public static String seconds(Duration time) {
        return Math.round(time.toMillis() / 100.0) / 10.0 + " s";
    }
}
