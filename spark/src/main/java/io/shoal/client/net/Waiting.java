package io.shoal.client.net;

import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/** Waits that end with {@code ABORTED} when the thread is interrupted, and the clock for their deadlines. */
public final class Waiting {
    private static final long ORIGIN = System.nanoTime();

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

    /** For a request on a data connection, which has its own deadline. */
    public static <T> T join(Future<T> reply) {
        try {
            return reply.get();
        } catch (InterruptedException interruption) {
            throw interrupted(interruption);
        } catch (ExecutionException failure) {
            if (failure.getCause() instanceof ShoalException known) throw known;
            throw new ShoalException(Code.INTERNAL, failure.getCause().toString(), failure.getCause());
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
