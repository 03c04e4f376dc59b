package io.shoal.client.session;

import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.net.MasterClient;
import io.shoal.protocol.ApplicationLease;
import io.shoal.protocol.ApplicationRequest;
import io.shoal.protocol.MasterGrpc;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** What an application shows to workers, kept current without keeping the application alive. */
final class Pass implements Supplier<String>, AutoCloseable {
    /** A change of the cluster's secret allows a minute for this. */
    private static final long REFRESH_MS = 10_000;

    private final Renewer refreshes;
    private volatile String text;

    /** {@code gone} gets the master's answer when the application no longer exists. */
    Pass(MasterClient master, ApplicationLease lease, Consumer<ShoalException> gone) {
        text = lease.getPass();
        var request = ApplicationRequest.newBuilder()
                .setApplication(lease.getApplication())
                .build();
        refreshes = new Renewer("pass", REFRESH_MS, () -> {
            try {
                text = master.call(MasterGrpc.getGetLeaseMethod(), request).getPass();
            } catch (ShoalException failure) {
                if (failure.code() != Code.NOT_FOUND) throw failure;
                gone.accept(failure);
            }
            return REFRESH_MS;
        });
    }

    @Override
    public String get() {
        return text;
    }

    @Override
    public void close() {
        refreshes.close();
    }
}
