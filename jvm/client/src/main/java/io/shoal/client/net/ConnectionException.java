package io.shoal.client.net;

import com.google.common.net.HostAndPort;
import io.shoal.client.ShoalException;

/** The connection failed, as opposed to the worker refusing a request. */
public final class ConnectionException extends ShoalException {
    private static final long serialVersionUID = 1;

    private final boolean silent;

    ConnectionException(HostAndPort address, String reason, boolean silent) {
        super(Code.UNAVAILABLE, "worker " + address + ": " + reason);
        this.silent = silent;
    }

    /** The peer stopped answering. Otherwise it closed or refused the connection, and trying again is cheap. */
    public boolean silent() {
        return silent;
    }
}
