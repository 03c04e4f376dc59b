package io.shoal.client.net;

import com.google.common.net.HostAndPort;
import io.shoal.client.ShoalException;

/** The connection failed, as opposed to the worker refusing a request. */
public final class ConnectionException extends ShoalException {
    private static final long serialVersionUID = 1;

    private final boolean silent;
    private final boolean afterPause;

    ConnectionException(HostAndPort address, String reason, boolean silent) {
        this(address, reason, silent, false, null);
    }

    ConnectionException(HostAndPort address, String reason, boolean silent, boolean afterPause, Throwable cause) {
        super(Code.UNAVAILABLE, "worker " + address + ": " + reason, cause);
        this.silent = silent;
        this.afterPause = afterPause;
    }

    /** The peer stopped answering. Otherwise it closed or refused the connection, and trying again is cheap. */
    public boolean silent() {
        return silent;
    }

    /** One side would not have the other's certificate or pass. */
    public boolean refused() {
        return getCause() instanceof ShoalException said ? said.code() == Code.UNAUTHENTICATED : Tls.isRefusal(this);
    }

    /** It was closed after this process had stood still, so it says nothing against the peer. */
    public boolean afterPause() {
        return afterPause;
    }
}
