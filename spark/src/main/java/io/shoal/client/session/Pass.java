package io.shoal.client.session;

import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.net.MasterClient;
import io.shoal.client.net.Waiting;
import io.shoal.protocol.ApplicationLease;
import io.shoal.protocol.ApplicationRequest;
import io.shoal.protocol.MasterGrpc;
import java.util.function.Supplier;

/** What an application shows to workers, kept current without keeping the application alive. */
final class Pass implements Supplier<String>, AutoCloseable {
    /** A change of the cluster's secret allows a minute for this. */
    private static final long REFRESH_MS = 10_000;

    private final Thread refresher;
    private volatile String text;

    /** {@code gone} is run when the application no longer exists. */
    Pass(MasterClient master, ApplicationLease lease, Runnable gone) {
        text = lease.getPass();
        var request = ApplicationRequest.newBuilder()
                .setApplication(lease.getApplication())
                .build();
        refresher = new Thread(() -> refresh(master, request, gone), "shoal-pass");
        refresher.setDaemon(true);
        refresher.start();
    }

    @Override
    public String get() {
        return text;
    }

    @Override
    public void close() {
        refresher.interrupt();
    }

    private void refresh(MasterClient master, ApplicationRequest request, Runnable gone) {
        while (true) {
            try {
                Waiting.sleep(REFRESH_MS);
                text = master.call(MasterGrpc.getGetLeaseMethod(), request).getPass();
            } catch (ShoalException failure) {
                if (failure.code() == Code.NOT_FOUND) gone.run();
                if (failure.code() == Code.NOT_FOUND || failure.code() == Code.ABORTED || failure.code() == Code.CLOSED)
                    return;
            }
        }
    }
}
