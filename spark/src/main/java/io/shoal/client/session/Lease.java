package io.shoal.client.session;

import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.net.MasterClient;
import io.shoal.client.net.Waiting;
import io.shoal.protocol.ApplicationRequest;
import io.shoal.protocol.MasterGrpc;
import java.time.Duration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps an application alive. It does not keep the process alive. */
public final class Lease implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Lease.class);

    private final Thread renewer;

    public Lease(MasterClient master, ApplicationRequest application, Duration period) {
        renewer = new Thread(() -> renew(master, application, period.toMillis()), "shoal-lease");
        renewer.setDaemon(true);
        renewer.start();
    }

    @Override
    public void close() {
        renewer.interrupt();
    }

    private static void renew(MasterClient master, ApplicationRequest application, long firstMs) {
        for (long pauseMs = firstMs; ; ) {
            try {
                Waiting.sleep(pauseMs);
                pauseMs = master.call(MasterGrpc.getRenewApplicationMethod(), application)
                        .getRenewEveryMs();
            } catch (ShoalException failure) {
                if (failure.code() == Code.ABORTED || failure.code() == Code.CLOSED) return;
                LOG.warn("Shoal's application was not renewed: {}", failure.getMessage());
                if (failure.code() == Code.NOT_FOUND) return;
            }
        }
    }
}
