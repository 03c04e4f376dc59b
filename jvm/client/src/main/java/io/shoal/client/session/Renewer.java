package io.shoal.client.session;

import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.net.Waiting;
import java.util.Optional;
import java.util.function.LongSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Renews something that an application holds, until the application is gone. It does not keep the process alive. */
public final class Renewer implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Renewer.class);
    private static final long RETRY_MS = 500;

    private final String what;
    private final Thread renewer;
    private volatile ShoalException failure;

    /** {@code renewal} gives the time until the next one. */
    public Renewer(String what, long firstMs, LongSupplier renewal) {
        this.what = what;
        renewer = Waiting.startThread("shoal-" + what, () -> keepRenewing(firstMs, renewal));
    }

    /** Gives the failure of the latest renewal, if it had one. */
    public Optional<ShoalException> failure() {
        return Optional.ofNullable(failure);
    }

    @Override
    public void close() {
        renewer.interrupt();
    }

    private void keepRenewing(long firstMs, LongSupplier renewal) {
        for (long periodMs = firstMs; failure == null || failure.code() != Code.NOT_FOUND; ) {
            try {
                boolean unreached = failure != null && failure.code() == Code.UNAVAILABLE;
                Thread.sleep(unreached ? Math.min(periodMs, RETRY_MS) : periodMs);
                periodMs = renewal.getAsLong();
                if (failure != null) LOG.info("The {} of Shoal's application is renewed again", what);
                failure = null;
            } catch (InterruptedException closed) {
                return;
            } catch (ShoalException refusal) {
                if (refusal.code() == Code.ABORTED || refusal.code() == Code.CLOSED) return;
                failed(refusal.code(), refusal.getMessage(), refusal);
            } catch (RuntimeException | OutOfMemoryError fault) {
                // If this thread ended, a job that is alive would lose its data.
                failed(Code.INTERNAL, fault.toString(), fault);
            }
        }
    }

    private void failed(Code code, String reason, Throwable cause) {
        ShoalException before = failure;
        String message = "the " + what + " of Shoal's application was not renewed: " + reason;
        if (before != null && code == Code.NOT_FOUND) message += "; before that, " + before.getMessage();
        failure = new ShoalException(code, message, cause);
        if (before == null || before.code() != code) LOG.warn(message);
    }
}
