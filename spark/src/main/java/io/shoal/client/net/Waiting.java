package io.shoal.client.net;

import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Waits that end with {@code ABORTED} when the thread is interrupted, and the clock for their deadlines. */
public final class Waiting {
    private static final long ORIGIN = System.nanoTime();
    private static final long CHECK_MS = 200;

    private Waiting() {}

    /** Milliseconds that only rise, from above 0. */
    public static long now() {
        return (System.nanoTime() - ORIGIN) / 1_000_000 + 1;
    }

    public static void sleep(long ms) {
        try {
            TimeUnit.MILLISECONDS.sleep(ms);
        } catch (InterruptedException interruption) {
            throw interrupted(interruption);
        }
    }

    /** For work that has its own deadline. {@code check} runs now and then, and may end the wait by throwing. */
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

    /** Makes a rare, long call on a thread of its own, so that {@code check} can end it. */
    public static <T> T checking(Runnable check, Callable<T> call) {
        var work = new FutureTask<>(call);
        var thread = new Thread(work, "shoal-long-call");
        thread.setDaemon(true);
        thread.start();
        try {
            return join(work, check);
        } finally {
            work.cancel(true);
        }
    }

    public static ShoalException interrupted(Exception cause) {
        Thread.currentThread().interrupt();
        return new ShoalException(Code.ABORTED, "the thread was interrupted", cause);
    }

    public static String seconds(Duration time) {
        return Math.round(time.toMillis() / 100.0) / 10.0 + " s";
    }
}
